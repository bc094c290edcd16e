"""Summing up latencies that a load timed itself."""

from __future__ import annotations

import math

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.bench_results import ProbeResult


def percentile_ms(ordered_ns: list[int], percent: int) -> float:
    """By nearest rank, so that it is a latency that really happened.

    >>> [percentile_ms([1_000_000, 2_000_000, 9_000_000], percent) for percent in (33, 50, 100)]
    [1.0, 2.0, 9.0]
    """
    rank = math.ceil(len(ordered_ns) * percent / 100)
    return ordered_ns[rank - 1] / 1e6


def probe_result(
    mode: str,
    ordered_ns: list[int],
    *,
    calls: int,
    mean_ms: float,
    histogram: Histogram,
    flushes: int | None,
    direct: bool,
) -> ProbeResult:
    """The latencies may be a sample of the calls."""
    return ProbeResult(
        mode=mode,
        calls=calls,
        rate_per_s=1000 / mean_ms,
        mean_ms=mean_ms,
        p50_ms=percentile_ms(ordered_ns, 50),
        p95_ms=percentile_ms(ordered_ns, 95),
        p99_ms=percentile_ms(ordered_ns, 99),
        max_ms=percentile_ms(ordered_ns, 100),
        histogram=histogram,
        flushes=flushes,
        direct=direct,
    )
