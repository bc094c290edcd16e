"""Selects the devices that the user asked to see, and the problems that concern them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from iotop_sat.data.history import Incident
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.targets import Targets
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.slowest_fsyncs import ProgramFsyncs
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.measure import stack

Item = TypeVar("Item")


class Scope(NamedTuple):
    targets: Targets | None = None
    show_all: bool = False
    # The equivalents of iostat's -p and -z, for the text outputs.
    with_partitions: bool = False
    without_idle: bool = False

    def targets_in(self, snapshot: Snapshot) -> Targets | None:
        """If no target was given, use the targets that are stored in the recording."""
        if self.targets or self.show_all:
            return self.targets
        return snapshot.targets

    def shows_idle(self, snapshot: Snapshot) -> bool:
        return self.show_all or self.targets_in(snapshot) is not None

    def watched(self, snapshot: Snapshot) -> list[Reading]:
        """Return the devices in scope, including idle devices."""
        readings = snapshot.readings.values()
        if targets := self.targets_in(snapshot):
            named = [reading for reading in readings if targets.include(reading.metadata)]
            return named + _shown_below(named, snapshot)
        if self.show_all:
            return list(readings)
        hidden = _hidden_by_settings(snapshot)
        return [reading for reading in readings if not snapshot.is_hidden(reading) and reading.name not in hidden]

    def judged(self, snapshot: Snapshot) -> list[Reading]:
        """Return the devices that an all-clear covers: the watched devices, and the devices below any targets."""
        watched = self.watched(snapshot)
        if self.targets_in(snapshot) is None:
            return watched
        return watched + [reading for reading in _below(watched, snapshot) if not snapshot.is_hidden(reading)]

    def shown(self, snapshot: Snapshot) -> list[Reading]:
        """Return the devices that get a row."""
        watched = self.watched(snapshot)
        if self.with_partitions:
            watched += _partitions_of(watched, snapshot)
        if self.shows_idle(snapshot) and not self.without_idle:
            return watched
        return [reading for reading in watched if reading.problems or not reading.is_idle]

    def covered(self, problems: Sequence[Problem], snapshot: Snapshot) -> tuple[Problem, ...]:
        """Return the problems in scope. If a problem affects a target's mount, name that mount in the problem."""
        if not problems:
            return ()
        coverage = _Coverage(self, snapshot)
        return tuple(coverage.with_own_mount(problem) for problem in problems if coverage.covers(problem))

    def on_devices(self, found: Sequence[Item], device_of: Callable[[Item], str], snapshot: Snapshot) -> list[Item]:
        """Return the items whose device is in scope, or is built on one that is."""
        coverage = _Coverage(self, snapshot) if found else None
        return [each for each in found if coverage and coverage.covers_device(device_of(each))]

    def slowest_fsyncs(self, snapshot: Snapshot) -> list[ProgramFsyncs]:
        return self.on_devices(snapshot.slowest_fsyncs, lambda each: each.device, snapshot)

    def earlier_incidents(self, snapshot: Snapshot) -> list[Incident]:
        """Return the recorded incidents from before launch that concern this scope, newest first."""
        incidents = snapshot.earlier.incidents if snapshot.earlier else ()
        return incidents_on(self.targets_in(snapshot), incidents, snapshot.metadata)

    def entries_of(self, entries: Sequence[Entry], snapshot: Snapshot) -> list[Entry]:
        """Return the timeline entries that concern this scope."""
        if not entries:
            return []
        coverage = _Coverage(self, snapshot)
        return [entry for entry in entries if coverage.covers_entry(entry)]


def incidents_on(
    targets: Targets | None, incidents: Sequence[Incident], metadata: Mapping[str, DeviceMetadata]
) -> list[Incident]:
    """Return the incidents on the targets, below them, on their mounts, or on the whole machine."""
    if targets is None or not incidents:
        return list(incidents)
    named = [each for each in metadata.values() if targets.include(each)]
    devices = {lower for each in named for lower in stack.below(each.name, metadata)}
    mounts = {*targets.mounts, *(mount for each in named for mount in each.mounts)}

    def is_covered(incident: Incident) -> bool:
        names = incident.devices_now or incident.devices
        if not names:
            return incident.mount is None or incident.mount in mounts
        is_on_device = any(name in devices or targets.include(DeviceMetadata(name)) for name in names)
        return is_on_device or incident.mount in mounts

    return list(filter(is_covered, incidents))


class _Coverage:
    """What a scope covers: its targets, the devices below them, their mounts, and host-wide problems."""

    def __init__(self, scope: Scope, snapshot: Snapshot) -> None:
        self._scope, self._metadata = scope, snapshot.metadata
        self._hidden = _hidden_by_settings(snapshot)
        self._targets = targets = scope.targets_in(snapshot)
        self._named = (
            {name: metadata for name, metadata in self._metadata.items() if targets.include(metadata)}
            if targets
            else {}
        )
        self._devices = {lower for name in self._named for lower in stack.below(name, self._metadata)}
        self._devices.update(targets.devices if targets else ())  # a target may have been removed
        self._mounts = {mount for metadata in self._named.values() for mount in metadata.mounts}
        self._mounts.update(targets.mounts if targets else ())

    def covers(self, problem: Problem) -> bool:
        if self._targets is None:
            is_hidden = bool(problem.devices) and self._hidden.issuperset(problem.devices)
            return self._scope.show_all or not (is_hidden or self._is_only_on_partitions(problem))
        if problem.device is None and problem.label:
            return self._covers_pool(problem)
        if problem.device is None:
            return problem.mount is None or problem.mount in self._mounts
        is_on_own_mount = problem.mount in self._mounts and not problem.kind.propagates_up
        return is_on_own_mount or not self._devices.isdisjoint(problem.devices)

    def _covers_pool(self, problem: Problem) -> bool:
        """Return whether a target is on the problem's ZFS pool, or is a disk that holds a part of it."""
        if not problem.felt_on:  # the pool's disks are unknown, so any disk with no known use may be one
            return problem.mount in self._mounts or any(not each.mounts for each in self._named.values())
        holders = (lower for name in problem.felt_on for lower in stack.below(name, self._metadata))
        return not self._devices.isdisjoint(problem.felt_on) or any(name in self._named for name in holders)

    def covers_device(self, name: str) -> bool:
        if self._targets is None:
            return self._scope.show_all or name not in self._hidden
        return name in self._devices or any(lower in self._named for lower in stack.below(name, self._metadata))

    def covers_entry(self, entry: Entry) -> bool:
        if entry.problem:
            return self.covers(entry.problem)
        return self._targets is None or entry.device is None or entry.device in self._devices

    def with_own_mount(self, problem: Problem) -> Problem:
        if problem.mount in self._mounts:
            return problem
        mounts = (mount for name in problem.felt_on if name in self._named for mount in self._named[name].mounts)
        return problem._replace(mount=next(mounts, problem.mount))

    def _is_only_on_partitions(self, problem: Problem) -> bool:
        """Return whether the problem affects only partitions. Their disk's row already covers them."""
        kinds = {self._metadata[name].kind if name in self._metadata else None for name in problem.devices}
        return problem.kind.propagates_up and kinds == {"partition"}


def _hidden_by_settings(snapshot: Snapshot) -> set[str]:
    """Return the devices that the configuration file hides, and their partitions."""
    if not snapshot.settings.hidden:
        return set()
    named = {name for name, each in snapshot.metadata.items() if snapshot.settings.hides(each)}
    return named | {
        name for name, each in snapshot.metadata.items() if each.kind == "partition" and named & {*each.members}
    }


def _below(named: list[Reading], snapshot: Snapshot) -> list[Reading]:
    """Return the readings of the devices below `named`, excluding `named` themselves."""
    names = dict.fromkeys(name for reading in named for name in stack.below(reading.name, snapshot.metadata))
    for reading in named:
        del names[reading.name]
    return [snapshot.readings[name] for name in names if name in snapshot.readings]


def _partitions_of(disks: list[Reading], snapshot: Snapshot) -> list[Reading]:
    """Return the partitions of `disks` that are not already in the list."""
    names = {disk.name for disk in disks}
    others = (reading for reading in snapshot.readings.values() if reading.name not in names)
    return [
        each for each in others if each.metadata.kind == "partition" and not names.isdisjoint(each.metadata.members)
    ]


def _shown_below(named: list[Reading], snapshot: Snapshot) -> list[Reading]:
    """Return the devices below the targets that need a row: any with a problem, and paths whose head counts nothing."""
    return [
        reading
        for reading in _below(named, snapshot)
        if any(problem.device == reading.name for problem in reading.problems)
        or (reading.metadata.kind == "path" and not snapshot.is_hidden(reading))
    ]
