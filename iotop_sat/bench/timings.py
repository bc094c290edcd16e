"""Statistics for the latencies that a benchmark measures itself, as opposed to those from kernel counters."""

from __future__ import annotations

import math

from iotop_sat.base.histogram import Histogram
from iotop_sat.bench.confidence import p99_ranks, rate_bounds, serial_rates, slowest_rate
from iotop_sat.data.bench_results import Bounds, ProbeResult


def percentile_ms(sorted_ns: list[int], percent: int) -> float:
    """Return a percentile by the nearest-rank method, so that the result is a latency that was really measured.

    >>> [percentile_ms([1_000_000, 2_000_000, 9_000_000], percent) for percent in (33, 50, 100)]
    [1.0, 2.0, 9.0]
    """
    rank = math.ceil(len(sorted_ns) * percent / 100)
    return sorted_ns[rank - 1] / 1e6


def probe_result(
    mode: str,
    latencies_ns: list[int],
    *,
    calls: int,
    mean_ms: float,
    histogram: Histogram,
    flushes: int | None,
    direct: bool,
) -> ProbeResult:
    """Build a ProbeResult from latencies in the order of the calls. They may be only a subset of the `calls`."""
    sorted_ns, rates = sorted(latencies_ns), serial_rates(latencies_ns)
    lowest, highest = p99_ranks(len(sorted_ns))
    return ProbeResult(
        mode=mode,
        calls=calls,
        rate_per_s=1000 / mean_ms,
        mean_ms=mean_ms,
        p50_ms=percentile_ms(sorted_ns, 50),
        p95_ms=percentile_ms(sorted_ns, 95),
        p99_ms=percentile_ms(sorted_ns, 99),
        max_ms=percentile_ms(sorted_ns, 100),
        histogram=histogram,
        flushes=flushes,
        direct=direct,
        rate_bounds=rate_bounds(1000 / mean_ms, rates),
        slowest_rate_per_s=slowest_rate(rates),
        p99_bounds=Bounds(sorted_ns[lowest - 1] / 1e6, sorted_ns[highest - 1] / 1e6 if highest else None),
    )
