"""Learning a baseline from low-load seconds, without ever learning trouble as normal."""

from __future__ import annotations

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Activity
from iotop_sat.measure.baseline import LIKE_SIZE, SMALL_BYTES, Fit, Pool, best_baseline, size_ratio

MIN_SECONDS = 1.9
SUSPECT = 2.5  # a low-load await this far above what is known is a slow disk, not a baseline
FLUSH_ALLOWANCE_MS = 30  # what a cache flush may add to a write on a healthy spinning disk

# No healthy device takes longer for a lone request, so such a wait is never learned, even with
# nothing to compare it with. `iosat baseline capture` will still accept it.
SLOWEST_HEALTHY_MS = 30
SLOWEST_HEALTHY_BYTES_MS = 20_000

# A first estimate is refined for a while, and after that only ever comes down.
SETTLED_AFTER_S = 20
REFINE_WITHIN = 1.5
LOWER_BELOW = 0.7
LOWER_AFTER_POOLS = 15


def allowance(baseline: Baseline, size_bytes: float | None, flushing: bool) -> tuple[float, float]:
    """The most that heavier requests could take on the same healthy device: to transfer, and to flush."""
    in_proportion_ms = baseline.await_ms * max(1.0, size_ratio(size_bytes, baseline))
    transfer_ms = min(in_proportion_ms, baseline.await_ms + (size_bytes or 0) / SLOWEST_HEALTHY_BYTES_MS)
    return transfer_ms, FLUSH_ALLOWANCE_MS if flushing and not baseline.flushing else 0


class Learner:
    """Watches one direction of one device."""

    __slots__ = ("_direction", "_kind", "_lower", "_pool", "_refined_s")

    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._pool = Pool(direction)
        self._kind = (0.0, False)
        self._refined_s = 0.0
        self._lower: list[float] = []

    def rests_on(self, baseline: Baseline) -> bool:
        """Note an interval near this baseline, and say whether there is nothing more to learn from such."""
        if self._lower:
            self._lower = []
        return self._refined_s >= SETTLED_AFTER_S if baseline.source == "learned" else baseline.source != "since-boot"

    def offer(
        self,
        activity: Activity,
        elapsed_s: float,
        kind: tuple[float | None, bool],
        known: tuple[Baseline, ...],
        wall_s: float | None,
    ) -> Baseline | None:
        """Take a low-load interval of one request size and flush mix; give a baseline worth keeping."""
        size_bytes, flushing = max(kind[0] or 0, SMALL_BYTES), kind[1]
        pooled_bytes, pooled_flushing = self._kind
        if flushing != pooled_flushing or not 1 / LIKE_SIZE <= pooled_bytes / size_bytes <= LIKE_SIZE:
            self._pool, self._kind = Pool(self._direction), (size_bytes, flushing)
        pool = self._pool
        pool.add(activity, elapsed_s)
        if pool.seconds < MIN_SECONDS or not pool.is_enough:
            return None
        self._pool = Pool(self._direction)
        return self._accept(pool.baseline("learned", wall_s), pool.seconds, known)

    def _accept(self, new: Baseline, seconds: float, known: tuple[Baseline, ...]) -> Baseline | None:
        transfer_ms = (new.size_bytes or 0) / SLOWEST_HEALTHY_BYTES_MS
        flush_ms = FLUSH_ALLOWANCE_MS * (new.flushing or new.direction == "mixed")
        if new.await_ms > SLOWEST_HEALTHY_MS + transfer_ms + flush_ms:
            return None
        if known:
            old, fit = best_baseline(known, new.size_bytes, new.flushing)
            if fit is Fit.LIKE and old.source != "since-boot":
                return self._revised(old, new, seconds) if old.source == "learned" else None
            # An average of unlike requests since boot says nothing about these.
            comparable = fit is Fit.LIKE or old.source != "since-boot"
            if comparable and _is_suspect(new, old):
                return None
            like_mix = new.flushing == old.flushing
            new = new._replace(corroborated=comparable and like_mix and (old.source != "learned" or old.corroborated))
        self._refined_s, self._lower = seconds, []
        return new

    def _revised(self, old: Baseline, new: Baseline, seconds: float) -> Baseline | None:
        ratio = new.await_ms / old.await_ms
        if self._refined_s < SETTLED_AFTER_S and 1 / REFINE_WITHIN <= ratio <= REFINE_WITHIN:
            self._refined_s += seconds
            requests = old.requests + new.requests
            waited_ms = old.await_ms * old.requests + new.await_ms * new.requests
            return old._replace(await_ms=waited_ms / requests, requests=requests)
        # A far lower level, seen early, shows that the disk was already slow at launch. Seen later, it
        # is another kind of request, such as reads from a cache, and would make normal work look slow.
        is_far = ratio < 1 / SUSPECT
        is_lower = ratio < LOWER_BELOW and not (is_far and self._refined_s >= SETTLED_AFTER_S)
        self._lower = [*self._lower, new.await_ms] if is_lower else []
        needed = 3 if is_far else LOWER_AFTER_POOLS
        if len(self._lower) < needed:
            return None
        await_ms, self._lower = sorted(self._lower)[needed // 2], []
        return new._replace(await_ms=await_ms, corroborated=old.corroborated)


def _is_suspect(new: Baseline, old: Baseline) -> bool:
    transfer_ms, flush_ms = allowance(old, new.size_bytes, new.flushing)
    # Idle fast devices wake slowly, so a fraction of a millisecond is no sign of trouble.
    return new.await_ms - flush_ms >= max(SUSPECT * transfer_ms, transfer_ms + 0.5)
