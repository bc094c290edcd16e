"""What has changed since a problem began, as far as the device's own counters can tell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.samples import Delta
from iotop_sat.judge.blame.program import Program, by_family
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.window import added_up


class _Load(NamedTuple):
    iops: float
    bytes_per_s: float


class LoadBefore(NamedTuple):
    """A device's load just before its problem began."""

    read: _Load
    write: _Load
    has_load_grown: bool  # a disk that has turned slow never does more than it did


def past_of(reading: Reading, onset_s: float) -> LoadBefore | None:
    """None if the problem was there from the start."""
    earlier = reading.window.before(onset_s).last(policy.BLAME_S)
    if onset_s < policy.RAMP_S:
        return None
    # A window starts afresh when a device wakes up, so no earlier sample means that it was idle.
    if not earlier.samples and reading.window.samples[0][0].began.clock_s > onset_s + policy.JITTER_S:
        return None
    total, seconds = added_up(earlier.values) if earlier.samples else Delta(0, 0), earlier.seconds or 1
    read = _Load((total.reads or 0) / seconds, (total.read_bytes or 0) / seconds)
    write = _Load((total.writes or 0) / seconds, (total.write_bytes or 0) / seconds)

    def has_grown(now: DirectionReading, before: _Load) -> bool:
        is_major = now.waiting >= policy.MAIN_SHARE * reading.load.depth
        return is_major and (
            (now.iops or 0) > policy.MORE_IOPS_MULTIPLE * before.iops
            or (now.bytes_per_s or 0) > policy.MORE_BYTES_MULTIPLE * before.bytes_per_s
        )

    return LoadBefore(read, write, has_grown(reading.read, read) or has_grown(reading.write, write))


def _exceeds(family: Sequence[Program], past: LoadBefore) -> bool:
    """Whether it asks for more than everybody together did, so that it cannot have been steady."""
    reads, writes = any(each.read_bytes_per_s for each in family), any(each.write_bytes_per_s for each in family)
    before = [load for load, is_used in ((past.read, reads), (past.write, writes)) if is_used]
    if not before:
        return False
    iops, bytes_per_s = sum(each.iops or 0 for each in family), sum(each.moved_bytes_per_s for each in family)
    more_requests = iops > policy.MORE_IOPS_MULTIPLE * sum(load.iops for load in before)
    return more_requests or bytes_per_s > policy.MORE_BYTES_MULTIPLE * sum(load.bytes_per_s for load in before)


def with_growth(programs: Sequence[Program], past: LoadBefore | None) -> list[Program]:
    """For programs of which nothing was known before."""
    if past is None:
        return list(programs)
    grown = {key for key, family in by_family(programs).items() if _exceeds(family, past)}
    return [each._replace(has_grown=past.has_load_grown and (each.is_new or each.family in grown)) for each in programs]
