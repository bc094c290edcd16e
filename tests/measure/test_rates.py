import pytest
from hypothesis import given
from hypothesis import strategies as st

from iotop_sat.base.histogram import BUCKETS, Histogram, bucket_of, lower_edge_ms
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Counters, Sample, SystemCounters
from iotop_sat.judge.states import State
from iotop_sat.measure.rates import WRAP, DeltaCalculator, delta_between, system_load
from tests.support.synthetic import Rig

ZERO = Counters(*[0] * 17)


@given(st.integers(1, 100_000), st.integers(1, 100_000))
def test_a_millisecond_counter_gives_the_right_delta_across_a_wrap(short_of_wrap, total_latency_ms):
    old = ZERO._replace(reads=5, read_ms=WRAP - short_of_wrap, busy_ms=1)
    new = old._replace(reads=15, read_ms=(old.read_ms + total_latency_ms) % WRAP)
    assert delta_between(old, new, 1).read_ms == total_latency_ms


def test_a_fall_from_beyond_32_bits_is_a_reset():
    assert delta_between(ZERO._replace(reads=WRAP + 5), ZERO._replace(reads=7), 1) is None


def test_an_absurd_rise_is_unknown():
    assert delta_between(ZERO, ZERO._replace(reads=10**15), 1) is None


def test_a_sample_out_of_order_is_dropped_and_a_clock_that_steps_back_is_followed():
    calculator = DeltaCalculator()
    intervals = [calculator.interval_to(Sample(at_s, at_s, {})) for at_s in (100, 102, 101, 103, 50, 51, 52)]
    assert [interval and interval.elapsed_s for interval in intervals] == [None, 2, None, 1, None, None, 1]


def test_system_load_is_unknown_where_the_kernel_has_no_counter():
    load = system_load(SystemCounters(None, 100, 10), SystemCounters(None, 300, 60), 1)
    assert (load.pressure_pct, load.iowait_pct) == (None, 25)


def test_a_stacked_request_counts_once_in_the_io_load():
    names = ("sda", "sda1", "sdaa", "dm-0", "md0")
    rig = Rig(*names)
    for name in names:
        rig.work(name, reads=1000, read_ms=2)
    assert rig.tick().io_load == pytest.approx(4)  # sda and sdaa


def test_a_new_disk_under_an_old_name_gets_a_new_baseline():
    rig = Rig()
    assert rig.run(5, events=[DevicesSeen((DeviceMetadata("sda", diskseq=1),))], reads=200, read_ms=1)[-1].read.baseline
    later = rig.run(6, events=[DevicesSeen((DeviceMetadata("sda", diskseq=2),))], reads=100, read_ms=9)[-1]
    assert (later.problems, later.read.baseline.await_ms) == ((), pytest.approx(9))


def test_a_device_with_accounting_off_is_not_called_idle():
    reading = Rig().run(1, events=[DevicesSeen((DeviceMetadata("sda", accounted=False),))])[0]
    assert reading.state is State.UNKNOWN


@given(st.integers(1024, 10**11))
def test_a_latency_lies_within_its_bucket(latency_ns):
    bucket = bucket_of(latency_ns)
    assert bucket < BUCKETS
    assert lower_edge_ms(bucket) <= latency_ns / 1e6 < lower_edge_ms(bucket + 1) <= 1.126 * lower_edge_ms(bucket)


def test_histogram_percentiles_are_close_to_exact_ones():
    histogram = Histogram.of(range(1_000_000, 11_000_000, 1000))
    assert histogram.percentile_ms(50) == pytest.approx(6, rel=0.01)
    assert histogram.percentile_ms(95) == pytest.approx(10.5, rel=0.02)
    assert Histogram().percentile_ms(95) is None
