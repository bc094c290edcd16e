"""Comparing a device with sysstat's archive of it. That has one await, so the device's two are put together."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.frames import Activity
from iotop_sat.judge.states import EXCUSED, Finding, State
from iotop_sat.judge.waits.comparison import Comparison, compare
from iotop_sat.judge.waits.load import Circumstances, Load
from iotop_sat.judge.waits.references import ALARM_MULTIPLE, BUSY_MULTIPLE, CLEARS_NOTHING, PACE_SLACK, Reference
from iotop_sat.measure.archive import Archive, Kind, Usual
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.direction import DirectionReading

ALONE_SHARE = 0.95  # of the requests and of the waiting: that direction's await is then the device's
LIKE_PACE = 0.5  # of the present IOPS; healthy hours with less were other work, which may have had no flushes
MOST_WRITES = 0.75  # if like work had fewer, the flushes since boot may be those of other work
SHARE_SLACK = 1.25  # one interval's share of flushes stands for that of all the trouble


def _as_one(directions: Sequence[DirectionReading]) -> DirectionReading | None:
    iops, waiting = sum(each.iops or 0 for each in directions), sum(each.waiting for each in directions)
    if not waiting:
        return None
    for each in directions:
        if (each.iops or 0) >= ALONE_SHARE * iops and each.waiting >= ALONE_SHARE * waiting:
            return each
    bytes_s = sum(each.bytes_s or 0 for each in directions)
    return DirectionReading("mixed", iops, bytes_s, size_bytes=bytes_s / iops, await_ms=1000 * waiting / iops)


def usual_for(activity: Activity, archive: Archive, device_class: DeviceClass) -> Usual | None:
    reads_waiting = (activity.read_ms or 0) / activity.waited_ms if activity.waited_ms else 0
    kind = Kind.of(activity.requests, activity.read_bytes or 0, activity.write_bytes or 0, reads_waiting)
    return archive.usual(kind, device_class)


def _new_flushes(activity: Activity, iops: float, usual: Usual, unarchived_s: float, since_boot: Activity) -> float:
    """Those beyond what the healthy hours had. The archive counts none, so that is an estimate, and errs to new."""
    flushes = activity.flushes or activity.flushes_below
    if not (activity.writes and since_boot.writes and since_boot.flushes):
        return flushes
    if usual.iops < LIKE_PACE * iops or usual.share_of_writes < MOST_WRITES:
        return flushes
    later_writes = usual.later_requests + iops * unarchived_s  # at most
    earlier_writes = since_boot.writes - later_writes
    if earlier_writes < later_writes:
        return flushes
    earlier_flushes = max(0.0, since_boot.flushes - SHARE_SLACK * later_writes * flushes / activity.writes)
    return max(0.0, flushes - activity.writes * earlier_flushes / earlier_writes)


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
    if (usual := usual_for(activity, archive, device_class)) is None:
        return None
    # Flushes that are new may be what made the waits rise.
    new_flushes = _new_flushes(activity, load.iops, usual, archive.unarchived_s, since_boot)
    expected_ms = usual.await_ms + min(1.0, new_flushes / activity.requests) * device_class.flush_ms
    alarm_ms, spacing_ms = ALARM_MULTIPLE * expected_ms, PACE_SLACK * expected_ms
    reference = Reference("earlier", usual.await_ms, CLEARS_NOTHING, alarm_ms, alarm_ms, spacing_ms, is_archived=True)
    has_slowed = load.has_queue and load.iops * spacing_ms / 1000 < load.busy_share
    comparison = compare(direction, [reference], Circumstances(device_class, load, has_slowed, state))
    if comparison.finding.state.is_alarm:
        return comparison
    has_recovered = (direction.await_ms or 0) < BUSY_MULTIPLE * usual.await_ms
    if has_recovered or not usual.rose_at:
        return None
    return comparison if comparison.finding in EXCUSED else comparison._replace(finding=Finding.RISEN)


def better_of(own: Comparison | None, archived: Comparison | None) -> Comparison | None:
    """The archive's alarm stands where the device has none of its own. Its mere rise replaces only an all-clear."""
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
