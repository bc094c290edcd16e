"""Interprets an fsync probe's results: what they mean for a database, and whether the writes were really durable."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, Union

from iotop_sat.bench.confidence import histogram_p99_bounds
from iotop_sat.bench.verdict import Check, Measured, Verdict, check, verdict_on
from iotop_sat.data.bench_results import DEFAULT_PROBE_MODES, Limits, ProbeResult, ProbeUpdate

MODE_TITLES = {"fsync": "fsync", "fdatasync": "fdatasync", "dsync": "O_DSYNC", "sync": "O_SYNC", "direct": "O_DIRECT"}

Hardware = Literal["disk-5400", "disk-7200", "consumer-ssd", "intel-ssd", "enterprise-nvme", "battery-raid"]


class PublishedClass(NamedTuple):
    """The published range of mean fsync latency for one kind of hardware."""

    hardware: Hardware
    low_ms: float
    high_ms: float


class MissingFlushes(NamedTuple):
    """A warning that most calls sent no cache flush to the disk."""

    mode: str
    flushes: int
    calls: int
    write_through: bool  # the disk reports no volatile cache, so the kernel sends it no flushes


class TooFast(NamedTuple):
    """A warning that the calls returned faster than a platter or flash chip can store a write."""

    mode: str
    rotational: bool


Caution = Union[MissingFlushes, TooFast]


def is_durable(result: ProbeResult) -> bool:
    """Return whether the mode makes writes durable. O_DIRECT alone bypasses the page cache but not the disk's cache."""
    return result.mode != "direct"


# From "Fsync Performance on Storage Devices" (Percona, 2018).
PUBLISHED_CLASSES = (
    PublishedClass("disk-5400", 45, 66),
    PublishedClass("disk-7200", 17, 25),
    PublishedClass("consumer-ssd", 3.8, 9.6),
    PublishedClass("intel-ssd", 0.49, 0.49),
    PublishedClass("enterprise-nvme", 0.14, 0.14),
    PublishedClass("battery-raid", 0.04, 0.04),
)
_MIN_MEAN_MS = 1e-6  # replaces a mean of 0, to avoid dividing by zero


def nearest_class(mean_ms: float) -> PublishedClass:
    """Return the hardware class whose published latency is closest to `mean_ms`.

    Closeness is a ratio and not a difference, because the classes span 3 orders of magnitude.
    """

    def distance_multiple(published: PublishedClass) -> float:
        return max(published.low_ms / max(mean_ms, _MIN_MEAN_MS), mean_ms / published.high_ms)

    return min(PUBLISHED_CLASSES, key=distance_multiple)


TARGET_COMMITS_PER_S = 1000  # the commit rate to plan for if the user gives no --rate; just a round number


def connections_needed(mean_ms: float, target_per_s: int) -> int:
    """Return how many database connections the target commit rate needs, if each runs one commit at a time."""
    return math.ceil(target_per_s * mean_ms / 1000)


ETCD_P99_MS = 10  # etcd's recommended limit for fdatasync of its write-ahead log


def _measured(result: ProbeResult) -> Measured:
    return Measured(
        MODE_TITLES.get(result.mode, result.mode),
        calls=result.calls,
        seconds=result.calls * result.mean_ms / 1000,
        rate_per_s=result.rate_per_s,
        rate_bounds=result.rate_bounds,
        p99_ms=result.p99_ms,
        p99_bounds=result.p99_bounds or histogram_p99_bounds(result.histogram),
        mean_ms=result.mean_ms,
        max_ms=result.max_ms,
        slowest_rate_per_s=result.slowest_rate_per_s,
        histogram=result.histogram,
    )


def etcd_check(probe: ProbeUpdate) -> Check | None:
    """Return whether fdatasync meets etcd's limit, or None if it was not run. No other mode can stand in for it."""
    return next(
        (check(_measured(each), "p99", ETCD_P99_MS) for each in probe.results if each.mode == "fdatasync"), None
    )


def verdict_of(probe: ProbeUpdate, limits: Limits) -> Verdict | None:
    """Judge every durable mode. O_DIRECT alone is judged only if it is the only mode."""
    # fsync and fdatasync must flush a volatile cache. The other modes can write through it instead (FUA).
    must_flush = (each for each in probe.results if each.mode in DEFAULT_PROBE_MODES)
    is_unflushed = probe.write_cache == "write back" and any(_missing_flushes(each, probe) for each in must_flush)
    obstacles = ("The calls did not flush the disk's cache, so they may not be commits.",) if is_unflushed else ()
    return verdict_on(map(_measured, list(filter(is_durable, probe.results)) or probe.results), limits, obstacles)


# On a disk with a volatile cache, every durable call needs a cache flush. The limit is below 1 because several calls
# can share one flush.
MIN_FLUSHES_PER_CALL = 0.5


def _missing_flushes(result: ProbeResult, probe: ProbeUpdate) -> MissingFlushes | None:
    if result.flushes is None or result.flushes >= MIN_FLUSHES_PER_CALL * result.calls:
        return None
    return MissingFlushes(result.mode, result.flushes, result.calls, write_through=probe.write_cache == "write through")


FASTEST_PLATTER_MS = 2.0  # half a rotation at 15,000 rpm
FASTEST_UNPROTECTED_FLASH_MS = 1.0  # roughly the time to write to the flash itself, without a cache


def _too_fast(result: ProbeResult, probe: ProbeUpdate) -> TooFast | None:
    fastest_ms = FASTEST_PLATTER_MS if probe.rotational else FASTEST_UNPROTECTED_FLASH_MS
    return TooFast(result.mode, rotational=bool(probe.rotational)) if result.p50_ms < fastest_ms else None


def cautions_of(probe: ProbeUpdate) -> list[Caution]:
    """Return the signs that a mode's writes were not durable. Each kind is given once."""
    durable = list(filter(is_durable, probe.results))
    found = (
        next(filter(None, (find(each, probe) for each in durable)), None) for find in (_missing_flushes, _too_fast)
    )
    return [caution for caution in found if caution is not None]


def comparable_results(probe: ProbeUpdate, healthy_probe: ProbeUpdate | None) -> list[ProbeResult]:
    """Return the results of an earlier probe of the healthy disk, for the mode that `probe` ran last."""
    if healthy_probe is None or healthy_probe == probe or not probe.results:
        return []
    return [result for result in healthy_probe.results if result.mode == probe.results[-1].mode]
