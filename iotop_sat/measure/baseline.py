"""Builds baselines from observed requests, and checks whether a workload is similar to a baseline's workload."""

from __future__ import annotations

import enum
from collections.abc import Iterable

from iotop_sat import policy
from iotop_sat.data.baselines import Baseline, BaselineSource, Direction
from iotop_sat.measure.workload import Operation, Workload


class Fit(enum.Enum):
    """How the current requests compare with the requests that a baseline was measured on."""

    LIKE = "like"
    HEAVIER = "heavier"  # the current requests are larger or include flushes, so a healthy device may take longer
    LIGHTER = "lighter"  # the current requests are smaller or lack flushes, so the baseline is an upper bound


def size_ratio(size_bytes: float | None, other_bytes: float | None) -> float:
    """Return the first request size divided by the second, or 1 if either is unknown.

    A size below `policy.SMALL_BYTES` counts as that limit, so all small requests are equal.
    """
    if size_bytes is None or other_bytes is None or size_bytes <= policy.SMALL_BYTES >= other_bytes:
        return 1.0
    return max(size_bytes, policy.SMALL_BYTES) / max(other_bytes, policy.SMALL_BYTES)


def are_similar(one: float, other: float, multiple: float = policy.SIMILAR_MULTIPLE) -> bool:
    return one <= multiple * other and other <= multiple * one


def are_similar_sizes(size_bytes: float | None, other_bytes: float | None) -> bool:
    return are_similar(size_ratio(size_bytes, other_bytes), 1)


def fit_of(size_bytes: float | None, flushing: bool, known_bytes: float | None, known_flushing: bool) -> Fit:
    """Compare a workload's request size and use of flushes with those of a known workload, such as a baseline's."""
    ratio = size_ratio(size_bytes, known_bytes)
    if ratio > policy.SIMILAR_MULTIPLE or flushing > known_flushing:
        return Fit.HEAVIER
    return Fit.LIGHTER if ratio * policy.SIMILAR_MULTIPLE < 1 or flushing < known_flushing else Fit.LIKE


def with_baseline(baselines: Iterable[Baseline], new: Baseline) -> tuple[Baseline, ...]:
    """Return the baselines with `new` added, replacing any for the same direction and a similar workload."""
    others = (
        old
        for old in baselines
        if old.direction != new.direction
        or fit_of(new.size_bytes, new.flushing, old.size_bytes, old.flushing) is not Fit.LIKE
    )
    return (*others, new)


class RequestPool:
    """Accumulates the requests of one operation until their mean latency is precise enough to use as a baseline."""

    __slots__ = ("depth_s", "flushes", "moved_bytes", "read_bytes", "requests", "seconds", "total_ms")

    def __init__(self) -> None:
        self.requests = self.total_ms = self.flushes = self.seconds = self.depth_s = 0.0
        self.moved_bytes: float | None = 0.0
        self.read_bytes: float | None = 0.0

    def add(self, workload: Workload, depth: float, elapsed_s: float) -> None:
        """Add one interval's requests. `depth` is the mean queue depth of the whole device."""
        _, requests, _, latency_ms, _, size_bytes, flush_share, _, read_share, _ = workload
        self.seconds += elapsed_s
        self.depth_s += depth * elapsed_s
        self.requests += requests
        self.total_ms += requests * latency_ms
        self.flushes += requests * flush_share
        if size_bytes is None or self.moved_bytes is None:
            self.moved_bytes = self.read_bytes = None
            return
        self.moved_bytes += requests * size_bytes
        is_known = read_share is not None and self.read_bytes is not None
        self.read_bytes = (self.read_bytes or 0) + requests * size_bytes * (read_share or 0) if is_known else None

    @property
    def is_enough(self) -> bool:
        return self.requests >= policy.MIN_REQUESTS and self.total_ms >= policy.MIN_TOTAL_MS

    @property
    def depth(self) -> float:
        return self.depth_s / self.seconds

    def mean(self, operation: Operation, owner: str = "") -> Workload:
        requests, seconds, moved_bytes = self.requests, self.seconds, self.moved_bytes
        return Workload(
            operation,
            requests,
            iops=requests / seconds,
            latency_ms=self.total_ms / requests,
            depth=self.total_ms / (1000 * seconds),
            size_bytes=None if moved_bytes is None else moved_bytes / requests,
            flush_share=self.flushes / requests,
            read_share=self.read_bytes / moved_bytes if moved_bytes and self.read_bytes is not None else None,
            owner=owner,
        )

    def baseline(self, direction: Direction, source: BaselineSource, taken_s: float | None) -> Baseline:
        workload = self.mean(direction)
        return Baseline(
            direction,
            workload.latency_ms,
            workload.size_bytes,
            source,
            round(workload.requests),
            self.depth,
            workload.flushing,
            taken_s,
        )
