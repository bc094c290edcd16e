"""What a rule is shown. Each rule is a pure function in a file of its own in `rules/`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Records, SystemLoad
from iotop_sat.data.traced_io import TracedIo
from iotop_sat.judge.peers import Outlier
from iotop_sat.judge.problem import Key, Kind, Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.instants import Period
from iotop_sat.measure.window import Window


class Observation(NamedTuple):
    """One sample of the whole machine."""

    period: Period
    readings: Mapping[str, Reading]  # by device, each judged by its own counters
    metadata: Mapping[str, DeviceMetadata]
    system: SystemLoad
    records: Records
    window: Window[Records]  # the collectors' recent records, this sample's included
    uses: Sequence[TracedIo]  # in this sample, if it was traced
    outliers: Mapping[str, Outlier]
    is_first_report: bool  # of iostat or sar, which may be all that there is to judge
    is_timed: bool  # False: a log has no timestamps, so this sample may stand for any length of time
    firing: Mapping[Key, Problem]  # the problems of the sample before
    found: Sequence[Problem] = ()  # the other rules' signals; only a rule that `comes_last` gets them

    def firing_on(self, kind: Kind, place: str | None, subject: str | None = None) -> Problem | None:
        return self.firing.get((kind.family or kind.name, place, subject))


class Rule(NamedTuple):
    find: Callable[[Observation], Iterable[Problem]]  # returns the signals of this sample, and keeps no state
    comes_last: bool = False


def is_in_use(name: str, seen: Observation) -> bool:
    """A stale LUN or an empty card reader is out of order by design."""
    metadata, reading = seen.metadata.get(name), seen.readings.get(name)
    if (metadata and metadata.mounts) or (reading and (reading.has_worked_lately or reading.in_flight)):
        return True
    return any(name in each.members and each.kind == "stacked" for each in seen.metadata.values())
