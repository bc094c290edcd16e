"""Estimating a per-request p95 from sums. docs/latency.md explains the model and its errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.events import Baseline
from iotop_sat.frames import Spread

WINDOW_S = 10.0
MIN_REQUESTS = 10
MIN_WAITED_MS = 4

# p95 over mean for the service part of a wait, from flash to spinning disks, and for the queueing part.
FAST_MS, FAST_RATIO = 0.5, 1.3
SLOW_MS, SLOW_RATIO = 3.0, 2.3
QUEUE_RATIO = 2.5
BURST_RATIO = 1.9  # a burst drains in order, so its waits are spread evenly from 0 to twice the mean
RANGE = (0.6, 1.75)  # truth over estimate, about the 10th and 90th percentiles

_Z95 = 1.6449
_MAX_RATIO = math.exp(_Z95**2 / 2)  # no log-normal has a p95 further above its mean
_GROUPS_PER_OCTAVE = 3
_MIN_WINDOW_MS = 8  # shorter sums are mostly rounding
_MIN_WINDOWS = 6

Slice = tuple[float, float, float, "Spread | None"]  # end time, requests, ms waited, spread


class Tail(NamedTuple):
    p95_ms: float
    range_ms: tuple[float, float] | None = None  # None when measured

    @property
    def measured(self) -> bool:
        return self.range_ms is None


def _group_of(mean_ms: float) -> int:
    return round(_GROUPS_PER_OCTAVE * math.log2(mean_ms))


def spread_of(windows: Sequence[tuple[int, int]]) -> Spread | None:
    """Condense the (requests, ms) of consecutive short windows into what the estimate needs."""
    joined: list[tuple[int, int]] = []
    requests = waited_ms = 0
    for window_requests, window_ms in windows:
        requests, waited_ms = requests + window_requests, waited_ms + window_ms
        if requests and waited_ms >= _MIN_WINDOW_MS:
            joined.append((requests, waited_ms))
            requests = waited_ms = 0
    if not joined:
        return None
    joined[-1] = (joined[-1][0] + requests, joined[-1][1] + waited_ms)

    groups: dict[int, tuple[int, int, int]] = {}
    for requests, waited_ms in joined:
        key = _group_of(waited_ms / requests)
        so_far = groups.get(key, (0, 0, 0))
        groups[key] = (so_far[0] + requests, so_far[1] + waited_ms, so_far[2] + 1)
    steady = sum(1 for requests, _ in windows if requests) >= 0.8 * len(windows)
    return Spread(tuple(groups[key] for key in sorted(groups)), _variation(joined), steady)


def _variation(windows: list[tuple[int, int]]) -> float | None:
    """A sum of n waits varies n times as much as one, and rounding both ends adds 1/6 ms²."""
    if len(windows) < _MIN_WINDOWS:
        return None
    mean_ms = sum(ms for _, ms in windows) / sum(requests for requests, _ in windows)
    scatter = sum(((ms - requests * mean_ms) ** 2 - 1 / 6) / requests for requests, ms in windows)
    return round(math.sqrt(max(0.0, scatter) / (len(windows) - 1)) / mean_ms, 2)


def split_ratio(await_ms: float, baseline: Baseline | None) -> float:
    """p95 over mean, when the wait is split at the baseline into service and queueing."""
    service_ms = min(await_ms, baseline.await_ms) if baseline else await_ms
    slowness = min(1.0, max(0.0, math.log(service_ms / FAST_MS) / math.log(SLOW_MS / FAST_MS)))
    service_ratio = (baseline and baseline.p95_ratio) or FAST_RATIO + slowness * (SLOW_RATIO - FAST_RATIO)
    return (service_ms * service_ratio + (await_ms - service_ms) * QUEUE_RATIO) / await_ms


def _sigma_for(ratio: float) -> float:
    """The log-normal shape whose p95 is `ratio` times its mean."""
    return _Z95 - math.sqrt(max(0.0, _Z95**2 - 2 * math.log(min(max(ratio, 1.0), _MAX_RATIO))))


def _sigma(mean_ms: float, per_window: float, spread: Spread | None, baseline: Baseline | None) -> float:
    sigma = _sigma_for(split_ratio(mean_ms, baseline))
    if spread is None:
        return sigma
    if not spread.steady and per_window >= MIN_REQUESTS:
        sigma = min(sigma, _sigma_for(BURST_RATIO))
    elif spread.variation is not None:
        sigma = min(sigma, math.sqrt(math.log1p(spread.variation**2)))
    # A window of one request has no spread left within it: its mean is that request.
    return sigma * math.sqrt(max(0.0, 1 - 1 / per_window))


def _components(slices: Sequence[Slice], baseline: Baseline | None) -> list[tuple[float, float, float]]:
    """(requests, mean of log, sigma) for each group of like windows."""
    sums: dict[int, list[float]] = {}
    unplaced_requests = 0.0
    for _, slice_requests, slice_ms, spread in slices:
        groups: Sequence[tuple[float, float, float]]
        if spread:
            groups = spread.groups
        elif slice_ms < _MIN_WINDOW_MS:
            groups = ()
            unplaced_requests += slice_requests
        else:
            groups = ((slice_requests, slice_ms, 1),)
        for requests, waited_ms, windows in groups:
            if requests and waited_ms and windows:
                mean_ms = waited_ms / requests
                total = sums.setdefault(_group_of(mean_ms), [0.0, 0.0, 0.0])
                total[0] += requests
                total[1] += waited_ms
                total[2] += requests * _sigma(mean_ms, requests / windows, spread, baseline) ** 2
    totals = list(sums.values())
    if unplaced_requests:  # sums too small to stand alone are pooled
        waited_ms = max(0.5, sum(ms for _, _, ms, spread in slices if not spread and ms < _MIN_WINDOW_MS))
        sigma = _sigma(waited_ms / unplaced_requests, unplaced_requests, None, baseline)
        totals.append([unplaced_requests, waited_ms, unplaced_requests * sigma**2])
    return [
        (requests, math.log(waited_ms / requests) - weight / requests / 2, math.sqrt(weight / requests) + 1e-3)
        for requests, waited_ms, weight in totals
    ]


def estimate(slices: Sequence[Slice], baseline: Baseline | None) -> Tail | None:
    """The p95 of a mixture of log-normals, one for each group of windows, weighted by requests."""
    if sum(part[1] for part in slices) < MIN_REQUESTS or sum(part[2] for part in slices) < MIN_WAITED_MS:
        return None
    components = _components(slices, baseline)
    if not components:
        return None
    wanted = 0.05 * sum(requests for requests, _, _ in components)
    own_p95s = [centre + _Z95 * sigma for _, centre, sigma in components]
    low, high = min(own_p95s), max(own_p95s)
    while high - low > 0.01:
        middle = (low + high) / 2
        slower = sum(n * math.erfc((middle - centre) / (sigma * 2**0.5)) for n, centre, sigma in components)
        low, high = (middle, high) if slower / 2 > wanted else (low, middle)
    p95_ms = math.exp((low + high) / 2)
    return Tail(p95_ms, (p95_ms * RANGE[0], p95_ms * RANGE[1]))
