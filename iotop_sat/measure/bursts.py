"""Telling the requests that a burst delayed from the ordinary ones that share their windows.

A burst keeps a queue for some time. Outside that time, requests complete at the usual rate and with the usual wait.
Inside it they are served in order, so their delays are spread evenly up to its length. A window's count and its sum
then give the two unknowns: how long the queue lasted, and how many requests it delayed.
"""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Subsample(NamedTuple):
    """One short window, or several neighbours added up."""

    requests: int
    total_latency_ms: int
    length_ms: float
    silent_ms: float  # the part of its length in short windows that completed nothing


class RequestGroup(NamedTuple):
    """Requests of which only the mean wait is known."""

    requests: int
    mean_ms: float
    windows: int = 1  # as many as the requests, when each of them is taken to have waited just that mean


class Separated(NamedTuple):
    ordinary: Sequence[Subsample]
    others: Sequence[RequestGroup] = ()  # the requests of all other windows
    stalled_ms: float = 0.0  # silence that was spent waiting, and so is no gap in the load


class _Usual(NamedTuple):
    latency_ms: float
    requests_per_ms: float


class _Queue(NamedTuple):
    """The requests that one burst delayed, and by how much."""

    requests: int
    least_ms: float
    most_ms: float
    lasted_ms: float


def added(windows: Sequence[Subsample]) -> Subsample:
    return Subsample(*map(sum, zip(*windows)))


def _queue_in(stretch: Subsample, usual: _Usual) -> _Queue:
    """Solve  delayed = surplus + rate x lasted  and  excess = delayed x (least + lasted) / 2.

    A surplus of requests is the burst itself, whose first request is not delayed at all. A shortfall is a load that
    stood still until its requests came back, so each of them was delayed for at least the time that it lost.
    """
    rate = usual.requests_per_ms
    surplus = stretch.requests - rate * stretch.length_ms
    excess_ms = stretch.total_latency_ms - stretch.requests * usual.latency_ms
    if surplus >= 0:
        delayed = (surplus + math.sqrt(surplus**2 + 8 * rate * excess_ms)) / 2
    else:
        delayed = surplus + math.sqrt(surplus**2 + 2 * rate * excess_ms)
    requests = max(1, min(round(delayed), stretch.requests))
    mean_ms = excess_ms / requests
    least_ms = min(max(0.0, -surplus / rate), mean_ms)
    lasted_ms = min((delayed - surplus) / rate, stretch.length_ms)
    return _Queue(requests, least_ms, most_ms=2 * mean_ms - least_ms, lasted_ms=lasted_ms)


_EDGE_WINDOWS = 1.5  # a queue fills all the windows it touches but the two at its ends, and seldom only grazes both


def _is_too_brief(queue: _Queue, slow_windows: int, window_ms: float) -> bool:
    """Then it was a spell of deeper load, whose requests are alike, and not one burst."""
    return queue.lasted_ms < (slow_windows - _EDGE_WINDOWS) * window_ms


_HELD_OVER_IN_FLIGHT = 2  # a stall holds up the requests in flight; this allows for the noise in their number
_KEPT_COMING_SHARE = 0.5  # of the usual rate; halfway between a load that stands still and one that takes no notice


def _follows_a_pause(queue: _Queue, first: Subsample, usual: _Usual) -> bool:
    """Whether the silence before it was idleness. A stall delays either those in flight, or all that were due."""
    in_flight = max(1.0, usual.requests_per_ms * usual.latency_ms)
    due = usual.requests_per_ms * queue.lasted_ms
    return first.silent_ms > 0 and _HELD_OVER_IN_FLIGHT * in_flight < queue.requests < _KEPT_COMING_SHARE * due


_STEPS = 8  # that stand for an even spread; the last is then within 7% of its top


def _parts_of(stretch: Subsample, queue: _Queue, usual: _Usual) -> list[RequestGroup]:
    undelayed = stretch.requests - queue.requests
    parts = [RequestGroup(undelayed, usual.latency_ms)] if undelayed else []
    steps = min(_STEPS, queue.requests)
    for step in range(steps):
        first, last = queue.requests * step // steps, queue.requests * (step + 1) // steps
        place = (first + last) / 2 / queue.requests
        delay_ms = queue.least_ms + place * (queue.most_ms - queue.least_ms)
        parts.append(RequestGroup(last - first, usual.latency_ms + delay_ms, windows=last - first))
    return parts


_MIN_WINDOWS = 6  # among fewer, none can be called usual
_SLOW_OVER_MEDIAN = 1.3  # low, since a long window dilutes a burst; chance scatter taken for one changes little


def separate(windows: Sequence[Subsample], window_ms: float) -> Separated:
    """Take each run of slow windows apart. `window_ms` is the length of one short window."""
    if len(windows) < _MIN_WINDOWS:
        return Separated(windows)
    means_ms = [window.total_latency_ms / window.requests for window in windows]
    slow_ms = _SLOW_OVER_MEDIAN * statistics.median_low(means_ms)
    if max(means_ms) <= slow_ms:
        return Separated(windows)

    def is_slow(window: Subsample) -> bool:
        return window.total_latency_ms / window.requests > slow_ms

    ordinary = list(itertools.filterfalse(is_slow, windows))
    total = added(ordinary)
    # The median rate, since the window in which a stall begins has the usual wait but too few requests.
    rate = statistics.median(window.requests / window.length_ms for window in ordinary)
    usual = _Usual(total.total_latency_ms / total.requests, rate)
    others: list[RequestGroup] = []
    stalled_ms = 0.0
    for run in (list(run) for slow, run in itertools.groupby(windows, is_slow) if slow):
        stretch = added(run)
        queue = _queue_in(stretch, usual)
        if _is_too_brief(queue, len(run), window_ms) or _follows_a_pause(queue, run[0], usual):
            others += (RequestGroup(window.requests, window.total_latency_ms / window.requests) for window in run)
        else:
            others += _parts_of(stretch, queue, usual)
            stalled_ms += stretch.silent_ms
    return Separated(ordinary, others, stalled_ms)
