"""What has changed since a problem began, as far as the device's own counters can tell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.judge.blame.program import Program, by_family
from iotop_sat.judge.blame.traced import MORE_BYTES
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.tail import WINDOW_S

RAMP_S = 2  # a load may build up for this long before the waits show it
MORE_IOPS = 1.1
MAJOR_SHARE = 0.25  # of the queue; a direction with less is not what fills it


class _Load(NamedTuple):
    iops: float
    bytes_s: float


class Past(NamedTuple):
    """A device's load just before its problem began."""

    read: _Load
    write: _Load
    has_load_grown: bool  # a disk that has turned slow never does more than it did


def past_of(reading: Reading, onset_s: float, now_s: float) -> Past | None:
    """None if the problem was there from the start."""
    known_before_s = onset_s - max(0.0, now_s - WINDOW_S)
    if known_before_s < RAMP_S:
        return None

    def before(direction: DirectionReading) -> _Load:
        iops = sum(part.requests for part in direction.recent if part.end_s <= onset_s) / known_before_s
        return _Load(iops, iops * (direction.size_changed_from_bytes or direction.size_bytes or 0))

    def has_grown(direction: DirectionReading) -> bool:
        usual_bytes = direction.size_changed_from_bytes
        is_larger = usual_bytes is not None and (direction.size_bytes or 0) > usual_bytes
        return is_larger or (direction.iops or 0) > MORE_IOPS * before(direction).iops

    major = (each for each in reading.directions if each.waiting >= MAJOR_SHARE * (reading.queue or 0))
    return Past(before(reading.read), before(reading.write), any(map(has_grown, major)))


def _exceeds(family: Sequence[Program], past: Past) -> bool:
    """Whether it asks for more than everybody together did, so that it cannot have been steady."""
    reads, writes = any(each.read_bytes_s for each in family), any(each.write_bytes_s for each in family)
    before = [load for load, is_used in ((past.read, reads), (past.write, writes)) if is_used]
    if not before:
        return False
    iops, bytes_s = sum(each.iops or 0 for each in family), sum(each.moved_bytes_s for each in family)
    more_requests = iops > MORE_IOPS * sum(load.iops for load in before)
    return more_requests or bytes_s > MORE_BYTES * sum(load.bytes_s for load in before)


def with_growth(programs: Sequence[Program], past: Past | None) -> list[Program]:
    """For programs of which nothing was known before."""
    if past is None:
        return list(programs)
    grown = {key for key, family in by_family(programs).items() if _exceeds(family, past)}
    return [each._replace(has_grown=past.has_load_grown and (each.is_new or each.family in grown)) for each in programs]
