import pytest

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.demo.hardware import CLOUD
from iotop_sat.sources.demo.scenarios import SCENARIOS, Step, readers
from iotop_sat.sources.demo.source import DemoSource
from tests.support.running import iosat, json_lines


def step_ends(steps):
    snapshots, ends, second = list(DemoSource(steps, started_s=0).play()), [], 0
    for step in steps:
        second += int(step.seconds)
        ends.append(snapshots[second - 1])
    return ends


def test_the_simulated_nvme_reproduces_the_intel_750():
    multiples = [end.readings["nvme0n1"].read.saturation for end in step_ends(SCENARIOS["knee"])]
    assert multiples == pytest.approx([1, 1.07, 1.5, 3.6, 13.9], rel=0.2)


@pytest.mark.parametrize(
    ("scenario", "states"),
    [("util", "ok ok saturated"), ("neighbour", "ok saturated ok"), ("stall", "ok stalled ok")],
)
def test_a_scenario_shows_what_it_narrates(scenario, states):
    ends = step_ends(SCENARIOS[scenario])
    assert [assess(end, Scope()).state.word for end in ends] == states.split()


def test_the_tail_outgrows_the_mean():
    readings = [end.readings["nvme0n1"] for end in step_ends(SCENARIOS["tail"])]
    ratios = [reading.tail(reading.read).p95_ms / reading.read.await_ms for reading in readings]
    assert ratios == sorted(ratios)
    assert ratios[-1] > 1.6 * ratios[0]


def test_fsync_costs_less_on_each_device_in_turn():
    means = [end.probe.results[0].mean_ms for end in step_ends(SCENARIOS["fsync"])]
    assert means[0] > 3 * means[1] > 9 * means[2]


def test_the_cloud_volume_meets_its_ceiling():
    last = step_ends([Step("", CLOUD, readers(threads), 4) for threads in (1, 8, 32)])[-1].readings["xvdf"]
    assert last.ceiling.iops == pytest.approx(3000, rel=0.03)


def test_it_is_seeded_marked_and_keeps_no_state(tmp_path):
    one, other = (json_lines(iosat("demo", "stall", "--json").stdout) for _ in range(2))
    assert [sample["devices"] for sample in one] == [sample["devices"] for sample in other]
    assert all(sample["simulated"] for sample in one)
    assert not (tmp_path / "state").exists()
