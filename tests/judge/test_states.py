import random

import pytest

from iotop_sat.data.health import LimitUse
from iotop_sat.judge.assessment import Conclusion, assess
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.states import State
from iotop_sat.render.device_reason import reason
from tests.support.running import by_name, replayed
from tests.support.synthetic import Rig

HEALTHY = {"reads": 200, "read_ms": 5}
DEEP = {"reads": 800, "read_ms": 20}

# Peter Zaitsev, Percona, 2017: IOPS, mean ms, p95 ms, saturation.
INTEL_750 = [
    (7113, 0.14, 0.17, 1),
    (26248, 0.15, 0.21, 1.07),
    (76846, 0.21, 0.36, 1.5),
    (127841, 0.50, 1.25, 3.6),
    (131559, 1.95, 3.89, 13.9),
]


@pytest.fixture
def rig():
    """A disk whose baseline is known."""
    made = Rig()
    made.run(30, **HEALTHY)
    return made


def states(readings):
    return [reading.state.word for reading in readings]


def test_the_intel_750_table():
    rig = Rig()
    for iops, mean_ms, _, _ in INTEL_750:
        rig.run(15, reads=iops, read_ms=mean_ms, size=16384)
    ends = [by_name(sample)["sda"] for sample in replayed(rig.as_capture().encode())[14::15]]
    assert [end["state"] for end in ends] == ["ok", "ok", "busy", "saturated", "saturated"]
    for end, (_, _, p95_ms, multiple) in zip(ends, INTEL_750):
        assert end["r_saturation"] == pytest.approx(multiple, rel=0.01)
        assert 1 / 1.35 <= end["r_p95_ms"] / p95_ms <= 1.35
        assert end["p95_source"] == "estimated"


def test_full_util_at_depth_one_is_ok(rig):
    reading = rig.run(1, **HEALTHY)[0]
    assert (reading.util_pct, reading.state) == (100, State.OK)


def test_saturation_alerts_after_three_seconds_and_is_dated_from_the_first(rig):
    readings = rig.run(3, **DEEP)
    assert states(readings) == ["busy", "busy", "saturated"]
    assert readings[-1].onset.clock_s == 30
    assert "An alert follows if this lasts" in reason(readings[0])


def test_a_pending_alert_gets_no_all_clear(rig):
    rig.run(1, **DEEP)
    snapshot = rig.snapshots[-1]
    assert assess(snapshot, Scope()).conclusion is Conclusion.PENDING


def test_high_latency_with_no_queue_is_slow(rig):
    assert rig.run(3, reads=20, read_ms=50)[-1].state is State.SLOW


def test_a_few_very_slow_requests_raise_an_alert(rig):
    assert rig.run(3, reads=2, read_ms=500)[-1].state is State.SLOW


def test_a_few_moderately_slow_requests_raise_no_alert(rig):
    assert not any(reading.state.is_alarm for reading in rig.run(5, reads=2, read_ms=40))


def test_a_multiple_that_hovers_at_the_threshold_does_not_flap(rig):
    rig.run(3, **DEEP)
    hovering = [rig.run(1, reads=800, read_ms=5 * multiple)[0] for multiple in [2.7, 3.2] * 20]
    assert set(states(hovering)) == {"saturated"}


def test_an_alert_ends_after_three_good_seconds_and_not_after_one(rig):
    rig.run(3, **DEEP)
    assert states(rig.run(1, **HEALTHY) + rig.run(2, **DEEP) + rig.run(3, **HEALTHY)) == ["saturated"] * 5 + ["ok"]


def test_periodic_bursts_raise_no_alert(rig):
    readings = [r for _ in range(30) for r in rig.run(1, reads=200, read_ms=40, busy_ms=250, in_flight=0) + rig.run(4)]
    assert not any(reading.state.is_alarm for reading in readings)


@pytest.mark.parametrize(("iops", "service_ms"), [(0.2, 0.08), (3, 0.08), (5, 8), (40, 0.5), (60, 6)])
def test_a_lightly_loaded_disk_raises_no_alert_in_two_hours(iops, service_ms):
    rng, rig = random.Random(iops), Rig()
    for _ in range(7200):
        count = sum(rng.random() < iops / 100 for _ in range(100))
        latencies_ms = [
            service_ms * rng.lognormvariate(0, 0.8) * (30 if rng.random() < 0.002 else 1) for _ in range(count)
        ]
        rig.run(1, reads=count, read_ms=sum(latencies_ms) / max(1, count), in_flight=0)
    assert [entry for snapshot in rig.snapshots for entry in snapshot.entries] == []


def test_a_stall_has_no_latency_and_its_end_is_not_reported_as_saturation(rig):
    stalled = rig.run(3, in_flight=24)
    assert states(stalled) == ["stalled"] * 3
    assert (stalled[-1].read.await_ms, stalled[-1].tail(stalled[-1].read)) == (None, None)
    assert rig.snapshots[-1].io_load == 24
    assert (
        states(rig.run(1, reads=24, read_ms=3000, in_flight=1) + rig.run(3, **HEALTHY)) == ["stalled"] * 2 + ["ok"] * 2
    )


def test_a_request_caught_in_flight_once_is_no_stall():
    rig = Rig()
    assert "stalled" not in states(rig.run(1, in_flight=1) + rig.run(1, reads=1, read_ms=5, in_flight=0))


def test_latency_from_larger_requests_is_explained_and_raises_no_alert(rig):
    readings = rig.run(10, reads=40, read_ms=25, size=256 * 1024)
    assert not any(reading.problems for reading in readings)
    assert all("size grew from 4K to 256K" in reason(reading) for reading in readings)
    assert readings[0].read.saturation is None


def test_a_deep_queue_of_larger_requests_is_still_saturation(rig):
    assert rig.run(3, reads=400, read_ms=160, size=256 * 1024)[-1].state is State.SATURATED


def test_the_start_of_fsyncs_is_not_a_slow_disk():
    rig = Rig()
    rig.run(30, writes=2000, write_ms=0.1)
    assert set(states(rig.run(10, writes=200, write_ms=4, flushes=100))) == {"ok"}


def test_a_cgroup_at_its_limit_throttles_an_idle_looking_disk(rig):
    limit = LimitUse("sda", "/app.slice", "riops", 50, 49)
    reading = rig.run(2, limits=[limit], reads=49, read_ms=5)[-1]
    assert reading.state is State.THROTTLED
    assert reason(reading) == "cgroup /app.slice is at its limit of 50 read IOPS"
    assert rig.run(5, limits=[limit._replace(rate=30)], reads=30, read_ms=5)[-1].state is State.OK


def test_a_flat_rate_under_a_growing_queue_is_named_as_a_ceiling(rig):
    readings = [rig.run(1, reads=3000, read_ms=latency_ms)[0] for latency_ms in (8, 10, 14, 18, 24, 30)]
    assert "capped at 3.0k IOPS" in reason(readings[-1])
    later = reason(rig.run(6, **DEEP)[-1])
    assert "capped at 3.0k" not in later
    assert "flat 3.0k" not in later


def test_a_problem_in_the_first_interval_is_marked_as_present_at_launch():
    rig = Rig(past={"reads": 10_000, "read_ms": 5, "busy_ms": 50_000, "in_flight": 0})
    assert rig.run(3, **DEEP)[-1].onset.at_launch
    assert rig.snapshots[-1].entries[0].state is State.SATURATED


def headline(rig):
    return assess(rig.snapshots[-1], Scope()).state


def test_a_disk_that_completes_requests_only_now_and_then_stays_stalled(rig):
    readings = [r for _ in range(10) for r in rig.run(1, in_flight=4) + rig.run(1, reads=4, read_ms=2000, in_flight=4)]
    assert set(states(readings[2:])) == {"stalled"}
    assert rig.run(2, **HEALTHY)[-1].state is State.OK


def test_requests_that_hang_while_others_complete_are_a_stall(rig):
    assert rig.run(5, reads=5, read_ms=5, in_flight=64, busy_ms=1000)[-1].state is State.STALLED
    assert headline(rig) is State.STALLED


def test_saturation_at_less_than_full_util_is_no_burst(rig):
    assert rig.run(4, reads=100, read_ms=70, busy_ms=700)[-1].state is State.SATURATED


def test_latency_far_beyond_what_the_queue_explains_is_slow(rig):
    assert rig.run(3, reads=9, read_ms=1000)[-1].state is State.SLOW


@pytest.mark.parametrize(
    ("work", "state"),
    [
        ({"writes": 2, "write_ms": 500, "size": 256 * 1024}, State.SLOW),
        ({"writes": 12, "write_ms": 80, "flushes": 12}, State.SLOW),
        ({"writes": 22, "write_ms": 45, "flushes": 22}, State.UNKNOWN),
    ],
)
def test_heavier_requests_explain_only_a_limited_rise_in_latency(work, state):
    rig = Rig()
    rig.run(30, writes=500, write_ms=1)
    assert rig.run(60, **work)[-1].state is state


def test_fsyncs_do_not_make_a_volume_slow_although_only_its_disk_counts_the_flushes():
    rig = Rig("sda", "dm-0")
    for second in range(40):
        work = {"writes": 2000, "write_ms": 0.2} if second < 30 else {"writes": 200, "write_ms": 4}
        rig.work("sda", flushes=100 * (second >= 30), **work)
        assert not rig.run(1, "dm-0", **work)[0].state.is_alarm
