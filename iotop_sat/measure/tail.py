"""Estimating a per-request p95 from sums. docs/latency.md explains the model and its errors."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline
from iotop_sat.data.samples import Spread
from iotop_sat.measure.bursts import RequestGroup, Subsample, added, separate

_Z95 = 1.6449  # standard deviations to the p95 of a normal distribution


class Slice(NamedTuple):
    """What one direction of a device did in one interval."""

    end_s: float
    requests: float
    total_latency_ms: float
    spread: Spread | None


class Tail(NamedTuple):
    p95_ms: float
    range_ms: tuple[float, float] | None = None  # None when measured

    @property
    def measured(self) -> bool:
        return self.range_ms is None


# From the short windows of an interval to its spread.

SHORT_WINDOW_MS = 50  # short enough for a burst to stand out in it
_GROUPS_PER_OCTAVE = 3  # windows whose means are within about a quarter of each other count as alike
_MIN_WINDOW_MS = 8  # shorter sums are mostly rounding


def _group_of(mean_ms: float) -> int:
    return round(_GROUPS_PER_OCTAVE * math.log2(mean_ms))


def _joined(windows: Sequence[tuple[int, int]], window_ms: float) -> list[Subsample]:
    """Neighbouring windows, added up until each sum is more than rounding."""
    joined: list[Subsample] = []
    requests = total_latency_ms = count = silent = 0
    for window_requests, window_total_latency_ms in windows:
        requests, total_latency_ms = requests + window_requests, total_latency_ms + window_total_latency_ms
        count, silent = count + 1, silent + (not window_requests)
        if requests and total_latency_ms >= _MIN_WINDOW_MS:
            joined.append(Subsample(requests, total_latency_ms, count * window_ms, silent * window_ms))
            requests = total_latency_ms = count = silent = 0
    if joined and requests:  # what is left over goes to the last
        joined.append(
            added([joined.pop(), Subsample(requests, total_latency_ms, count * window_ms, silent * window_ms)])
        )
    return joined


_MIN_WINDOWS = 6  # the scatter of fewer says little


def _variation(windows: Sequence[Subsample]) -> float | None:
    """A sum of n waits varies n times as much as one, and rounding both ends adds 1/6 ms²."""
    if len(windows) < _MIN_WINDOWS:
        return None
    total = added(windows)
    mean_ms = total.total_latency_ms / total.requests
    scatter = sum(((ms - requests * mean_ms) ** 2 - 1 / 6) / requests for requests, ms, _, _ in windows)
    return round(math.sqrt(max(0.0, scatter) / (len(windows) - 1)) / mean_ms, 2)


def _grouped(windows: Sequence[Subsample], parts: Sequence[RequestGroup] = ()) -> tuple[tuple[int, int, int], ...]:
    """The (requests, ms, windows) of those of like mean, from the fastest to the slowest."""
    sums: list[tuple[int, float, int]] = [(window.requests, window.total_latency_ms, 1) for window in windows]
    sums += ((part.requests, part.requests * part.mean_ms, part.windows) for part in parts)
    groups: dict[int, tuple[int, float, int]] = {}
    for requests, total_latency_ms, count in sums:
        key = _group_of(total_latency_ms / requests)
        group_requests, group_ms, group_count = groups.get(key, (0, 0, 0))
        groups[key] = (group_requests + requests, group_ms + total_latency_ms, group_count + count)
    return tuple((requests, round(ms), count) for _, (requests, ms, count) in sorted(groups.items()))


_STEADY_SHARE = 0.8  # of the windows, that must complete a request; a load with more gaps comes in bursts
_EVEN_WITHIN = 2  # slowest window over fastest; this much is ordinary scatter, and no burst


class Condensed(NamedTuple):
    spread: Spread | None
    is_even: bool  # all windows were alike, so that longer ones would lose nothing


def condense(windows: Sequence[tuple[int, int]], window_ms: float = SHORT_WINDOW_MS) -> Condensed:
    """From the (requests, ms) of consecutive short windows, each `window_ms` long."""
    joined = _joined(windows, window_ms)
    if not joined:
        return Condensed(None, is_even=True)
    groups = _grouped(joined)
    means_ms = [total_latency_ms / requests for requests, total_latency_ms, _ in groups]
    active, least_active = sum(1 for requests, _ in windows if requests), _STEADY_SHARE * len(windows)
    # Judged on the windows as they were read, so that the model of a burst never costs a waking.
    is_even = active >= least_active and max(means_ms) < _EVEN_WITHIN * min(means_ms)
    ordinary, others, stalled_ms = separate(joined, window_ms)
    spread = Spread(
        groups=_grouped(ordinary, others) if others else groups,
        variation=_variation(ordinary),
        steady=active + round(stalled_ms / window_ms) >= least_active,
    )
    return Condensed(spread, is_even)


# From the spreads to a p95.

# p95 over mean for the service part of a wait, from flash to spinning disks, and for the queueing part.
FAST_MS, FAST_RATIO = 0.5, 1.3
SLOW_MS, SLOW_RATIO = 3.0, 2.3
QUEUE_RATIO = 2.5


def split_ratio(await_ms: float, baseline: Baseline | None) -> float:
    """p95 over mean, when the wait is split at the baseline into service and queueing."""
    service_ms = min(await_ms, baseline.await_ms) if baseline else await_ms
    if baseline and baseline.p95_ratio:
        service_ratio = baseline.p95_ratio
    else:
        slowness = min(1.0, max(0.0, math.log(service_ms / FAST_MS) / math.log(SLOW_MS / FAST_MS)))
        service_ratio = FAST_RATIO + slowness * (SLOW_RATIO - FAST_RATIO)
    return (service_ms * service_ratio + (await_ms - service_ms) * QUEUE_RATIO) / await_ms


_MAX_RATIO = math.exp(_Z95**2 / 2)  # no log-normal has a p95 further above its mean


def _sigma_for(ratio: float) -> float:
    """The log-normal shape whose p95 is `ratio` times its mean."""
    return _Z95 - math.sqrt(max(0.0, _Z95**2 - 2 * math.log(min(max(ratio, 1.0), _MAX_RATIO))))


BURST_RATIO = 1.9  # a burst drains in order, so its waits are spread evenly from 0 to twice the mean
MIN_BURST_REQUESTS = 10  # in a window; fewer are just a sparse load


def _widest_sigma(spread: Spread | None, per_window: float) -> float:
    """What the windows themselves allow for the spread of the requests within one of them."""
    if spread is None:
        return _Z95
    if not spread.steady and per_window >= MIN_BURST_REQUESTS:
        return _sigma_for(BURST_RATIO)
    return _Z95 if spread.variation is None else math.sqrt(math.log1p(spread.variation**2))


class _Group:
    """Sums over the windows of like mean, in all slices."""

    __slots__ = ("requests", "total_latency_ms", "weighted_sigma", "windows")

    def __init__(self) -> None:
        self.requests = self.total_latency_ms = self.windows = 0.0
        self.weighted_sigma = 0.0  # the widest that each window allows, times its requests


def _groups(slices: Sequence[Slice]) -> Iterable[_Group]:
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
            else:  # sums that are mostly rounding are pooled
                group = groups[None]
            group.requests += requests
            group.total_latency_ms += total_latency_ms
            group.weighted_sigma += requests * _widest_sigma(part.spread, requests / windows)
    return groups.values()


class _LogNormal(NamedTuple):
    requests: float
    centre: float  # the mean of the logarithm of the wait
    sigma: float


_UNACCOUNTED_MS = 0.5  # the kernel books whole milliseconds, so a sum of zero is anything below one
_LEAST_SIGMA = 1e-3  # added to each, since it is divided by


def _log_normal(group: _Group, baseline: Baseline | None) -> _LogNormal:
    mean_ms = (group.total_latency_ms or _UNACCOUNTED_MS) / group.requests
    sigma = min(_sigma_for(split_ratio(mean_ms, baseline)), group.weighted_sigma / group.requests)
    # A window of one request has no spread left within it: its mean is that request.
    sigma *= math.sqrt(max(0.0, 1 - group.windows / group.requests))
    return _LogNormal(group.requests, centre=math.log(mean_ms) - sigma**2 / 2, sigma=sigma + _LEAST_SIGMA)


_PRECISION = 0.01  # of the logarithm, so 1%: far finer than the model is right


def _mixture_p95_ms(parts: list[_LogNormal]) -> float:
    """By bisection, as it lies between the parts' own p95s."""
    wanted = 0.05 * sum(part.requests for part in parts)
    own_p95s = [part.centre + _Z95 * part.sigma for part in parts]
    low, high = min(own_p95s), max(own_p95s)
    while high - low > _PRECISION:
        middle = (low + high) / 2
        slower = sum(part.requests * math.erfc((middle - part.centre) / (part.sigma * 2**0.5)) for part in parts) / 2
        low, high = (middle, high) if slower > wanted else (low, middle)
    return math.exp((low + high) / 2)


MIN_REQUESTS = 10  # fewer have no tail to speak of
MIN_TOTAL_LATENCY_MS = 4  # less is mostly rounding
RANGE_LOW, RANGE_HIGH = 0.6, 1.75  # truth over estimate, about the 10th and 90th percentiles


def estimate(slices: Sequence[Slice], baseline: Baseline | None) -> Tail | None:
    """The p95 of a mixture of log-normals, one for each group of windows, weighted by requests."""
    if (
        sum(part.requests for part in slices) < MIN_REQUESTS
        or sum(part.total_latency_ms for part in slices) < MIN_TOTAL_LATENCY_MS
    ):
        return None
    parts = [_log_normal(group, baseline) for group in _groups(slices)]
    if not parts:
        return None
    p95_ms = _mixture_p95_ms(parts)
    return Tail(p95_ms, range_ms=(p95_ms * RANGE_LOW, p95_ms * RANGE_HIGH))
