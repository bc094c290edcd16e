"""Which devices the user asked to see, and so which problems are theirs."""

from __future__ import annotations

from collections.abc import Sequence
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
    follows_recording: bool = True  # with no targets of its own, it takes those that were recorded
    # As iostat's -p and -z, for the text outputs.
    with_partitions: bool = False
    without_idle: bool = False

    def targets_in(self, snapshot: Snapshot) -> Targets | None:
        if self.targets or self.show_all or not self.follows_recording:
            return self.targets
        return snapshot.targets

    def shows_idle(self, snapshot: Snapshot) -> bool:
        return self.show_all or self.targets_in(snapshot) is not None

    def watched(self, snapshot: Snapshot) -> list[Reading]:
        """The devices in scope, idle or not."""
        readings = snapshot.readings.values()
        if targets := self.targets_in(snapshot):
            named = [reading for reading in readings if targets.include(reading.metadata)]
            return named + _standing_in_for(named, snapshot)
        if self.show_all:
            return list(readings)
        return [reading for reading in readings if not snapshot.is_hidden(reading)]

    def judged(self, snapshot: Snapshot) -> list[Reading]:
        """The devices that an all-clear speaks for: a target includes what is below it."""
        watched = self.watched(snapshot)
        if self.targets_in(snapshot) is None:
            return watched
        return watched + [reading for reading in _below(watched, snapshot) if not snapshot.is_hidden(reading)]

    def shown(self, snapshot: Snapshot) -> list[Reading]:
        """The devices that get a row."""
        watched = self.watched(snapshot)
        if self.with_partitions:
            watched += _partitions_of(watched, snapshot)
        if self.shows_idle(snapshot) and not self.without_idle:
            return watched
        return [reading for reading in watched if reading.problems or not reading.is_idle]

    def covered(self, problems: Sequence[Problem], snapshot: Snapshot) -> tuple[Problem, ...]:
        """Each with the target's own mount, if that suffers it too."""
        if not problems:
            return ()
        reach = _Reach(self, snapshot)
        return tuple(reach.with_own_mount(problem) for problem in problems if reach.covers(problem))

    def entries_of(self, entries: Sequence[Entry], snapshot: Snapshot) -> list[Entry]:
        """The timeline, less other devices' news."""
        if not entries:
            return []
        reach = _Reach(self, snapshot)
        return [entry for entry in entries if reach.has_news_in(entry)]


class _Reach:
    """What a scope takes in at one moment: its targets, the devices below them, their mounts, and the whole machine."""

    def __init__(self, scope: Scope, snapshot: Snapshot) -> None:
        self._scope, self._metadata = scope, snapshot.metadata
        self._targets = targets = scope.targets_in(snapshot)
        self._named = (
            {name: metadata for name, metadata in self._metadata.items() if targets.include(metadata)}
            if targets
            else {}
        )
        self._devices = {lower for name in self._named for lower in stack.below(name, self._metadata)}
        self._devices.update(targets.devices if targets else ())  # they may have gone
        self._mounts = {mount for metadata in self._named.values() for mount in metadata.mounts}

    def covers(self, problem: Problem) -> bool:
        if self._targets is None:
            return self._scope.show_all or not self._is_only_on_partitions(problem)
        if problem.device is None:
            return problem.mount is None or problem.mount in self._mounts
        is_on_own_mount = problem.mount in self._mounts and not problem.kind.is_felt_above
        return is_on_own_mount or not self._devices.isdisjoint(problem.devices)

    def has_news_in(self, entry: Entry) -> bool:
        if entry.problem:
            return self.covers(entry.problem)
        return self._targets is None or entry.device is None or entry.device in self._devices

    def with_own_mount(self, problem: Problem) -> Problem:
        if problem.mount in self._mounts:
            return problem
        mounts = (mount for name in problem.felt_on if name in self._named for mount in self._named[name].mounts)
        return problem._replace(mount=next(mounts, problem.mount))

    def _is_only_on_partitions(self, problem: Problem) -> bool:
        """A partition has no row, and its disk's counters say all that its own can."""
        kinds = {self._metadata[name].kind if name in self._metadata else None for name in problem.devices}
        return problem.kind.is_felt_above and kinds == {"partition"}


def _below(named: list[Reading], snapshot: Snapshot) -> list[Reading]:
    """Less the named ones themselves."""
    names = dict.fromkeys(name for reading in named for name in stack.below(reading.name, snapshot.metadata))
    for reading in named:
        del names[reading.name]
    return [snapshot.readings[name] for name in names if name in snapshot.readings]


def _partitions_of(disks: list[Reading], snapshot: Snapshot) -> list[Reading]:
    """Less those that are among them already."""
    names = {disk.name for disk in disks}
    others = (reading for reading in snapshot.readings.values() if reading.name not in names)
    return [
        each for each in others if each.metadata.kind == "partition" and not names.isdisjoint(each.metadata.members)
    ]


def _standing_in_for(named: list[Reading], snapshot: Snapshot) -> list[Reading]:
    """Devices below the targets that need a row: one that has the problem, or a path whose head counts nothing."""
    return [
        reading
        for reading in _below(named, snapshot)
        if any(problem.device == reading.name for problem in reading.problems)
        or (reading.metadata.kind == "path" and not snapshot.is_hidden(reading))
    ]
