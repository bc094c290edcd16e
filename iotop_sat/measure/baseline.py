"""Which baseline a device's requests are compared with, and how new ones are learned."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable

from iotop_sat.data.baselines import Baseline, BaselineSource, Direction
from iotop_sat.data.frames import Activity

# Below this size the transfer is a negligible part of the wait, so all small requests are alike.
SMALL_BYTES = 8192
LIKE_SIZE = 2.1  # sizes within this factor are compared directly
FLUSHING_SHARE = 0.1  # flushes per write, from which their waits dominate w_await

# Low load is one request at a time, both on average and while the device is busy.
LOW_QUEUE = 1.2
LOW_BUSY_DEPTH = 2.0

# The kernel books whole milliseconds, so 20 of them keep the rounding error within 5%.
MIN_REQUESTS = 50
MIN_WAITED_MS = 20

_TRUST: dict[BaselineSource, int] = {"since-boot": 0, "learned": 1, "captured": 2, "probed": 2}


class Fit(enum.Enum):
    """How the present requests compare with those that a baseline was taken from."""

    LIKE = "like"
    HEAVIER = "heavier"  # larger, or with flushes: they may fairly take longer
    LIGHTER = "lighter"  # the baseline is an upper bound, so the multiple is a lower one


def size_ratio(size_bytes: float | None, baseline: Baseline) -> float:
    reference = baseline.size_bytes
    if size_bytes is None or reference is None:
        return 1.0
    return (size_bytes if size_bytes > SMALL_BYTES else SMALL_BYTES) / (
        reference if reference > SMALL_BYTES else SMALL_BYTES
    )


def like_sizes(baseline: Baseline) -> tuple[float, float]:
    """The smallest and largest requests that are like a baseline's."""
    if baseline.size_bytes is None:
        return 0.0, math.inf
    size_bytes = max(baseline.size_bytes, SMALL_BYTES)
    return size_bytes / LIKE_SIZE if size_bytes / LIKE_SIZE > SMALL_BYTES else 0.0, size_bytes * LIKE_SIZE


def fit_of(size_bytes: float | None, flushing: bool, baseline: Baseline) -> Fit:
    ratio = size_ratio(size_bytes, baseline)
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
    nearest = min(
        baselines, key=lambda baseline: (baseline.flushing != flushing, abs(math.log(size_ratio(size_bytes, baseline))))
    )
    return nearest, fit_of(size_bytes, flushing, nearest)


Work = tuple[float, "float | None", "float | None"]  # requests, bytes, ms waited


def work_of(activity: Activity, direction: Direction) -> Work:
    if direction == "read":
        return activity.reads or 0, activity.read_bytes, activity.read_ms
    if direction == "write":
        return activity.writes or 0, activity.write_bytes, activity.write_ms
    return activity.requests, activity.total_bytes, activity.waited_ms


def directions_of(activity: Activity) -> tuple[Direction, ...]:
    combined_only = activity.read_ms is None and activity.waited_ms is not None
    return ("mixed",) if combined_only else ("read", "write")


def is_flushing(activity: Activity, direction: Direction) -> bool:
    return direction == "write" and (activity.flushes or activity.flushes_below) > FLUSHING_SHARE * (
        activity.writes or 0
    )


def waiting_depth(activity: Activity, elapsed_s: float) -> float:
    """The mean queue without flush time, which avgqu-sz counts twice."""
    return (activity.waited_ms or 0) / (1000 * elapsed_s)


def busy_depth(activity: Activity) -> float:
    """The mean queue while the device was busy, which a short burst cannot hide from."""
    return (activity.waited_ms or 0) / activity.busy_ms if activity.busy_ms else 1.0


class Pool:
    """Requests added up until their mean is precise enough to be a baseline."""

    __slots__ = ("direction", "flushes", "requests", "seconds", "sized_bytes", "waited_ms", "weighted_ms")

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.requests = self.waited_ms = self.flushes = self.seconds = self.weighted_ms = 0.0
        self.sized_bytes: float | None = 0.0

    def add(self, activity: Activity, elapsed_s: float) -> None:
        requests, moved_bytes, waited_ms = work_of(activity, self.direction)
        self.seconds += elapsed_s
        self.weighted_ms += activity.waited_ms or 0
        if waited_ms is None or not requests:
            return
        self.requests += requests
        self.waited_ms += waited_ms
        self.flushes += activity.flushes or activity.flushes_below
        known = moved_bytes is not None and self.sized_bytes is not None
        self.sized_bytes = (self.sized_bytes or 0) + (moved_bytes or 0) if known else None

    @property
    def is_enough(self) -> bool:
        return self.requests >= MIN_REQUESTS and self.waited_ms >= MIN_WAITED_MS

    def baseline(self, source: BaselineSource, taken_s: float | None) -> Baseline:
        return Baseline(
            self.direction,
            self.waited_ms / self.requests,
            None if self.sized_bytes is None else self.sized_bytes / self.requests,
            source,
            round(self.requests),
            self.weighted_ms / (1000 * self.seconds) if self.seconds else None,
            self.direction == "write" and self.flushes > FLUSHING_SHARE * self.requests,
            taken_s,
        )


def since_boot_baseline(totals: Activity, direction: Direction) -> Baseline | None:
    """The average since boot, unless it is too thin, mostly loaded, or spoilt by a wrapped counter."""
    pool = Pool(direction)
    pool.add(totals, 0)
    if not pool.is_enough or pool.requests < 2 * MIN_REQUESTS or busy_depth(totals) > 2 * LOW_BUSY_DEPTH:
        return None
    baseline = pool.baseline("since-boot", None)
    # Requests cannot have waited for much less time than the device was busy with them,
    # and 200 million of them can wrap the millisecond counter unseen.
    may_have_wrapped = pool.requests > 2e8 or (pool.requests > 1e6 and busy_depth(totals) < 0.1)
    if may_have_wrapped or not 0.005 <= baseline.await_ms <= 50:
        return None
    return baseline._replace(queue=busy_depth(totals))
