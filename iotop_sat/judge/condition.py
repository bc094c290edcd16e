"""What a condition is, and what it is shown. Each lives in a file of its own in `conditions/`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Records, SystemLoad
from iotop_sat.data.uses import Use
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.instants import Period


class Observation(NamedTuple):
    """One interval of the whole machine."""

    period: Period
    readings: Mapping[str, Reading]  # by device, each judged by its own counters
    facts: Mapping[str, DeviceFacts]
    system: SystemLoad
    records: Records
    uses: Sequence[Use] = ()  # in this interval, if it was traced
    found: Sequence[Problem] = ()  # by the other conditions; given only to one whose class says `comes_last = True`


def is_in_use(name: str, seen: Observation) -> bool:
    """A stale LUN or an empty card reader is out of order by design."""
    facts, reading = seen.facts.get(name), seen.readings.get(name)
    if (facts and facts.mounts) or (reading and (reading.has_worked_lately or reading.in_flight)):
        return True
    return any(name in each.members and each.kind == "stacked" for each in seen.facts.values())


class Condition(Protocol):
    """An engine makes one of each, with no arguments, so it may remember earlier intervals."""

    def find(self, seen: Observation) -> Iterable[Problem]:
        """The problems that hold now. One that is no longer given has ended."""
