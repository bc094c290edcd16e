"""The input and the interface of a rule. Each rule is a pure function in its own file in `rules/`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.data.health import StackHealth
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Records, SystemLoad
from iotop_sat.data.settings import Settings
from iotop_sat.data.traced_io import TracedIo
from iotop_sat.judge.peers import Outlier
from iotop_sat.judge.problem import Key, Kind, Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.instants import Period
from iotop_sat.measure.usage import TracedInterval
from iotop_sat.measure.window import Window


class Observation(NamedTuple):
    """Everything that a rule can read about the whole machine in one interval."""

    period: Period
    readings: Mapping[str, Reading]  # by device, each judged by its own counters
    metadata: Mapping[str, DeviceMetadata]
    system: SystemLoad
    records: Records
    window: Window[Records]  # the collectors' recent records, including this interval's
    uses: Sequence[TracedIo]  # the traced I/O of this interval; empty if the trace is off
    outliers: Mapping[str, Outlier]
    is_first_report: bool  # the first report in an iostat or sar log, which may be the only one
    is_timed: bool  # False if a log has no timestamps, so the length of the interval is unknown
    firing: Mapping[Key, Problem]  # the problems as of the previous interval
    unseen: Collection[str] = ()  # the sources of data that could not be read, as in `Origin.unseen`
    traced_intervals: Sequence[TracedInterval] = ()  # those of the last few seconds, including this one
    settings: Settings = Settings()
    other_signals: Sequence[Problem] = ()  # the other rules' signals; filled in only for a rule with `runs_last`

    def firing_on(self, kind: Kind, place: str | None, subject: str | None = None) -> Problem | None:
        return self.firing.get((kind.family or kind.name, place, subject))


class Rule(NamedTuple):
    find: Callable[[Observation], Iterable[Problem]]  # returns the signals for one interval, and keeps no state
    runs_last: bool = False


def stack_problem(kind: Kind, evidence: object, health: StackHealth, observation: Observation) -> Problem:
    """Return a signal on an array, volume or pool. A ZFS pool is not a device, so it has only a name and members."""
    problem = Problem(kind, evidence, observation.period.began, health.device, health.mount)
    if health.pool is None:
        return problem
    # Only udev knows which pool a zvol belongs to, so assume that all of them are affected.
    zvols = (name for name in observation.metadata if name.startswith("zd") and health.members)
    return problem._replace(subject=health.pool, label=health.pool, felt_on=(*health.members, *health.lost, *zvols))


def is_in_use(name: str, observation: Observation) -> bool:
    """Return whether the device is mounted, active or part of a volume. An empty card reader is not a failure."""
    metadata, reading = observation.metadata.get(name), observation.readings.get(name)
    if (metadata and metadata.mounts) or (reading and (reading.has_recent_requests or reading.in_flight)):
        return True
    return any(name in each.members and each.kind == "stacked" for each in observation.metadata.values())
