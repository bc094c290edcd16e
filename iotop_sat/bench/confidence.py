"""Confidence intervals for a benchmark's rate and p99, which tell a real difference from the noise of one run."""

from __future__ import annotations

import bisect
import itertools
import math
import statistics
from collections.abc import Iterable, Sequence

from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.data.bench_results import Bounds

# All the bounds are one-sided, at 95% confidence.
_Z = 1.645
_STUDENT_T = {4: 2.353, 5: 2.132, 6: 2.015, 7: 1.943, 8: 1.895, 9: 1.860, 10: 1.833}  # by the number of parts
MAX_PARTS = max(_STUDENT_T)
_TAIL_SHARE = 0.01
# With fewer calls, there is over a 5% chance that even the slowest is faster than the true p99.
MIN_CALLS_FOR_P99 = math.ceil(math.log(0.05) / math.log(1 - _TAIL_SHARE))


def _part_means(series: Sequence[float]) -> list[float]:
    count = min(len(series), MAX_PARTS)
    return [
        statistics.fmean(series[len(series) * at // count : len(series) * (at + 1) // count]) for at in range(count)
    ]


def rate_bounds(rate_per_s: float, rates_over_time: Sequence[float]) -> Bounds | None:
    """Return the bounds of a run's mean rate, or None if it has too few intervals.

    Neighbouring intervals are not independent, as a disk is slow in spells. So compare the means of up to 10 parts.

    >>> rate_bounds(5, [5, 5, 5]), rate_bounds(5, [5] * 40), round(rate_bounds(5, [2] * 20 + [8] * 20).low, 1)
    (None, Bounds(low=5.0, high=5.0), 3.2)
    """
    means = _part_means(rates_over_time)
    if len(means) not in _STUDENT_T:
        return None
    error = _STUDENT_T[len(means)] * statistics.stdev(means) / math.sqrt(len(means))
    return Bounds(max(0.0, rate_per_s - error), rate_per_s + error)


def slowest_rate(rates_over_time: Sequence[float]) -> float | None:
    """Return the rate in the slowest part of a run."""
    return min(_part_means(rates_over_time), default=None)


def serial_rates(latencies_ns: Sequence[int]) -> list[float]:
    """Return the rate in each tenth of the time that consecutive calls took. A call that spans a boundary is divided.

    >>> serial_rates([10**8] * 5 + [5 * 10**8])
    [10.0, 10.0, 10.0, 10.0, 10.0, 2.0, 2.0, 2.0, 2.0, 2.0]
    """
    ends_ns = list(itertools.accumulate(latencies_ns))
    part_ns = ends_ns[-1] / MAX_PARTS

    def calls_by(time_ns: float) -> float:
        at = min(bisect.bisect_left(ends_ns, time_ns), len(ends_ns) - 1)
        return at + 1 - (ends_ns[at] - time_ns) / max(1, latencies_ns[at])

    totals = [calls_by(part * part_ns) for part in range(MAX_PARTS + 1)]
    return [round((later - earlier) * 1e9 / part_ns, 6) for earlier, later in zip(totals, totals[1:])]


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
