"""Which devices the user asked to see, and so which problems are theirs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.data.targets import Targets
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.measure import stack


class Scope(NamedTuple):
    targets: Targets | None = None
    show_all: bool = False

    def targets_in(self, snapshot: Snapshot) -> Targets | None:
        """A replay follows the targets that were recorded, unless it is told to show everything."""
        if self.targets or self.show_all:
            return self.targets
        return snapshot.targets

    def shows_idle(self, snapshot: Snapshot) -> bool:
        return self.show_all or self.targets_in(snapshot) is not None

    def watched(self, snapshot: Snapshot) -> list[Reading]:
        """The devices in scope, idle or not."""
        readings = snapshot.readings.values()
        if targets := self.targets_in(snapshot):
            return [reading for reading in readings if targets.include(reading.facts)]
        if self.show_all:
            return list(readings)
        return [reading for reading in readings if not snapshot.is_hidden(reading)]

    def shown(self, snapshot: Snapshot) -> list[Reading]:
        """The devices that get a row."""
        watched = self.watched(snapshot)
        if self.shows_idle(snapshot):
            return watched
        return [reading for reading in watched if reading.problems or not reading.is_idle]

    def covers(self, problem: Problem, snapshot: Snapshot) -> bool:
        """A target includes the devices below it, its mounts, and whatever is wrong with the whole machine."""
        targets = self.targets_in(snapshot)
        if targets is None:
            return self.show_all or not _is_only_on_partitions(problem, snapshot)
        named = [facts for facts in snapshot.facts.values() if targets.include(facts)]
        if problem.device is None:
            return problem.mount is None or any(problem.mount in facts.mounts for facts in named)
        below = (name for facts in named for name in stack.below(facts.name, snapshot.facts))
        return not {*targets.devices, *below}.isdisjoint(problem.devices)

    def covered(self, problems: Iterable[Problem], snapshot: Snapshot) -> tuple[Problem, ...]:
        return tuple(problem for problem in problems if self.covers(problem, snapshot))

    def entries_of(self, entries: Iterable[Entry], snapshot: Snapshot) -> list[Entry]:
        """The timeline, less other devices' problems."""
        return [entry for entry in entries if entry.problem is None or self.covers(entry.problem, snapshot)]


def _is_only_on_partitions(problem: Problem, snapshot: Snapshot) -> bool:
    """A partition has no row, and its disk's counters say all that its own can."""
    kinds = {snapshot.facts[name].kind if name in snapshot.facts else None for name in problem.devices}
    return problem.kind.is_felt_above and kinds == {"partition"}
