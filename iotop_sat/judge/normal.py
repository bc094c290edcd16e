"""Learns what is normal for one device: the latency levels that it has held without an alert.

Live samples, the recorder's history, sysstat's archive, the average since boot and saved baselines all go into this one
history. A device has a level for each operation and workload. It may have several for one workload, for example if its
latency is lower at night. No level is added above a settled level, so a slow decline is not learned as normal.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Literal, Union

from iotop_sat import policy
from iotop_sat.data.baselines import Baseline, BaselineSource
from iotop_sat.data.history import StoredLevel
from iotop_sat.measure.baseline import Fit, RequestPool, are_similar, fit_of, size_ratio
from iotop_sat.measure.workload import Load, Workload
from iotop_sat.policy import DeviceClass

Source = Union[BaselineSource, Literal["sysstat"]]

MAX_LEVELS = 24  # bounds memory: limits the levels per operation, and the number of operations
# Flushes per write assumed for a saved baseline, which records only that it had flushes. A database commit is one write
# and one flush.
COMMIT_FLUSH_SHARE = 0.5
MIN_LATENCY_MS = 1e-6  # guards against division by zero, as a baseline file may contain any value
_TRUST: dict[Source, int] = {"since-boot": 0, "sysstat": 1, "learned": 2, "captured": 3, "probed": 3}


@dataclasses.dataclass(eq=False)
class Level:
    """The mean latency of a group of similar requests that took a similar time."""

    workload: Workload
    source: Source
    is_low_load: bool
    depth: float  # the device's mean queue depth at the time
    seconds: float = 0.0  # how long the device has been at or near this level
    entries: int = 1
    baseline: Baseline | None = None  # the level as it is displayed, if it counts as a low-load baseline

    @property
    def is_saved(self) -> bool:
        """Return whether the user saved this level, which implies that the device was healthy at the time."""
        return self.source in ("captured", "probed")

    @property
    def is_settled(self) -> bool:
        return self.seconds >= policy.SETTLED_S and self.entries >= policy.WINDOW_SAMPLES

    @property
    def is_health_evidence(self) -> bool:
        """Return whether this latency is known to be healthy, and is not just what iosat happened to see first."""
        if self.source == "since-boot":
            return self.workload.requests >= policy.LONG_HISTORY_REQUESTS
        return self.is_saved or self.seconds >= policy.LONG_HISTORY_S

    def fit(self, workload: Workload) -> Fit | None:
        """Return how `workload` compares with this level's workload, or None if their read/write mixes differ.

        Different mixes cannot be compared, because reads may take 100 times as long as cached writes.
        """
        known = self.workload
        if workload.read_share is not None and known.read_share is not None:
            for one, other in (
                (workload.read_share, known.read_share),
                (1 - workload.read_share, 1 - known.read_share),
            ):
                if not are_similar(max(one, policy.MIN_MIX_SHARE), max(other, policy.MIN_MIX_SHARE)):
                    return None
        flushing, known_flushing = (
            workload.flush_share > policy.FLUSHING_SHARE,
            known.flush_share > policy.FLUSHING_SHARE,
        )
        return fit_of(workload.size_bytes, flushing, known.size_bytes, known_flushing)

    def refine(self, workload: Workload) -> None:
        known = self.workload
        requests = known.requests + workload.requests
        latency_ms = (known.latency_ms * known.requests + workload.latency_ms * workload.requests) / requests
        self.workload = known._replace(requests=requests, latency_ms=latency_ms)
        if self.baseline:
            self.baseline = self.baseline._replace(await_ms=latency_ms, requests=round(requests))


def _new_level(workload: Workload, source: Source, is_low_load: bool, depth: float, wall_s: float | None) -> Level:
    level, operation = Level(workload, source, is_low_load, depth), workload.operation
    if is_low_load and source != "sysstat" and operation != "fsync" and operation != "call":
        figures = (
            workload.latency_ms,
            workload.size_bytes,
            source,
            round(workload.requests),
            depth,
            workload.flushing,
            wall_s,
        )
        level.baseline = Baseline(operation, *figures)
    return level


def _saved_level(baseline: Baseline) -> Level:
    flush_share = COMMIT_FLUSH_SHARE if baseline.flushing else 0.0
    workload = Workload(
        baseline.direction, baseline.requests, 0, baseline.await_ms, 0, baseline.size_bytes, flush_share
    )
    return Level(workload, baseline.source, is_low_load=True, depth=1, baseline=baseline)


def _restored(stored: StoredLevel) -> Level:
    workload = Workload._make(stored[: len(Workload._fields)])
    return Level(
        workload, stored.source, stored.is_low_load, stored.depth, stored.seconds, stored.entries, stored.baseline
    )


class NormalLevels:
    """One device's normal latency levels. Its Device adds only intervals that raised no alert."""

    __slots__ = ("_levels", "_pools", "_temporary", "has_archive", "is_changed")

    def __init__(self) -> None:
        self.has_archive = False
        self.is_changed = True  # a level has been added or refined since the last call of `stored`
        self._levels: dict[str, list[Level]] = {}  # by operation and owner
        self._pools: dict[
            tuple[str, bool, Source], RequestPool
        ] = {}  # intervals with too little data for a level so far
        self._temporary: list[Level] = []

    def levels_for(self, workload: Workload) -> list[Level]:
        levels = self._levels.get(workload.operation + workload.owner, [])
        return (
            [each for each in self._temporary if each.workload.operation == workload.operation] + levels
            if self._temporary
            else levels
        )

    def closest(self, workload: Workload, device_class: DeviceClass, is_low_load: bool) -> tuple[Level, Fit] | None:
        """Return the level to compare `workload` with: the most trusted for a similar workload, or else the nearest."""
        levels = self.levels_for(workload)
        found = [(each, fit) for each in levels if each.is_low_load is is_low_load and (fit := each.fit(workload))]
        if len(found) < 2:
            return found[0] if found else None
        similar = [level for level, fit in found if fit is Fit.LIKE]
        if not similar:
            return min(found, key=lambda each: _distance(each[0], workload))
        trust = max(_TRUST[level.source] for level in similar)
        return _matching([each for each in similar if _TRUST[each.source] == trust], workload, device_class), Fit.LIKE

    def since_boot_level(self, workload: Workload) -> Level | None:
        """Return the average since boot, if it covers many requests similar to `workload` at low load."""
        level = next((each for each in self.levels_for(workload) if each.source == "since-boot"), None)
        return (
            level
            if level and level.is_health_evidence and level.is_low_load and level.fit(workload) is Fit.LIKE
            else None
        )

    def usual_size_bytes(self, workload: Workload) -> float | None:
        """Return the request size of the real workload, ignoring levels that came from a probe."""
        longest = None
        for level in self.levels_for(workload):
            if level.source in ("learned", "captured") and (longest is None or level.seconds > longest.seconds):
                longest = level
        return longest.workload.size_bytes if longest else None

    def stored(self) -> tuple[StoredLevel, ...]:
        self.is_changed = False
        return tuple(
            StoredLevel(
                *each.workload, each.source, each.is_low_load, each.depth, each.seconds, each.entries, each.baseline
            )
            for levels in self._levels.values()
            for each in levels
        )

    def restore(self, stored: Iterable[StoredLevel], replaces_all: bool) -> None:
        """Replace the levels that were learned from samples, or all levels."""
        levels = (
            []
            if replaces_all
            else [each for found in self._levels.values() for each in found if each.source != "learned"]
        )
        levels += (_restored(each) for each in stored if each.latency_ms > MIN_LATENCY_MS)
        self._levels, self.is_changed = {}, True
        for level in levels:
            self._levels.setdefault(level.workload.operation + level.workload.owner, []).append(level)
        self.has_archive = any(level.source == "sysstat" for level in levels)

    def adopt(self, baseline: Baseline) -> None:
        """Add a saved baseline, replacing any saved baseline for a similar workload."""
        if baseline.await_ms > MIN_LATENCY_MS:
            new, levels = _saved_level(baseline), self._levels.setdefault(baseline.direction, [])
            levels[:] = [*(old for old in levels if not (old.is_saved and old.fit(new.workload) is Fit.LIKE)), new]
            self.is_changed = True

    def set_temporary_baselines(self, baselines: Iterable[Baseline]) -> None:
        """Use these baselines until the next call. A sweep uses this to compare its steps with its first step."""
        self._temporary = [_saved_level(each) for each in baselines if each.await_ms > MIN_LATENCY_MS]

    def add_since_boot(self, workload: Workload, busy_depth: float) -> None:
        is_low_load = busy_depth <= 2 * policy.LOW_LOAD_BUSY_DEPTH  # doubled, because a long average includes bursts
        levels = self._levels.setdefault(workload.operation, [])
        if not any(level.source == "since-boot" for level in levels):
            levels.append(_new_level(workload, "since-boot", is_low_load, 1, None))
            self.is_changed = True

    def learn(
        self, workload: Workload, load: Load, elapsed_s: float, wall_s: float | None, source: Source = "learned"
    ) -> None:
        is_low_load = load.is_low
        key = (workload.operation + workload.owner, is_low_load, source)
        if (pool := self._pools.get(key)) is None:
            if len(self._pools) >= MAX_LEVELS:
                del self._pools[next(iter(self._pools))]
            pool = self._pools[key] = RequestPool()
        pool.add(workload, load.depth, elapsed_s)
        # Require at least 2 s, so that one odd interval cannot create a level.
        if pool.seconds >= 2 * policy.JUDGED_S - policy.JITTER_S and pool.is_enough:
            del self._pools[key]
            self._add_entry(pool.mean(workload.operation, workload.owner), pool, is_low_load, source, wall_s)
            self.has_archive = self.has_archive or source == "sysstat"

    def _add_entry(
        self, workload: Workload, pool: RequestPool, is_low_load: bool, source: Source, wall_s: float | None
    ) -> None:
        """Credit `workload` to the level with a similar latency, or else add a level unless it is too high."""
        if (
            workload.owner
            and len(self._levels) >= MAX_LEVELS
            and workload.operation + workload.owner not in self._levels
        ):
            return
        levels = self._levels.setdefault(workload.operation + workload.owner, [])
        similar = [
            each
            for each in levels
            if each.source == source and each.is_low_load is is_low_load and each.fit(workload) is Fit.LIKE
        ]
        latency_ms = workload.latency_ms
        near = (
            each for each in similar if are_similar(latency_ms, each.workload.latency_ms, policy.SAME_LEVEL_MULTIPLE)
        )
        level = next(near, None)
        if level and not level.is_settled:
            level.refine(workload)
        elif level is None:
            highest = max((each for each in similar if each.is_settled), key=_latency_of, default=None)
            if highest and latency_ms > highest.workload.latency_ms:
                level = highest
            else:
                if len(levels) >= MAX_LEVELS:
                    levels.remove(min(levels, key=lambda each: (each.source != source, each.seconds)))
                level = _new_level(workload, source, is_low_load, pool.depth, wall_s)
                level.entries = 0
                levels.append(level)
        self.is_changed = self.is_changed or not level.is_settled
        level.seconds += pool.seconds
        level.entries += 1


def _latency_of(level: Level) -> float:
    return level.workload.latency_ms


def _distance(level: Level, workload: Workload) -> tuple[bool, bool, float, float]:
    """Return a sort key, nearest workload first. The average since boot comes last, as it mixes all request sizes."""
    size_distance = abs(math.log(size_ratio(workload.size_bytes, level.workload.size_bytes)))
    return (
        level.source == "since-boot",
        level.workload.flushing != workload.flushing,
        round(size_distance),
        -level.seconds,
    )


def _matching(levels: list[Level], workload: Workload, device_class: DeviceClass) -> Level:
    """Return the level that matches the current latency, or else the highest of `levels` that counts as normal."""
    if len(levels) == 1:
        return levels[0]
    common_s = policy.RARE_SHARE * sum(level.seconds for level in levels)
    normal = (
        level
        for level in levels
        if level.is_settled and (level.seconds >= common_s or level.workload.latency_ms <= device_class.healthy_ms)
    )
    highest = max([max(levels, key=lambda level: level.seconds), *normal], key=_latency_of)
    lowest_ms = workload.latency_ms / policy.SAME_LEVEL_MULTIPLE
    reached = (level for level in levels if lowest_ms <= level.workload.latency_ms <= highest.workload.latency_ms)
    return min(reached, key=lambda level: abs(level.workload.latency_ms - workload.latency_ms), default=highest)
