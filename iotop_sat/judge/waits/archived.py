"""Comparing a device with sysstat's archive of it. That has one await, so the device's two are put together."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.frames import Activity
from iotop_sat.judge.states import EXCUSED, Finding, State
from iotop_sat.judge.waits.comparison import Comparison, compare
from iotop_sat.judge.waits.load import Circumstances, Load
from iotop_sat.judge.waits.references import ALARM_MULTIPLE, CLEARS_NOTHING, PACE_SLACK, Reference
from iotop_sat.measure.archive import Archive, Kind
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.learning import SUSPECT

ALONE_SHARE = 0.95  # of the requests and of the waiting: that direction's await is then the device's


def _as_one(directions: Sequence[DirectionReading]) -> DirectionReading | None:
    iops, waiting = sum(each.iops or 0 for each in directions), sum(each.waiting for each in directions)
    if not waiting:
        return None
    for each in directions:
        if (each.iops or 0) >= ALONE_SHARE * iops and each.waiting >= ALONE_SHARE * waiting:
            return each
    bytes_s = sum(each.bytes_s or 0 for each in directions)
    return DirectionReading("mixed", iops, bytes_s, size_bytes=bytes_s / iops, await_ms=1000 * waiting / iops)


def against_archive(
    archive: Archive,
    since_boot: Activity,
    directions: Sequence[DirectionReading],
    activity: Activity,
    load: Load,
    device_class: DeviceClass,
    state: State,
) -> Comparison | None:
    """An alarm, or a rise that denies an all-clear. It clears nothing, as the whole archive may be of a sick disk."""
    is_vouched_for = all(each.baseline and each.baseline.is_saved for each in directions if each.iops)
    direction = _as_one(directions)
    if direction is None or is_vouched_for:
        return None
    kind = Kind.of(activity.requests, activity.read_bytes or 0, activity.write_bytes or 0)
    if (usual_ms := archive.usual_ms(kind, device_class)) is None:
        return None
    # Flushes that are new may be what made the waits rise.
    flush_share = min(1.0, (activity.flushes or activity.flushes_below) / activity.requests)
    new_share = max(0.0, flush_share - archive.healthy_flush_share(since_boot, flush_share, load.iops))
    expected_ms = usual_ms + new_share * device_class.flush_ms
    alarm_ms, spacing_ms = ALARM_MULTIPLE * expected_ms, PACE_SLACK * expected_ms
    reference = Reference("earlier", usual_ms, CLEARS_NOTHING, alarm_ms, alarm_ms, spacing_ms, is_archived=True)
    has_slowed = load.has_queue and load.iops * spacing_ms / 1000 < load.busy_share
    comparison = compare(direction, [reference], Circumstances(device_class, load, has_slowed, state))
    if comparison.finding.state.is_alarm:
        return comparison
    if (direction.await_ms or 0) < SUSPECT * usual_ms or archive.onset_s(direction.await_ms) is None:
        return None
    return comparison if comparison.finding in EXCUSED else comparison._replace(finding=Finding.RISEN)


def better_of(own: Comparison | None, archived: Comparison | None) -> Comparison | None:
    if archived is None or own is None:
        return archived or own
    if not archived.finding.state.is_alarm:
        return archived if own.finding.state is State.OK else own
    if not own.finding.state.is_alarm:
        return archived
    # The average since boot has the trouble in it, so it understates what the archive shows.
    baseline = own.direction.baseline
    is_provisional = own.reference.basis == "baseline" and baseline is not None and baseline.source == "since-boot"
    return archived if is_provisional and archived.finding.state is own.finding.state else own
