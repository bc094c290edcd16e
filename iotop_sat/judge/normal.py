"""Learns what is normal for one device: the latency levels that it has held without an alert.

Live samples, sysstat's archive, the average since boot and saved baselines all go into this one history. A device has a
level for each operation and workload. It may have several for one workload, for example if its latency is lower at
night. No level is added above a settled level, so a slow decline is not learned as normal.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Literal, Union

from iotop_sat import policy
from iotop_sat.data.baselines import Baseline, BaselineSource
from iotop_sat.measure.baseline import Fit, RequestPool, are_similar, fit_of, size_ratio
from iotop_sat.measure.work import Load, Workload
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

    work: Workload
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
            return self.work.requests >= policy.LONG_HISTORY_REQUESTS
        return self.is_saved or self.seconds >= policy.LONG_HISTORY_S

    def fit(self, work: Workload) -> Fit | None:
        """Return how `work` compares with this level's workload, or None if their read/write mixes differ.

        Different mixes cannot be compared, because reads may take 100 times as long as cached writes.
        """
        known = self.work
        if work.read_share is not None and known.read_share is not None:
            for one, other in ((work.read_share, known.read_share), (1 - work.read_share, 1 - known.read_share)):
                if not are_similar(max(one, policy.MIN_MIX_SHARE), max(other, policy.MIN_MIX_SHARE)):
                    return None
        flushing, known_flushing = work.flush_share > policy.FLUSHING_SHARE, known.flush_share > policy.FLUSHING_SHARE
        return fit_of(work.size_bytes, flushing, known.size_bytes, known_flushing)

    def refine(self, work: Workload) -> None:
        known = self.work
        requests = known.requests + work.requests
        latency_ms = (known.latency_ms * known.requests + work.latency_ms * work.requests) / requests
        self.work = known._replace(requests=requests, latency_ms=latency_ms)
        if self.baseline:
            self.baseline = self.baseline._replace(await_ms=latency_ms, requests=round(requests))


def _new_level(work: Workload, source: Source, is_low_load: bool, depth: float, wall_s: float | None) -> Level:
    level, operation = Level(work, source, is_low_load, depth), work.operation
    if is_low_load and source != "sysstat" and operation != "fsync" and operation != "call":
        figures = (work.latency_ms, work.size_bytes, source, round(work.requests), depth, work.flushing, wall_s)
        level.baseline = Baseline(operation, *figures)
    return level


def _saved_level(baseline: Baseline) -> Level:
    flush_share = COMMIT_FLUSH_SHARE if baseline.flushing else 0.0
    work = Workload(baseline.direction, baseline.requests, 0, baseline.await_ms, 0, baseline.size_bytes, flush_share)
    return Level(work, baseline.source, is_low_load=True, depth=1, baseline=baseline)


class NormalLevels:
    """One device's normal latency levels. Its Device adds only intervals that raised no alert."""

    __slots__ = ("_levels", "_pools", "_temporary", "has_archive")

    def __init__(self) -> None:
        self.has_archive = False
        self._levels: dict[str, list[Level]] = {}  # by operation and owner
        self._pools: dict[
            tuple[str, bool, Source], RequestPool
        ] = {}  # intervals with too little data for a level so far
        self._temporary: list[Level] = []

    def levels_for(self, work: Workload) -> list[Level]:
        levels = self._levels.get(work.operation + work.owner, [])
        return (
            [each for each in self._temporary if each.work.operation == work.operation] + levels
            if self._temporary
            else levels
        )

    def closest(self, work: Workload, device_class: DeviceClass, is_low_load: bool) -> tuple[Level, Fit] | None:
        """Return the level to compare `work` with: the most trusted for a similar workload, or else the nearest."""
        levels = self.levels_for(work)
        found = [(each, fit) for each in levels if each.is_low_load is is_low_load and (fit := each.fit(work))]
        if len(found) < 2:
            return found[0] if found else None
        similar = [level for level, fit in found if fit is Fit.LIKE]
        if not similar:
            return min(found, key=lambda each: _distance(each[0], work))
        trust = max(_TRUST[level.source] for level in similar)
        return _matching([each for each in similar if _TRUST[each.source] == trust], work, device_class), Fit.LIKE

    def since_boot_level(self, work: Workload) -> Level | None:
        """Return the average since boot, if it covers many requests similar to `work` at low load."""
        level = next((each for each in self.levels_for(work) if each.source == "since-boot"), None)
        return (
            level if level and level.is_health_evidence and level.is_low_load and level.fit(work) is Fit.LIKE else None
        )

    def usual_size_bytes(self, work: Workload) -> float | None:
        """Return the request size of the real workload, ignoring levels that came from a probe."""
        longest = None
        for level in self.levels_for(work):
            if level.source in ("learned", "captured") and (longest is None or level.seconds > longest.seconds):
                longest = level
        return longest.work.size_bytes if longest else None

    def adopt(self, baseline: Baseline) -> None:
        """Add a saved baseline, replacing any saved baseline for a similar workload."""
        if baseline.await_ms > MIN_LATENCY_MS:
            new, levels = _saved_level(baseline), self._levels.setdefault(baseline.direction, [])
            levels[:] = [*(old for old in levels if not (old.is_saved and old.fit(new.work) is Fit.LIKE)), new]

    def set_temporary_baselines(self, baselines: Iterable[Baseline]) -> None:
        """Use these baselines until the next call. A sweep uses this to compare its steps with its first step."""
        self._temporary = [_saved_level(each) for each in baselines if each.await_ms > MIN_LATENCY_MS]

    def add_since_boot(self, work: Workload, busy_depth: float) -> None:
        is_low_load = busy_depth <= 2 * policy.LOW_LOAD_BUSY_DEPTH  # doubled, because a long average includes bursts
        levels = self._levels.setdefault(work.operation, [])
        if not any(level.source == "since-boot" for level in levels):
            levels.append(_new_level(work, "since-boot", is_low_load, 1, None))

    def learn(
        self, work: Workload, load: Load, elapsed_s: float, wall_s: float | None, source: Source = "learned"
    ) -> None:
        is_low_load = load.is_low
        key = (work.operation + work.owner, is_low_load, source)
        if (pool := self._pools.get(key)) is None:
            if len(self._pools) >= MAX_LEVELS:
                del self._pools[next(iter(self._pools))]
            pool = self._pools[key] = RequestPool()
        pool.add(work, load.depth, elapsed_s)
        # Require at least 2 s, so that one odd interval cannot create a level.
        if pool.seconds >= 2 * policy.JUDGED_S - policy.JITTER_S and pool.is_enough:
            del self._pools[key]
            self._add_entry(pool.mean(work.operation, work.owner), pool, is_low_load, source, wall_s)
            self.has_archive = self.has_archive or source == "sysstat"

    def _add_entry(
        self, work: Workload, pool: RequestPool, is_low_load: bool, source: Source, wall_s: float | None
    ) -> None:
        """Credit `work` to the level with a similar latency, or add a level if none matches and it is not too high."""
        if work.owner and len(self._levels) >= MAX_LEVELS and work.operation + work.owner not in self._levels:
            return
        levels = self._levels.setdefault(work.operation + work.owner, [])
        similar = [
            each
            for each in levels
            if each.source == source and each.is_low_load is is_low_load and each.fit(work) is Fit.LIKE
        ]
        latency_ms = work.latency_ms
        near = (each for each in similar if are_similar(latency_ms, each.work.latency_ms, policy.SAME_LEVEL_MULTIPLE))
        level = next(near, None)
        if level and not level.is_settled:
            level.refine(work)
        elif level is None:
            highest = max((each for each in similar if each.is_settled), key=_latency_of, default=None)
            if highest and latency_ms > highest.work.latency_ms:
                level = highest
            else:
                if len(levels) >= MAX_LEVELS:
                    levels.remove(min(levels, key=lambda each: (each.source != source, each.seconds)))
                level = _new_level(work, source, is_low_load, pool.depth, wall_s)
                level.entries = 0
                levels.append(level)
        level.seconds += pool.seconds
        level.entries += 1


def _latency_of(level: Level) -> float:
    return level.work.latency_ms


def _distance(level: Level, work: Workload) -> tuple[bool, bool, float, float]:
    """Return a sort key, nearest workload first. The average since boot comes last, as it mixes all request sizes."""
    size_distance = abs(math.log(size_ratio(work.size_bytes, level.work.size_bytes)))
    return level.source == "since-boot", level.work.flushing != work.flushing, round(size_distance), -level.seconds


def _matching(levels: list[Level], work: Workload, device_class: DeviceClass) -> Level:
    """Return the level that matches the current latency, or else the highest of `levels` that counts as normal."""
    if len(levels) == 1:
        return levels[0]
    common_s = policy.RARE_SHARE * sum(level.seconds for level in levels)
    normal = (
        level
        for level in levels
        if level.is_settled and (level.seconds >= common_s or level.work.latency_ms <= device_class.healthy_ms)
    )
    highest = max([max(levels, key=lambda level: level.seconds), *normal], key=_latency_of)
    lowest_ms = work.latency_ms / policy.SAME_LEVEL_MULTIPLE
    reached = (level for level in levels if lowest_ms <= level.work.latency_ms <= highest.work.latency_ms)
    return min(reached, key=lambda level: abs(level.work.latency_ms - work.latency_ms), default=highest)
