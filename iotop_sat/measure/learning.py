"""Learning a baseline from low-load seconds, without ever learning trouble as normal."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Activity
from iotop_sat.measure.baseline import Fit, Pool, are_like_sizes, best_baseline, size_ratio
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.instants import Period
from iotop_sat.measure.work import work_of

SLOWEST_HEALTHY_BYTES_MS = 20_000  # 20 MB/s: any healthy disk transfers faster
FLUSH_ALLOWANCE_MS = 30  # what a cache flush may add to a write on a healthy spinning disk


class Allowance(NamedTuple):
    """The most that heavier requests could take on the same healthy device."""

    transfer_ms: float
    flush_ms: float


def allowance(baseline: Baseline, size_bytes: float | None, flushing: bool) -> Allowance:
    in_proportion_ms = baseline.await_ms * max(1.0, size_ratio(size_bytes, baseline.size_bytes))
    transfer_ms = min(in_proportion_ms, baseline.await_ms + (size_bytes or 0) / SLOWEST_HEALTHY_BYTES_MS)
    return Allowance(transfer_ms, FLUSH_ALLOWANCE_MS if flushing and not baseline.flushing else 0)


def is_believable(baseline: Baseline, device_class: DeviceClass) -> bool:
    """No other wait is learned, even with nothing to compare it with. `iosat baseline capture` accepts any."""
    most_ms = device_class.believable_ms + (baseline.size_bytes or 0) / SLOWEST_HEALTHY_BYTES_MS
    if baseline.flushing or baseline.direction in ("mixed", "flush"):
        most_ms += device_class.flush_ms
    return baseline.await_ms <= most_ms


SUSPECT = 2.5  # a low-load await this far above what is known is a slow disk, not a baseline
WAKING_MS = 0.5  # idle fast devices wake slowly, so this much more is no sign of trouble


def _is_suspect(new: Baseline, old: Baseline, device_class: DeviceClass) -> bool:
    allowed = allowance(old, new.size_bytes, new.flushing)
    # Whoever saved a baseline wants to be warned, so flushes are then no excuse for more than they usually add.
    flush_ms = min(allowed.flush_ms, device_class.flush_ms) if old.is_saved else allowed.flush_ms
    return new.await_ms - flush_ms >= max(SUSPECT * allowed.transfer_ms, allowed.transfer_ms + WAKING_MS)


POOLED_S = 1.9  # two one-second intervals, so that one odd second makes no baseline

# A first estimate is refined for a while, by waits close to it, and after that only ever comes down.
SETTLED_AFTER_S = 20
REFINE_WITHIN = 1.5
LOWER_BELOW = 0.7  # a smaller difference is noise
LOWER_AFTER_POOLS = 15  # half a minute of it
FAR_LOWER_AFTER_POOLS = 3  # a disk that was sick at launch should not stay so by its own account


_Kind = tuple["float | None", bool]


def _kind_of(baseline: Baseline) -> _Kind:
    """It stays the same while a baseline is revised."""
    return baseline.size_bytes, baseline.flushing


class Learner:
    """Pools the low-load intervals of one direction of one device, for its DirectionTracker."""

    __slots__ = ("_direction", "_lower_ms", "_pool", "_pooled_bytes", "_pooled_flushing", "_refined_s")

    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._pool = Pool(direction)
        self._pooled_bytes: float | None = None
        self._pooled_flushing: bool | None = None
        self._refined_s: dict[_Kind, float] = {}  # for each learned baseline
        self._lower_ms: list[float] = []  # an unbroken run of pools well below the baseline

    def is_settled_on(self, baseline: Baseline) -> bool:
        """Whether waits near this baseline have nothing more to teach."""
        if baseline.source == "learned":
            return self._refined_s.get(_kind_of(baseline), 0) >= SETTLED_AFTER_S and not self._lower_ms
        return baseline.source != "since-boot"

    def offer(
        self, activity: Activity, period: Period, known: tuple[Baseline, ...], device_class: DeviceClass
    ) -> Baseline | None:
        """Take a low-load interval, and give a baseline when there is one worth keeping."""
        work = work_of(activity, self._direction)
        if work.flushing != self._pooled_flushing or not are_like_sizes(work.size_bytes, self._pooled_bytes):
            self._pool = Pool(self._direction)
            self._pooled_bytes, self._pooled_flushing = work.size_bytes, work.flushing
        pool = self._pool
        pool.add(activity, period.elapsed_s)
        if pool.seconds < POOLED_S or not pool.is_enough:
            return None
        self._pool = Pool(self._direction)
        new = pool.baseline("learned", period.ended.wall_s)
        return self._accept(new, pool.seconds, known, device_class) if is_believable(new, device_class) else None

    def _accept(
        self, new: Baseline, seconds: float, known: tuple[Baseline, ...], device_class: DeviceClass
    ) -> Baseline | None:
        if known:
            old, fit = best_baseline(known, new.size_bytes, new.flushing)
            if fit is Fit.LIKE and old.source != "since-boot":
                return self._revised(old, new, seconds) if old.source == "learned" else None
            # An average of unlike requests since boot says nothing about these.
            comparable = fit is Fit.LIKE or old.source != "since-boot"
            if comparable and _is_suspect(new, old, device_class):
                return None
            like_mix = new.flushing == old.flushing
            new = new._replace(corroborated=comparable and like_mix and (old.source != "learned" or old.corroborated))
        self._refined_s = {kind: self._refined_s[kind] for kind in map(_kind_of, known) if kind in self._refined_s}
        self._refined_s[_kind_of(new)], self._lower_ms = seconds, []
        return new

    def _revised(self, old: Baseline, new: Baseline, seconds: float) -> Baseline | None:
        ratio = new.await_ms / old.await_ms
        refined_s = self._refined_s.get(_kind_of(old), 0)
        is_settled = refined_s >= SETTLED_AFTER_S
        if not is_settled and 1 / REFINE_WITHIN <= ratio <= REFINE_WITHIN:
            self._refined_s[_kind_of(old)] = refined_s + seconds
            requests = old.requests + new.requests
            waited_ms = old.await_ms * old.requests + new.await_ms * new.requests
            return old._replace(await_ms=waited_ms / requests, requests=requests)
        # A far lower level, seen early, shows that the disk was already slow at launch. Seen later, it
        # is another kind of request, such as reads from a cache, and would make normal work look slow.
        is_far = ratio < 1 / SUSPECT
        if ratio >= LOWER_BELOW or (is_far and is_settled):
            self._lower_ms = []
            return None
        self._lower_ms.append(new.await_ms)
        if len(self._lower_ms) < (FAR_LOWER_AFTER_POOLS if is_far else LOWER_AFTER_POOLS):
            return None
        await_ms, self._lower_ms = sorted(self._lower_ms)[len(self._lower_ms) // 2], []
        return new._replace(await_ms=await_ms, size_bytes=old.size_bytes, corroborated=old.corroborated)
