"""Works out from a device's own counters whether its load has grown since a problem began."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.samples import Delta
from iotop_sat.judge.blame.program import Program, by_family
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.window import sum_deltas


class _Load(NamedTuple):
    iops: float
    bytes_per_s: float


class LoadBefore(NamedTuple):
    """A device's load just before its problem began."""

    read: _Load
    write: _Load
    has_load_grown: bool  # evidence of overload: a disk that has become slow never does more than before


def load_before_onset(reading: Reading, onset_s: float) -> LoadBefore | None:
    """Return the device's load just before `onset_s`, or None if unknown, as for a problem present at launch."""
    earlier = reading.window.before(onset_s).last(policy.BLAME_S)
    if onset_s < policy.RAMP_S:
        return None
    # The window restarts when an idle device becomes active. If it starts at the onset, the earlier load was zero. If
    # it starts later, the earlier load is unknown.
    if not earlier.samples and reading.window.samples[0][0].began.clock_s > onset_s + policy.JITTER_S:
        return None
    total, seconds = sum_deltas(earlier.values) if earlier.samples else Delta(0, 0), earlier.seconds or 1
    read = _Load((total.reads or 0) / seconds, (total.read_bytes or 0) / seconds)
    write = _Load((total.writes or 0) / seconds, (total.write_bytes or 0) / seconds)

    def has_grown(now: DirectionReading, before: _Load) -> bool:
        is_major = now.queue_depth >= policy.MAIN_SHARE * reading.load.depth
        return is_major and (
            (now.iops or 0) > policy.MORE_IOPS_MULTIPLE * before.iops
            or (now.bytes_per_s or 0) > policy.MORE_BYTES_MULTIPLE * before.bytes_per_s
        )

    return LoadBefore(read, write, has_grown(reading.read, read) or has_grown(reading.write, write))


def _exceeds(family: Sequence[Program], past: LoadBefore) -> bool:
    """Return whether the family's load exceeds the whole device's earlier load, which proves that it has grown."""
    reads, writes = any(each.read_bytes_per_s for each in family), any(each.write_bytes_per_s for each in family)
    before = [load for load, is_used in ((past.read, reads), (past.write, writes)) if is_used]
    if not before:
        return False
    iops, bytes_per_s = sum(each.iops or 0 for each in family), sum(each.moved_bytes_per_s for each in family)
    more_requests = iops > policy.MORE_IOPS_MULTIPLE * sum(load.iops for load in before)
    return more_requests or bytes_per_s > policy.MORE_BYTES_MULTIPLE * sum(load.bytes_per_s for load in before)


def with_growth(programs: Sequence[Program], past: LoadBefore | None) -> list[Program]:
    """Set `has_grown` from the device's earlier load, for programs whose own earlier load is unknown."""
    if past is None:
        return list(programs)
    grown = {key for key, family in by_family(programs).items() if _exceeds(family, past)}
    return [each._replace(has_grown=past.has_load_grown and (each.is_new or each.family in grown)) for each in programs]
