"""Estimates the p95 latency of single requests from totals. docs/internals/latency-estimate.md has the model."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline
from iotop_sat.data.samples import Spread
from iotop_sat.measure.bursts import RequestGroup, Subsample, added, separate

_Z95 = 1.6449  # standard deviations to the p95 of a normal distribution


class IntervalTotals(NamedTuple):
    """The totals for one direction of a device in one interval."""

    end_s: float
    requests: float
    total_latency_ms: float
    spread: Spread | None


class Tail(NamedTuple):
    """A p95 latency, either measured by tracing or estimated."""

    p95_ms: float
    range_ms: tuple[float, float] | None = None  # the likely range of an estimate; None if measured

    @property
    def measured(self) -> bool:
        return self.range_ms is None


# Step 1: summarise the short windows of an interval as a `Spread`.

SHORT_WINDOW_MS = 50  # short enough for a burst to stand out in it
_GROUPS_PER_OCTAVE = 3  # groups per doubling of latency, so that means within about 25% share a group
_MIN_WINDOW_MS = 8  # a smaller total latency is mostly rounding error, as the kernel counts whole ms


def _group_of(mean_ms: float) -> int:
    return round(_GROUPS_PER_OCTAVE * math.log2(mean_ms))


def _merge_small_windows(windows: Sequence[tuple[int, int]], window_ms: float) -> list[Subsample]:
    """Merge consecutive windows until each has enough total latency not to be mostly rounding error."""
    joined: list[Subsample] = []
    requests = total_latency_ms = count = empty = 0
    for window_requests, window_total_latency_ms in windows:
        requests, total_latency_ms = requests + window_requests, total_latency_ms + window_total_latency_ms
        count, empty = count + 1, empty + (not window_requests)
        if requests and total_latency_ms >= _MIN_WINDOW_MS:
            joined.append(Subsample(requests, total_latency_ms, count * window_ms, empty * window_ms))
            requests = total_latency_ms = count = empty = 0
    if joined and requests:  # add the remainder to the last merged window
        joined.append(
            added([joined.pop(), Subsample(requests, total_latency_ms, count * window_ms, empty * window_ms)])
        )
    return joined


_MIN_WINDOWS = 6  # the variance of fewer windows is too unreliable


def _variation(windows: Sequence[Subsample]) -> float | None:
    """Estimate the coefficient of variation (standard deviation / mean) of a single request's latency.

    The sum of n latencies has n times the variance of one, and rounding the counter at both ends adds 1/6 ms².
    """
    if len(windows) < _MIN_WINDOWS:
        return None
    total = added(windows)
    mean_ms = total.total_latency_ms / total.requests
    scatter = sum(((ms - requests * mean_ms) ** 2 - 1 / 6) / requests for requests, ms, _, _ in windows)
    return round(math.sqrt(max(0.0, scatter) / (len(windows) - 1)) / mean_ms, 2)


def _group_by_mean(
    windows: Sequence[Subsample], parts: Sequence[RequestGroup] = ()
) -> tuple[tuple[int, int, int], ...]:
    """Group the windows by similar mean latency. Return (requests, ms, windows) per group, fastest first."""
    sums: list[tuple[int, float, int]] = [(window.requests, window.total_latency_ms, 1) for window in windows]
    sums += ((part.requests, part.requests * part.mean_ms, part.windows) for part in parts)
    groups: dict[int, tuple[int, float, int]] = {}
    for requests, total_latency_ms, count in sums:
        key = _group_of(total_latency_ms / requests)
        group_requests, group_ms, group_count = groups.get(key, (0, 0, 0))
        groups[key] = (group_requests + requests, group_ms + total_latency_ms, group_count + count)
    return tuple((requests, round(ms), count) for _, (requests, ms, count) in sorted(groups.items()))


_STEADY_SHARE = 0.8  # share of windows that must complete a request; a workload with more gaps is bursty
_MAX_EVEN_MULTIPLE = 2  # slowest window's mean / fastest window's mean; up to 2x is normal scatter, not a burst


class Condensed(NamedTuple):
    spread: Spread | None
    is_even: bool  # all windows had similar latency, so longer windows would lose no information


def condense(windows: Sequence[tuple[int, int]], window_ms: float = SHORT_WINDOW_MS) -> Condensed:
    """Summarise the (requests, total latency in ms) of consecutive short windows, each `window_ms` long."""
    joined = _merge_small_windows(windows, window_ms)
    if not joined:
        return Condensed(None, is_even=True)
    groups = _group_by_mean(joined)
    means_ms = [total_latency_ms / requests for requests, total_latency_ms, _ in groups]
    active, min_active = sum(1 for requests, _ in windows if requests), _STEADY_SHARE * len(windows)
    # `is_even` sets the sub-sampling rate. It is computed before the bursts are modelled, so that the model never
    # causes extra wakeups.
    is_even = active >= min_active and max(means_ms) < _MAX_EVEN_MULTIPLE * min(means_ms)
    ordinary, others, stalled_ms = separate(joined, window_ms)
    spread = Spread(
        groups=_group_by_mean(ordinary, others) if others else groups,
        variation=_variation(ordinary),
        steady=active + round(stalled_ms / window_ms) >= min_active,
    )
    return Condensed(spread, is_even)


# Step 2: estimate a p95 from the spreads.

# Ratios of p95 to mean. For service time, the ratio rises from FAST_RATIO at FAST_MS (flash) to SLOW_RATIO at SLOW_MS
# (hard disks). QUEUE_RATIO applies to time spent queueing.
FAST_MS, FAST_RATIO = 0.5, 1.3
SLOW_MS, SLOW_RATIO = 3.0, 2.3
QUEUE_RATIO = 2.5


def split_ratio(await_ms: float, baseline: Baseline | None) -> float:
    """Return the expected p95 / mean, counting latency up to the baseline as service time and the rest as queueing."""
    service_ms = min(await_ms, baseline.await_ms) if baseline else await_ms
    if baseline and baseline.p95_ratio:
        service_ratio = baseline.p95_ratio
    else:
        slowness = min(1.0, max(0.0, math.log(service_ms / FAST_MS) / math.log(SLOW_MS / FAST_MS)))
        service_ratio = FAST_RATIO + slowness * (SLOW_RATIO - FAST_RATIO)
    return (service_ms * service_ratio + (await_ms - service_ms) * QUEUE_RATIO) / await_ms


_MAX_RATIO = math.exp(_Z95**2 / 2)  # the highest p95 / mean that a log-normal distribution can have


def _sigma_for(ratio: float) -> float:
    """Return the sigma of the log-normal distribution whose p95 is `ratio` times its mean."""
    return _Z95 - math.sqrt(max(0.0, _Z95**2 - 2 * math.log(min(max(ratio, 1.0), _MAX_RATIO))))


BURST_RATIO = 1.9  # p95 / mean in a burst, which drains in order: latencies spread evenly from 0 to twice the mean
MIN_BURST_REQUESTS = 10  # per window; fewer requests are a sparse workload, not a burst


def _max_sigma(spread: Spread | None, per_window: float) -> float:
    """Return the largest sigma for the requests within one window that is consistent with the observed spread."""
    if spread is None:
        return _Z95
    if not spread.steady and per_window >= MIN_BURST_REQUESTS:
        return _sigma_for(BURST_RATIO)
    return _Z95 if spread.variation is None else math.sqrt(math.log1p(spread.variation**2))


class _Group:
    """The totals of all windows with a similar mean latency, across all slices."""

    __slots__ = ("requests", "total_latency_ms", "weighted_sigma", "windows")

    def __init__(self) -> None:
        self.requests = self.total_latency_ms = self.windows = 0.0
        self.weighted_sigma = 0.0  # the sum of each window's `_max_sigma` times its requests


def _pool_slices(slices: Sequence[IntervalTotals]) -> Iterable[_Group]:
    groups: defaultdict[int | None, _Group] = defaultdict(_Group)
    for part in slices:
        as_one_window = ((part.requests, part.total_latency_ms, 1),)
        sums: Sequence[tuple[float, float, float]] = part.spread.groups if part.spread else as_one_window
        for requests, total_latency_ms, windows in sums:
            if not (requests and windows):
                continue
            if total_latency_ms >= _MIN_WINDOW_MS:
                group = groups[_group_of(total_latency_ms / requests)]
                group.windows += windows
            else:  # totals that are mostly rounding error are pooled in one group
                group = groups[None]
            group.requests += requests
            group.total_latency_ms += total_latency_ms
            group.weighted_sigma += requests * _max_sigma(part.spread, requests / windows)
    return groups.values()


class _LogNormal(NamedTuple):
    requests: float
    centre: float  # the mean of log(latency)
    sigma: float


_UNACCOUNTED_MS = 0.5  # used in place of a total of 0: the kernel accounts whole ms, so 0 means anything below 1
_MIN_SIGMA = 1e-3  # added to every sigma to avoid division by zero


def _log_normal(group: _Group, baseline: Baseline | None) -> _LogNormal:
    mean_ms = (group.total_latency_ms or _UNACCOUNTED_MS) / group.requests
    sigma = min(_sigma_for(split_ratio(mean_ms, baseline)), group.weighted_sigma / group.requests)
    # Reduce sigma for windows with few requests. With a single request, the window's mean is its exact latency.
    sigma *= math.sqrt(max(0.0, 1 - group.windows / group.requests))
    return _LogNormal(group.requests, centre=math.log(mean_ms) - sigma**2 / 2, sigma=sigma + _MIN_SIGMA)


_PRECISION = 0.01  # where bisection stops, in log(latency), so 1%. The model's own error is far larger


def _mixture_p95_ms(parts: list[_LogNormal]) -> float:
    """Return the p95 of the mixture, by bisection between the lowest and highest p95 of its components."""
    tail_requests = 0.05 * sum(part.requests for part in parts)
    own_p95s = [part.centre + _Z95 * part.sigma for part in parts]
    low, high = min(own_p95s), max(own_p95s)
    while high - low > _PRECISION:
        middle = (low + high) / 2
        slower = sum(part.requests * math.erfc((middle - part.centre) / (part.sigma * 2**0.5)) for part in parts) / 2
        low, high = (middle, high) if slower > tail_requests else (low, middle)
    return math.exp((low + high) / 2)


MIN_REQUESTS = 10  # a p95 of fewer requests is meaningless
MIN_TOTAL_LATENCY_MS = 4  # a smaller total is mostly rounding error
RANGE_LOW, RANGE_HIGH = 0.6, 1.75  # about the 10th and 90th percentiles of (true p95 / estimated p95)


def estimate(slices: Sequence[IntervalTotals], baseline: Baseline | None) -> Tail | None:
    """Estimate the p95, or return None if there is too little data.

    The model is a mixture of log-normal distributions, one per group of windows, weighted by request count.
    """
    if (
        sum(part.requests for part in slices) < MIN_REQUESTS
        or sum(part.total_latency_ms for part in slices) < MIN_TOTAL_LATENCY_MS
    ):
        return None
    parts = [_log_normal(group, baseline) for group in _pool_slices(slices)]
    if not parts:
        return None
    p95_ms = _mixture_p95_ms(parts)
    return Tail(p95_ms, range_ms=(p95_ms * RANGE_LOW, p95_ms * RANGE_HIGH))
