"""Estimating a per-request p95 from sums. docs/latency.md explains the model and its errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline
from iotop_sat.data.frames import Spread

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


def is_even(spread: Spread) -> bool:
    """Whether all windows were alike, so that longer ones would lose nothing."""
    means_ms = [waited_ms / requests for requests, waited_ms, _ in spread.groups]
    return spread.steady and max(means_ms) < 2 * min(means_ms)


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


def _widest_sigma(spread: Spread | None, per_window: float) -> float:
    """What the windows themselves allow for the spread of the requests within one of them."""
    if spread is None:
        return _Z95
    if not spread.steady and per_window >= MIN_REQUESTS:
        return _sigma_for(BURST_RATIO)
    return _Z95 if spread.variation is None else math.sqrt(math.log1p(spread.variation**2))


def _components(slices: Sequence[Slice], baseline: Baseline | None) -> list[tuple[float, float, float]]:
    """(requests, mean of log, sigma) for each group of like windows."""
    sums: dict[int | None, list[float]] = {}
    for _, slice_requests, slice_ms, spread in slices:
        groups: Sequence[tuple[float, float, float]] = spread.groups if spread else ((slice_requests, slice_ms, 1),)
        for requests, waited_ms, windows in groups:
            if requests and windows:
                # Sums that are mostly rounding are pooled.
                group = _group_of(waited_ms / requests) if waited_ms >= _MIN_WINDOW_MS else None
                total = sums.setdefault(group, [0.0, 0.0, 0.0, 0.0])
                total[0] += requests
                total[1] += waited_ms
                total[2] += windows if group is not None else 0
                total[3] += requests * _widest_sigma(spread, requests / windows)
    components = []
    for requests, waited_ms, windows, widest in sums.values():
        mean_ms = (waited_ms or 0.5) / requests
        sigma = min(_sigma_for(split_ratio(mean_ms, baseline)), widest / requests)
        # A window of one request has no spread left within it: its mean is that request.
        sigma *= math.sqrt(max(0.0, 1 - windows / requests))
        components.append((requests, math.log(mean_ms) - sigma**2 / 2, sigma + 1e-3))
    return components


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
