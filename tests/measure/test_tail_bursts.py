"""The p95 estimate, checked against a simulated queue in which every request's latency is known."""

import heapq
import itertools
import random
import statistics
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iotop_sat.data.baselines import Baseline
from iotop_sat.measure.tail import IntervalTotals, condense, estimate

SECONDS = 10
WRITE_OVER_READ = 2  # in service time
TARGET = 1.5  # the estimate must be within this factor of the true p95


class Job(NamedTuple):
    """Sends `at_once` requests, latencies_ms for them all, and rests."""

    at_once: int = 1
    rest_ms: float = 0
    writes: bool = False


def simulated_reads(jobs, slots, service_ms, jitter):
    """Return the (end time, latency) of each read, in ms, on a disk that serves in order."""
    rng = random.Random(1)
    free_ms, reads = [0.0] * slots, []
    due = sorted((rng.uniform(0, job.rest_ms), job) for job in jobs)
    while due[0][0] < 1000 * SECONDS:
        now_ms, job = heapq.heappop(due)
        mean_ms = service_ms * (WRITE_OVER_READ if job.writes else 1)
        ends_ms = []
        for _ in range(job.at_once):
            ends_ms.append(max(now_ms, free_ms[0]) + mean_ms * rng.lognormvariate(-(jitter**2) / 2, jitter))
            heapq.heapreplace(free_ms, ends_ms[-1])
        if not job.writes:
            reads += [(end_ms, end_ms - now_ms) for end_ms in ends_ms if end_ms < 1000 * SECONDS]
        heapq.heappush(due, (max(ends_ms) + job.rest_ms, job))
    return reads


def accounted(reads, window_ms):
    """Return the (requests, ms) of each window, in whole milliseconds as the kernel counts them."""
    latencies_ms = [[] for _ in range(1000 * SECONDS // window_ms)]
    for end_ms, latency_ms in reads:
        latencies_ms[int(end_ms // window_ms)].append(latency_ms)
    totals = [0, *map(int, itertools.accumulate(map(sum, latencies_ms)))]
    return [(len(each), after - before) for each, before, after in zip(latencies_ms, totals, totals[1:])]


def estimate_over_truth(jobs, slots, service_ms, jitter, window_ms):
    reads = simulated_reads(jobs, slots, service_ms, jitter)
    windows, per_second = accounted(reads, window_ms), 1000 // window_ms
    intervals = []
    for second in range(SECONDS):
        part = windows[second * per_second : (second + 1) * per_second]
        intervals.append(IntervalTotals(second, *map(sum, zip(*part)), condense(part, window_ms).spread))
    tail = estimate(intervals, Baseline("read", service_ms, 4096, "captured", 1000))
    return tail.p95_ms / statistics.quantiles([latency_ms for _, latency_ms in reads], n=20)[-1]


LOADS = {  # jobs, slots, service time
    "two readers, bursts of writes": ([Job(), Job(), Job(48, 700, writes=True)], 4, 3),
    "four readers, long bursts of writes": ([*[Job()] * 4, Job(200, 1500, writes=True)], 8, 3),
    "a slow disk, bursts of writes": ([Job(), Job(16, 900, writes=True)], 2, 8),
    "one reader, bursts of reads": ([Job(), Job(48, 1500)], 4, 3),
    "one reader, long bursts of reads": ([Job(), Job(200, 2000)], 4, 3),
    "a fast disk, frequent bursts of reads": ([Job(), Job(100, 400)], 2, 1),
    "bursts of reads too rare to reach the p95": ([*[Job()] * 4, Job(64, 3000)], 4, 3),
}


@pytest.mark.parametrize("window_ms", [50, 125])
@pytest.mark.parametrize("jitter", [0.1, 0.5])
@pytest.mark.parametrize("load", LOADS)
def test_bursts_beside_a_steady_load_are_estimated_within_the_target(load, jitter, window_ms):
    assert 1 / TARGET < estimate_over_truth(*LOADS[load], jitter, window_ms) < TARGET


STEADY = [(16, 48)] * 8  # one reader, at 3 ms


def slower_than(limit_ms, windows):
    return sum(requests for requests, ms, _ in condense(windows).spread.groups if ms / requests > limit_ms)


def test_a_stall_delays_only_the_request_in_flight():
    windows = [*STEADY, *[(0, 0)] * 5, (8, 24 + 275), *STEADY]
    assert slower_than(4, windows) == slower_than(250, windows) == 1
    assert condense(windows).spread.steady


def test_a_burst_is_counted_from_the_surplus_of_requests():
    windows = [*STEADY, (48 + 5, 48 * 20 + 5 * 3), *STEADY]
    assert slower_than(4, windows) == pytest.approx(48, abs=3)
    assert slower_than(20, windows) == pytest.approx(24, abs=6)


def test_a_pause_before_a_burst_is_not_taken_for_a_stall():
    assert slower_than(15, [*STEADY, *[(0, 0)] * 4, (48, 48 * 20), *STEADY]) == 48


def test_a_period_of_deeper_load_is_not_taken_for_one_burst():
    assert condense([*STEADY, *[(60, 600)] * 4, *STEADY]).spread.groups[-1] == (240, 2400, 4)


def test_ordinary_scatter_still_allows_the_longer_windows():
    assert condense([*STEADY, (11, 50), *STEADY], 50).is_even


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 10**6)), max_size=30), st.floats(0.01, 10**4))
def test_no_request_is_lost_or_made_up(windows, window_ms):
    windows = [(requests, ms if requests else 0) for requests, ms in windows]
    if spread := condense(windows, window_ms).spread:
        assert sum(requests for requests, _, _ in spread.groups) == sum(requests for requests, _ in windows)
        assert all(0 < count <= requests and isinstance(ms, int) for requests, ms, count in spread.groups)
        assert estimate([IntervalTotals(0, 100, 100, spread)], None).p95_ms > 0
