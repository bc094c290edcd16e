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
    """Return the p95 of 10 s of latencies: estimated with short windows, estimated without them, and exact.

    Time is accounted in whole milliseconds, as in the kernel.
    """
    totals, latencies_ms, total_ms = [], [], 0.0
    for second in range(10):
        accounted = []
        for window in windows_of_a_second():
            before_ms, total_ms = total_ms, total_ms + sum(window)
            accounted.append((len(window), int(total_ms) - int(before_ms)))
            latencies_ms += window
        totals.append(
            IntervalTotals(
                second, sum(n for n, _ in accounted), sum(ms for _, ms in accounted), condense(accounted).spread
            )
        )
    without_windows = estimate([part._replace(spread=None) for part in totals], BASELINE)
    return estimate(totals, BASELINE).p95_ms, without_windows.p95_ms, statistics.quantiles(latencies_ms, n=20)[-1]


def test_short_windows_reveal_a_burst_that_the_mean_hides():
    rng = random.Random(1)

    def second():
        calm = [[rng.uniform(0.8, 1.2) for _ in range(45)] for _ in range(19)]
        return [*calm, [rng.uniform(1, 40) for _ in range(150)]]

    with_windows, without, truth = estimated_and_true(second)
    assert 1 / 1.5 < with_windows / truth < 1.5
    assert without / truth < 0.5


def test_short_windows_show_when_requests_are_all_alike():
    rng = random.Random(2)
    with_windows, without, truth = estimated_and_true(
        lambda: [[rng.gauss(20, 0.5) for _ in range(40)] for _ in range(20)]
    )
    assert with_windows == pytest.approx(truth, rel=0.1)
    assert without > 2 * truth


def test_whole_millisecond_rounding_is_not_taken_for_a_tail():
    with_windows, _, truth = estimated_and_true(lambda: [[0.08] * 5 for _ in range(20)])
    assert with_windows / truth < 1.4


def test_a_baselines_measured_p95_ratio_is_used():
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


def test_percentiles_taken_from_the_disk_below_are_not_marked_as_measured():
    partition = traced_second(Rig("sda", "sda1"), 500).readings["sda1"]
    assert partition.measured.disks == ("sda",)
    assert not partition.tail(partition.read).measured


def test_a_trace_that_disagrees_with_diskstats_is_not_used():
    snapshot = traced_second(Rig("sda", "sda1"), 200)
    disk = snapshot.readings["sda"]
    assert not disk.tail(disk.read).measured
    assert "disagrees" in describe_entry(snapshot.entries[0])
