import pytest

from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.bench_results import SweepStep, SweepUpdate
from iotop_sat.data.events import BaselinesSet, CaptureAsked, OwnLoad
from iotop_sat.judge.states import State
from iotop_sat.render.capture import describe_refusal
from iotop_sat.render.device_reason import reason
from tests.support.synthetic import Rig

QUIET_PAST = {"reads": 10_000, "read_ms": 5, "busy_ms": 50_000, "in_flight": 0}


def captured(rig, **work):
    rig.run(10, events=[CaptureAsked("sda", 10)], **work)
    return rig.snapshots[-1].capture


def test_latency_is_averaged_over_the_whole_capture_on_a_sub_millisecond_disk():
    (baseline,) = captured(Rig(), reads=30, read_ms=0.08).baselines
    assert (baseline.await_ms, baseline.source) == (pytest.approx(0.08, rel=0.05), "captured")


def test_reads_and_writes_get_separate_baselines():
    found = captured(Rig(), reads=100, read_ms=1, writes=100, write_ms=4).baselines
    assert [(each.direction, each.await_ms) for each in found] == [("read", 1), ("write", 4)]


@pytest.mark.parametrize(
    ("work", "why"),
    [
        ({"reads": 800, "read_ms": 20}, "under load"),
        ({"reads": 100, "read_ms": 5, "busy_ms": 20}, "under load"),
        ({"reads": 2, "read_ms": 5}, "too little I/O"),
        ({"in_flight": 3}, "stalled"),
    ],
)
def test_an_unsuitable_capture_is_refused_with_the_reason(work, why):
    assert why in describe_refusal(captured(Rig(), **work))


def test_the_average_since_boot_is_used_until_a_baseline_is_learned():
    readings = Rig(past=QUIET_PAST).run(4, reads=200, read_ms=4)
    assert [reading.read.baseline.source for reading in readings] == ["since-boot"] * 2 + ["learned"] * 2
    assert "their average since boot" in reason(readings[0])


@pytest.mark.parametrize(
    "past",
    [
        {"reads": 20, "read_ms": 5, "busy_ms": 100},
        {"reads": 10**9, "read_ms": 0.001, "busy_ms": 10**9},
    ],
    ids=["too few requests", "wrapped counter"],
)
def test_an_implausible_average_since_boot_is_not_used(past):
    reading = Rig(past={**past, "in_flight": 0}).run(5, reads=800, read_ms=20)[-1]
    assert (reading.state, reading.read.baseline, reading.read.saturation) == (State.UNKNOWN, None, None)
    assert "--class" in reason(reading)


def test_a_long_uptime_under_the_same_load_shows_health_but_gives_no_baseline():
    rig = Rig(past={"reads": 10**6, "read_ms": 20, "busy_ms": 10**6, "in_flight": 0})
    reading = rig.run(5, reads=800, read_ms=20)[-1]
    assert (reading.state, reading.read.baseline, reading.read.saturation) == (State.OK, None, None)


@pytest.mark.parametrize(
    ("incident", "state"),
    [({"reads": 800, "read_ms": 20}, State.SATURATED), ({"reads": 40, "read_ms": 25}, State.SLOW)],
)
@pytest.mark.parametrize("known_from", ["boot", "learning"])
def test_an_hour_long_incident_does_not_become_the_baseline(known_from, incident, state):
    rig = Rig(past=QUIET_PAST if known_from == "boot" else None)
    rig.run(5 * (known_from == "learning"), reads=200, read_ms=5)
    last = rig.run(3600, **incident)[-1]
    assert (last.state, last.read.baseline.await_ms) == (state, pytest.approx(5))


def test_a_gradual_slowdown_does_not_raise_the_baseline():
    rig = Rig()
    for step in range(200):
        last = rig.run(5, reads=30, read_ms=5 * 1.01**step)[-1]
    assert last.state is State.SLOW
    assert last.read.baseline.await_ms < 5.5


def test_a_baseline_learned_from_a_slow_disk_falls_when_the_disk_recovers():
    rig = Rig()
    rig.run(10, reads=40, read_ms=25)
    assert rig.run(10, reads=200, read_ms=5)[-1].read.baseline.await_ms == pytest.approx(5)


def test_a_latency_too_high_for_any_disk_is_not_learned_even_as_a_first_baseline():
    last = Rig().run(60, reads=10, read_ms=100)[-1]
    assert (last.state, last.read.baseline) == (State.SLOW, None)


def test_a_period_of_cached_reads_does_not_make_normal_reads_look_slow():
    rig = Rig()
    rig.run(60, reads=100, read_ms=8)
    rig.run(120, reads=3000, read_ms=0.25)
    assert rig.run(10, reads=100, read_ms=8)[-1].problems == ()


def test_a_sweeps_first_step_is_the_baseline_only_while_the_sweep_runs():
    rig = Rig()
    sweep = SweepUpdate("sda", "/", "read", 4096, (1, 16), 5, (SweepStep(1, 200, 5, 6, 7, await_ms=5),))
    rig.run(1, events=[OwnLoad(("sda",))], reads=200, read_ms=5)
    assert rig.run(3, events=[sweep], reads=800, read_ms=20)[-1].read.saturation == 4
    assert rig.run(1, events=[sweep._replace(done=True)], reads=800, read_ms=20)[-1].read.baseline is None


def test_no_baseline_is_learned_from_iosats_own_load():
    rig = Rig()
    rig.run(20, events=[OwnLoad(("sda",))], writes=100, write_ms=9)
    assert rig.run(2, events=[OwnLoad(())], writes=100, write_ms=9)[-1].write.baseline is None


def test_a_saved_baseline_overrides_a_learned_one_and_gives_headroom():
    saved = BaselinesSet("sda", (Baseline("read", 2, 4096, "captured", 500),), Capacity("read", 4096, 4, 1000))
    reading = Rig().run(60, events=[saved], reads=250, read_ms=1)[-1]
    assert (reading.read.saturation, reading.headroom_pct) == (0.5, 75)
