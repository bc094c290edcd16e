"""Confidence intervals for a benchmark's rate and p99, which tell a real difference from the noise of one run."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence

from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.data.bench_results import Bounds

# All the bounds are one-sided, at 95% confidence.
_Z = 1.645
_STUDENT_T = {4: 2.353, 5: 2.132, 6: 2.015, 7: 1.943, 8: 1.895, 9: 1.860, 10: 1.833}  # by the number of parts
_TAIL_SHARE = 0.01
MIN_CALLS_FOR_P99 = math.ceil(
    math.log(0.05) / math.log(1 - _TAIL_SHARE)
)  # with fewer, even the slowest may be below it


def relative_error(series: Sequence[float]) -> float | None:
    """Return how far the true mean may be from that of a time series, as a share of it. None if it is too short.

    Neighbouring values are not independent, as a disk is slow in spells. So compare the means of up to 10 parts.

    >>> relative_error([5, 5, 5]), relative_error([5] * 40), round(relative_error([2] * 20 + [8] * 20), 2)
    (None, 0.0, 0.37)
    """
    count = min(len(series), max(_STUDENT_T))
    if count not in _STUDENT_T or not any(series):
        return None
    edges = [len(series) * part // count for part in range(count + 1)]
    means = [statistics.fmean(series[start:end]) for start, end in zip(edges, edges[1:])]
    return _STUDENT_T[count] * statistics.stdev(means) / math.sqrt(count) / statistics.fmean(means)


def rate_bounds(rate_per_s: float, rates_over_time: Sequence[float]) -> Bounds | None:
    error = relative_error(rates_over_time)
    return None if error is None else Bounds(rate_per_s * max(0.0, 1 - error), rate_per_s * (1 + error))


def serial_rate_bounds(latencies_ns: Sequence[int]) -> Bounds | None:
    """Return the bounds of the rate of calls that were made one after another. Give them in that order."""
    error = relative_error(latencies_ns)
    if error is None:
        return None
    rate_per_s = 1e9 / statistics.fmean(latencies_ns)
    return Bounds(rate_per_s / (1 + error), rate_per_s / (1 - error) if error < 1 else None)


def p99_ranks(calls: int) -> tuple[int, int | None]:
    """Return the ranks, counted from the fastest call, between which the true p99 lies. None if it may be beyond all.

    >>> p99_ranks(20), p99_ranks(299), p99_ranks(10_000)
    ((18, None), (292, 299), (9883, 9917))
    """
    rank, spread = (1 - _TAIL_SHARE) * calls, _Z * math.sqrt(calls * _TAIL_SHARE * (1 - _TAIL_SHARE))
    highest = min(calls, math.ceil(rank + spread)) if calls >= MIN_CALLS_FOR_P99 else None
    return max(1, math.floor(rank - spread - 0.5)), highest


def p99_bounds(bins: Iterable[tuple[float, float, int]]) -> Bounds | None:
    """Return the bounds of p99 in ms, from bins of (lowest ms, highest ms, calls), or None if they are empty."""
    ordered = sorted(bins)

    def bin_at(rank: int) -> tuple[float, float, int]:
        for each in ordered:
            if (rank := rank - each[2]) <= 0:
                break
        return each

    if not (calls := sum(count for *_, count in ordered)):
        return None
    lowest, highest = p99_ranks(calls)
    return Bounds(bin_at(lowest)[0], bin_at(highest)[1] if highest else None)


def histogram_p99_bounds(histogram: Histogram) -> Bounds | None:
    """Return wider bounds from a histogram, for results that were stored without their own."""
    return p99_bounds((lower_edge_ms(each), lower_edge_ms(each + 1), calls) for each, calls in histogram.buckets)
