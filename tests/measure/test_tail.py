import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.baselines import Baseline
from iotop_sat.data.samples import Traced
from iotop_sat.measure.tail import IntervalTotals, condense, estimate
from iotop_sat.render.timeline import describe_entry
from tests.support.synthetic import Rig

BASELINE = Baseline("read", 1.0, 4096, "captured", 1000)


def estimated_and_true(windows_of_a_second):
    """From ten seconds of windows of waits, booked in whole milliseconds as the kernel books them."""
    slices, waits, total_ms = [], [], 0.0
    for second in range(10):
        booked = []
        for window in windows_of_a_second():
            before_ms, total_ms = total_ms, total_ms + sum(window)
            booked.append((len(window), int(total_ms) - int(before_ms)))
            waits += window
        slices.append(
            IntervalTotals(second, sum(n for n, _ in booked), sum(ms for _, ms in booked), condense(booked).spread)
        )
    without_windows = estimate([part._replace(spread=None) for part in slices], BASELINE)
    return estimate(slices, BASELINE).p95_ms, without_windows.p95_ms, statistics.quantiles(waits, n=20)[-1]


def test_short_windows_see_a_burst_that_the_mean_hides():
    chance = random.Random(1)

    def second():
        calm = [[chance.uniform(0.8, 1.2) for _ in range(45)] for _ in range(19)]
        return [*calm, [chance.uniform(1, 40) for _ in range(150)]]

    with_windows, without, truth = estimated_and_true(second)
    assert 1 / 1.5 < with_windows / truth < 1.5
    assert without / truth < 0.5


def test_short_windows_show_when_requests_are_all_alike():
    chance = random.Random(2)
    with_windows, without, truth = estimated_and_true(
        lambda: [[chance.gauss(20, 0.5) for _ in range(40)] for _ in range(20)]
    )
    assert with_windows == pytest.approx(truth, rel=0.1)
    assert without > 2 * truth


def test_whole_millisecond_rounding_is_not_taken_for_a_tail():
    with_windows, _, truth = estimated_and_true(lambda: [[0.08] * 5 for _ in range(20)])
    assert with_windows / truth < 1.4


def test_a_measured_shape_is_used():
    assert estimate([IntervalTotals(0, 1000, 1000, None)], BASELINE._replace(p95_ratio=3.0)).p95_ms == pytest.approx(
        3, rel=0.02
    )


def test_too_few_requests_give_no_estimate():
    assert estimate([IntervalTotals(0, 3, 300, None)], BASELINE) is None


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(0, 10**7)), min_size=1, max_size=10))
def test_an_estimate_lies_in_its_range_and_near_the_means(seconds):
    if tail := estimate([IntervalTotals(0, requests, ms, None) for requests, ms in seconds], BASELINE):
        assert 0 < tail.range_ms[0] < tail.p95_ms < tail.range_ms[1]
        assert tail.p95_ms < 4 * max(max(ms, 1) / requests for requests, ms in seconds)


def traced_second(rig, traced_reads):
    for name in ("sda", "sda1"):
        rig.work(name, reads=500, read_ms=2)
    return rig.tick(traced={"sda": Traced(Histogram.of([2_000_000] * traced_reads))})


def test_figures_that_are_borrowed_from_the_disk_below_are_not_called_measured():
    partition = traced_second(Rig("sda", "sda1"), 500).readings["sda1"]
    assert partition.measured.disks == ("sda",)
    assert not partition.tail(partition.read).measured


def test_a_trace_that_parts_from_diskstats_is_not_trusted():
    snapshot = traced_second(Rig("sda", "sda1"), 200)
    disk = snapshot.readings["sda"]
    assert not disk.tail(disk.read).measured
    assert "disagrees" in describe_entry(snapshot.entries[0])
