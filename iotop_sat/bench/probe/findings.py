"""What an fsync probe's figures mean for a database, and when they should be doubted."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, Union

from iotop_sat.data.bench_results import ProbeResult, ProbeUpdate

Hardware = Literal["disk-5400", "disk-7200", "consumer-ssd", "intel-ssd", "enterprise-nvme", "battery-raid"]


class PublishedClass(NamedTuple):
    """The range of mean fsync times that was measured on one kind of hardware."""

    hardware: Hardware
    low_ms: float
    high_ms: float


class MissingFlushes(NamedTuple):
    """Most calls sent no cache flush to the disk."""

    flushes: int
    calls: int
    write_through: bool  # the disk claims no volatile cache, so the kernel has nothing to flush


class TooFast(NamedTuple):
    """The calls returned sooner than the medium itself can store a write."""

    rotational: bool


Caution = Union[MissingFlushes, TooFast]


class EtcdTest(NamedTuple):
    result: ProbeResult  # of fdatasync, or of the first durable mode if that was not run
    met: bool


class ProbeFindings(NamedTuple):
    result: ProbeResult  # of the first durable mode, which all but the etcd test are drawn from
    nearest_class: PublishedClass
    connections_needed: int
    etcd: EtcdTest
    cautions: tuple[Caution, ...]


def is_durable(result: ProbeResult) -> bool:
    """O_DIRECT bypasses the page cache, but not the disk's."""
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
_LEAST_MS = 1e-6  # stands in for a mean of zero, which has no ratio to anything


def nearest_class(mean_ms: float) -> PublishedClass:
    """By ratio and not by difference, as the classes span three orders of magnitude."""

    def times_outside(published: PublishedClass) -> float:
        return max(published.low_ms / max(mean_ms, _LEAST_MS), mean_ms / published.high_ms)

    return min(PUBLISHED_CLASSES, key=times_outside)


TARGET_COMMITS_PER_S = 1000  # a round figure to size for, when the user names none


def connections_needed(mean_ms: float, target_per_s: int) -> int:
    """Each connection waits for one commit before it starts the next."""
    return math.ceil(target_per_s * mean_ms / 1000)


ETCD_P99_MS = 10  # etcd's own advice for the fdatasync of its log


def _etcd_test(result: ProbeResult) -> EtcdTest:
    return EtcdTest(result, met=result.p99_ms < ETCD_P99_MS)


# A durable call on a disk with a volatile cache needs a flush; the slack allows for calls that share one.
MIN_FLUSHES_PER_CALL = 0.5


def _missing_flushes(result: ProbeResult, probe: ProbeUpdate) -> MissingFlushes | None:
    if result.flushes is None or result.flushes >= MIN_FLUSHES_PER_CALL * result.calls:
        return None
    return MissingFlushes(result.flushes, result.calls, write_through=probe.write_cache == "write through")


FASTEST_PLATTER_MS = 2.0  # half a turn at 15,000 rpm
FASTEST_UNPROTECTED_FLASH_MS = 1.0  # about what programming the flash itself takes


def _too_fast(result: ProbeResult, probe: ProbeUpdate) -> TooFast | None:
    fastest_ms = FASTEST_PLATTER_MS if probe.rotational else FASTEST_UNPROTECTED_FLASH_MS
    return TooFast(rotational=bool(probe.rotational)) if result.p50_ms < fastest_ms else None


def findings_of(probe: ProbeUpdate, target_per_s: int = TARGET_COMMITS_PER_S) -> ProbeFindings | None:
    """None unless a durable mode was run."""
    durable = {result.mode: result for result in probe.results if is_durable(result)}
    if not durable:
        return None
    result = next(iter(durable.values()))
    cautions = (_missing_flushes(result, probe), _too_fast(result, probe))
    return ProbeFindings(
        result=result,
        nearest_class=nearest_class(result.mean_ms),
        connections_needed=connections_needed(result.mean_ms, target_per_s),
        etcd=_etcd_test(durable.get("fdatasync", result)),
        cautions=tuple(caution for caution in cautions if caution is not None),
    )


def comparable_results(probe: ProbeUpdate, quiet: ProbeUpdate | None) -> list[ProbeResult]:
    """What an earlier probe, on the quiet disk, got in the mode that this one ran last."""
    if quiet is None or quiet == probe or not probe.results:
        return []
    return [result for result in quiet.results if result.mode == probe.results[-1].mode]
