import pytest

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.scope import Scope
from iotop_sat.measure.ceilings import ceiling_of
from iotop_sat.sources.demo.hardware import CLOUD, HARDWARE, NVME
from iotop_sat.sources.demo.scenarios import SCENARIOS, Step, readers
from iotop_sat.sources.demo.source import DemoSource
from tests.support.running import iosat, json_lines


def step_ends(steps):
    snapshots, ends, second = list(DemoSource(steps, started_s=0).play()), [], 0
    for step in steps:
        second += int(step.seconds)
        ends.append(snapshots[second - 1])
    return ends


def test_the_simulated_nvme_is_like_the_intel_750_below_and_beyond_its_knee():
    ends = step_ends([Step("", NVME, readers(threads)) for threads in (1, 4, 64, 256)])
    assert [end.readings["nvme0n1"].read.saturation for end in ends] == pytest.approx([1, 1.07, 3.6, 13.9], rel=0.1)


@pytest.mark.parametrize("hardware", HARDWARE, ids=lambda each: each.name)
@pytest.mark.parametrize("threads", [1, 4, 16, 64, 256])
def test_requests_wait_only_if_every_slot_is_busy_or_the_quota_is_reached(hardware, threads):
    source = DemoSource([Step("", hardware, readers(threads), seconds=4)], started_s=0)
    list(source.play())
    queue = source.slide().queue
    assert round(queue.waiting) == 0 or round(queue.busy) == queue.slots or queue.is_at_quota
    assert queue.waiting + queue.busy == pytest.approx(threads, rel=0.1)


@pytest.mark.parametrize(
    ("scenario", "states"),
    [
        ("util", "ok ok saturated"),
        ("neighbour", "ok saturated saturated ok"),
        ("hidden", "ok saturated saturated saturated"),
        ("stall", "ok stalled stalled ok"),
        ("failing", "ok failing failing"),
        ("fsync", "idle ok ok ok"),
    ],
)
def test_each_step_ends_in_the_state_that_its_caption_describes(scenario, states):
    ends = step_ends(SCENARIOS[scenario])
    assert [assess(end, Scope()).state.word for end in ends] == states.split()


def test_the_captions_quote_the_simulated_figures():
    one, four, many = (end.readings["nvme0n1"] for end in step_ends(SCENARIOS["util"]))
    assert (round(one.util_pct), round(four.iops / one.iops), round(many.iops / one.iops)) == (99, 4, 18)
    healthy, failing, _ = (end.readings["sdb"] for end in step_ends(SCENARIOS["failing"]))
    assert (round(failing.iops / healthy.iops), round(healthy.read.await_ms / failing.read.await_ms)) == (2, 2)


def test_a_stall_ends_with_one_interval_of_very_high_latency():
    latencies_ms = [each.readings["xvdf"].read.await_ms or 0 for each in DemoSource(SCENARIOS["stall"]).play()]
    assert [round(latency_ms / 1000) for latency_ms in latencies_ms if latency_ms > 2] == [11]


def test_p95_grows_faster_than_mean_latency():
    readings = [end.readings["nvme0n1"] for end in step_ends(SCENARIOS["tail"])]
    ratios = [reading.tail(reading.read).p95_ms / reading.read.await_ms for reading in readings]
    assert ratios == sorted(ratios)
    assert ratios[-1] > 1.6 * ratios[0]


def test_fsync_is_faster_on_each_successive_device():
    source = DemoSource(SCENARIOS["fsync"], started_s=0)
    list(source.play())
    hard_disk, sata, nvme = (row.latency_ms for row in source.slide().results)
    assert hard_disk > 3 * sata > 9 * nvme


def test_the_cloud_volume_reaches_its_iops_limit():
    last = step_ends([Step("", CLOUD, readers(threads), 4) for threads in (1, 8, 32)])[-1].readings["xvdf"]
    assert ceiling_of(last.window).iops == pytest.approx(3000, rel=0.03)


def test_the_demo_is_repeatable_is_marked_as_simulated_and_saves_no_state(tmp_path):
    one, other = (json_lines(iosat("demo", "stall", "--json").stdout) for _ in range(2))
    assert [sample["devices"] for sample in one] == [sample["devices"] for sample in other]
    assert all(sample["simulated"] for sample in one)
    assert not (tmp_path / "state").exists()
