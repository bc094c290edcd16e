"""Separates the requests that a burst delayed from the ordinary requests in the same short windows.

The model: a burst creates a queue that lasts for some time. Outside that time, requests complete at the usual rate and
latency. Inside it they are served in order, so their delays are spread evenly up to the queue's duration. A window's
request count and total latency then give the two unknowns: how long the queue lasted, and how many requests it delayed.
"""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Subsample(NamedTuple):
    """The totals of one short window, or of several consecutive windows."""

    requests: int
    total_latency_ms: int
    length_ms: float
    no_completion_ms: float  # the time spent in short windows in which no request completed


class RequestGroup(NamedTuple):
    """A group of requests for which only the mean latency is known."""

    requests: int
    mean_ms: float
    windows: int = 1  # equal to `requests` if every request is assumed to have taken exactly the mean


class Separated(NamedTuple):
    """The result of `separate`: the windows with normal latency, and the requests of the slow windows."""

    ordinary: Sequence[Subsample]
    others: Sequence[RequestGroup] = ()  # the requests of the slow windows
    stalled_ms: float = 0.0  # time without completions in which requests were held up, so the device was not idle


class _Normal(NamedTuple):
    latency_ms: float
    requests_per_ms: float


class _Burst(NamedTuple):
    """The number of requests that one burst delayed, the range of their delays, and how long its queue lasted."""

    requests: int
    min_delay_ms: float
    max_delay_ms: float
    duration_ms: float


def added(windows: Sequence[Subsample]) -> Subsample:
    return Subsample(*map(sum, zip(*windows)))


def _fit_burst(run_total: Subsample, normal: _Normal) -> _Burst:
    """Estimate the burst that explains a run of slow windows.

    Solves `delayed = surplus + rate * duration` and `excess = delayed * (min_delay + duration) / 2`, where `surplus` is
    the number of requests above the normal rate and `excess` is the total latency above normal.

    A positive surplus is the burst itself, whose first request is not delayed at all. A negative surplus means that the
    workload paused until its requests completed, so each request was delayed by at least the length of the pause.
    """
    rate = normal.requests_per_ms
    surplus = run_total.requests - rate * run_total.length_ms
    excess_ms = run_total.total_latency_ms - run_total.requests * normal.latency_ms
    if surplus >= 0:
        delayed = (surplus + math.sqrt(surplus**2 + 8 * rate * excess_ms)) / 2
    else:
        delayed = surplus + math.sqrt(surplus**2 + 2 * rate * excess_ms)
    requests = max(1, min(round(delayed), run_total.requests))
    mean_ms = excess_ms / requests
    min_delay_ms = min(max(0.0, -surplus / rate), mean_ms)
    duration_ms = min((delayed - surplus) / rate, run_total.length_ms)
    return _Burst(requests, min_delay_ms, max_delay_ms=2 * mean_ms - min_delay_ms, duration_ms=duration_ms)


# A burst's queue fills every slow window except the first and the last, and seldom covers less than half a window in
# those two together. So it lasts at least the number of slow windows minus this.
_EDGE_WINDOWS = 1.5


def _is_too_short(burst: _Burst, slow_windows: int, window_ms: float) -> bool:
    """Return True if the burst is too short to explain this many slow windows.

    The run was then a period of higher queue depth, in which all requests had a similar latency.
    """
    return burst.duration_ms < (slow_windows - _EDGE_WINDOWS) * window_ms


_IN_FLIGHT_MARGIN_MULTIPLE = 2  # a stall delays the requests in flight; 2x allows for noise in their number
# A workload that delivers this share of its normal rate counts as having continued during a stall. Halfway between a
# workload that stops (0) and one that does not slow down (1).
_MIN_ARRIVAL_SHARE = 0.5


def _follows_a_pause(burst: _Burst, first: Subsample, normal: _Normal) -> bool:
    """Return True if the time without completions before the burst was idle time and not a stall.

    A stall delays either only the requests in flight, or every request that would have arrived meanwhile. A number of
    delayed requests between those two indicates a burst after an idle period.
    """
    in_flight = max(1.0, normal.requests_per_ms * normal.latency_ms)
    expected_arrivals = normal.requests_per_ms * burst.duration_ms
    return (
        first.no_completion_ms > 0
        and _IN_FLIGHT_MARGIN_MULTIPLE * in_flight < burst.requests < _MIN_ARRIVAL_SHARE * expected_arrivals
    )


_DELAY_STEPS = 8  # groups that approximate evenly spread delays; with 8, the last is within 7% of the longest delay


def _request_groups(run_total: Subsample, burst: _Burst, normal: _Normal) -> list[RequestGroup]:
    """Split a run's requests into an undelayed group and groups with evenly increasing delays."""
    undelayed = run_total.requests - burst.requests
    parts = [RequestGroup(undelayed, normal.latency_ms)] if undelayed else []
    steps = min(_DELAY_STEPS, burst.requests)
    for step in range(steps):
        first, last = burst.requests * step // steps, burst.requests * (step + 1) // steps
        position = (first + last) / 2 / burst.requests
        delay_ms = burst.min_delay_ms + position * (burst.max_delay_ms - burst.min_delay_ms)
        parts.append(RequestGroup(last - first, normal.latency_ms + delay_ms, windows=last - first))
    return parts


_MIN_WINDOWS = 6  # with fewer windows, the median does not show what is normal
# A window is slow if its mean latency is above this multiple of the median. The limit is low because a long window
# dilutes a burst, and mistaking random scatter for a burst changes the result little.
_SLOW_WINDOW_MULTIPLE = 1.3


def separate(windows: Sequence[Subsample], window_ms: float) -> Separated:
    """Split the windows into ordinary and slow, and model each run of slow windows as a burst where that fits.

    `window_ms` is the length of one short window.
    """
    if len(windows) < _MIN_WINDOWS:
        return Separated(windows)
    means_ms = [window.total_latency_ms / window.requests for window in windows]
    slow_ms = _SLOW_WINDOW_MULTIPLE * statistics.median_low(means_ms)
    if max(means_ms) <= slow_ms:
        return Separated(windows)

    def is_slow(window: Subsample) -> bool:
        return window.total_latency_ms / window.requests > slow_ms

    ordinary = list(itertools.filterfalse(is_slow, windows))
    total = added(ordinary)
    # Use the median rate, because the window in which a stall begins has normal latency but too few requests.
    rate = statistics.median(window.requests / window.length_ms for window in ordinary)
    normal = _Normal(total.total_latency_ms / total.requests, rate)
    others: list[RequestGroup] = []
    stalled_ms = 0.0
    for run in (list(run) for slow, run in itertools.groupby(windows, is_slow) if slow):
        run_total = added(run)
        burst = _fit_burst(run_total, normal)
        if _is_too_short(burst, len(run), window_ms) or _follows_a_pause(burst, run[0], normal):
            others += (RequestGroup(window.requests, window.total_latency_ms / window.requests) for window in run)
        else:
            others += _request_groups(run_total, burst, normal)
            stalled_ms += run_total.no_completion_ms
    return Separated(ordinary, others, stalled_ms)
