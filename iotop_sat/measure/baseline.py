"""Which baseline a device's requests are compared with, and how requests are pooled into one."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable

from iotop_sat.data.baselines import Baseline, BaselineSource, Direction
from iotop_sat.data.frames import Activity
from iotop_sat.measure.work import LOW_BUSY_DEPTH, are_flushing, busy_depth, work_of

# Below this size the transfer is a negligible part of the wait, so all small requests are alike.
SMALL_BYTES = 8192
LIKE_SIZE = 2.1  # sizes within this factor are compared directly: a doubling, and a little for rounding

_TRUST: dict[BaselineSource, int] = {"since-boot": 0, "learned": 1, "captured": 2, "probed": 2}


class Fit(enum.Enum):
    """How the present requests compare with those that a baseline was taken from."""

    LIKE = "like"
    HEAVIER = "heavier"  # larger, or with flushes: they may fairly take longer
    LIGHTER = "lighter"  # the baseline is an upper bound, so the multiple is a lower one


def size_ratio(size_bytes: float | None, other_bytes: float | None) -> float:
    """Sizes that are unknown count as alike, and so do small ones."""
    if size_bytes is None or other_bytes is None:
        return 1.0
    return max(size_bytes, SMALL_BYTES) / max(other_bytes, SMALL_BYTES)


def are_like_sizes(size_bytes: float | None, other_bytes: float | None) -> bool:
    return 1 / LIKE_SIZE <= size_ratio(size_bytes, other_bytes) <= LIKE_SIZE


def fit_of(size_bytes: float | None, flushing: bool, baseline: Baseline) -> Fit:
    ratio = size_ratio(size_bytes, baseline.size_bytes)
    if ratio > LIKE_SIZE or (flushing and not baseline.flushing):
        return Fit.HEAVIER
    if ratio < 1 / LIKE_SIZE or (baseline.flushing and not flushing):
        return Fit.LIGHTER
    return Fit.LIKE


def with_baseline(kept: Iterable[Baseline], new: Baseline) -> tuple[Baseline, ...]:
    """Add a baseline in place of like ones that are trusted no more. The most trusted come first."""
    others = [
        old
        for old in kept
        if old.direction != new.direction
        or _TRUST[old.source] > _TRUST[new.source]
        or (old.source != "since-boot" and fit_of(new.size_bytes, new.flushing, old) is not Fit.LIKE)
    ]
    return tuple(sorted([*others, new], key=lambda baseline: -_TRUST[baseline.source]))


def best_baseline(baselines: tuple[Baseline, ...], size_bytes: float | None, flushing: bool) -> tuple[Baseline, Fit]:
    """The most trusted baseline of like requests, or failing that the nearest."""
    for baseline in baselines:
        if fit_of(size_bytes, flushing, baseline) is Fit.LIKE:
            return baseline, Fit.LIKE

    def distance(baseline: Baseline) -> tuple[bool, float]:
        return baseline.flushing != flushing, abs(math.log(size_ratio(size_bytes, baseline.size_bytes)))

    nearest = min(baselines, key=distance)
    return nearest, fit_of(size_bytes, flushing, nearest)


# The kernel books whole milliseconds, so 20 of them keep the rounding error within 5%.
MIN_REQUESTS = 50
MIN_WAITED_MS = 20


class Pool:
    """Requests added up until their mean is precise enough to be a baseline."""

    __slots__ = ("direction", "flushes", "requests", "seconds", "sized_bytes", "waited_ms", "weighted_ms")

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.requests = self.waited_ms = self.flushes = self.seconds = self.weighted_ms = 0.0
        self.sized_bytes: float | None = 0.0

    def add(self, activity: Activity, elapsed_s: float) -> None:
        work = work_of(activity, self.direction)
        self.seconds += elapsed_s
        self.weighted_ms += activity.waited_ms or 0
        if work.waited_ms is None or not work.requests:
            return
        self.requests += work.requests
        self.waited_ms += work.waited_ms
        self.flushes += activity.flushes or activity.flushes_below
        if work.moved_bytes is None or self.sized_bytes is None:
            self.sized_bytes = None
        else:
            self.sized_bytes += work.moved_bytes

    @property
    def is_enough(self) -> bool:
        return self.requests >= MIN_REQUESTS and self.waited_ms >= MIN_WAITED_MS

    @property
    def size_bytes(self) -> float | None:
        return None if self.sized_bytes is None else self.sized_bytes / self.requests

    @property
    def is_flushing(self) -> bool:
        return self.direction == "write" and are_flushing(self.requests, self.flushes)

    def baseline(self, source: BaselineSource, taken_s: float | None) -> Baseline:
        return Baseline(
            direction=self.direction,
            await_ms=self.waited_ms / self.requests,
            size_bytes=self.size_bytes,
            source=source,
            requests=round(self.requests),
            queue=self.weighted_ms / (1000 * self.seconds) if self.seconds else None,
            flushing=self.is_flushing,
            taken_s=taken_s,
        )


# An average since boot mixes all kinds of moments, so it needs more requests, and may have seen more load.
SINCE_BOOT_REQUESTS = 2 * MIN_REQUESTS
SINCE_BOOT_BUSY_DEPTH = 2 * LOW_BUSY_DEPTH
SINCE_BOOT_RANGE_MS = (0.005, 50)  # from faster than any flash to slower than any healthy disk


def since_boot_baseline(totals: Activity, direction: Direction) -> Baseline | None:
    """The average since boot, unless it is too thin, mostly loaded, or spoilt by a wrapped counter."""
    pool = Pool(direction)
    pool.add(totals, 0)
    if not pool.is_enough or pool.requests < SINCE_BOOT_REQUESTS or busy_depth(totals) > SINCE_BOOT_BUSY_DEPTH:
        return None
    baseline = pool.baseline("since-boot", None)
    least_ms, most_ms = SINCE_BOOT_RANGE_MS
    if _may_have_wrapped(pool.requests, totals) or not least_ms <= baseline.await_ms <= most_ms:
        return None
    return baseline._replace(queue=busy_depth(totals))


WRAPS_UNSEEN_REQUESTS = 2e8  # at 20 ms each, these fill the 32-bit millisecond counter
WRAPS_SEEN_REQUESTS = 1e6
LEAST_BUSY_DEPTH = 0.1  # requests cannot have waited for much less time than the device was busy with them


def _may_have_wrapped(requests: float, totals: Activity) -> bool:
    if requests > WRAPS_UNSEEN_REQUESTS:
        return True
    return requests > WRAPS_SEEN_REQUESTS and busy_depth(totals) < LEAST_BUSY_DEPTH
