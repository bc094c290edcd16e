"""Each latency is compared with the best reference at hand, and the verdict names it."""

import json

import pytest

from iotop_sat.data.baselines import Baseline
from iotop_sat.data.events import BaselinesSet, ClassDeclared, DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.targets import Targets
from iotop_sat.judge.assessment import assess
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.measure.device_class import class_of, declared_classes
from iotop_sat.output.as_json import json_line
from iotop_sat.output.check import Status, Thresholds, check
from iotop_sat.output.report.page import banner_of
from iotop_sat.render.explain_page import explain_page
from iotop_sat.render.text import as_text
from tests.support.running import iosat, json_lines, replayed
from tests.support.synthetic import Rig

ALL_CLEAR = "The disks are not the problem"
COMMITS = {"writes": 200, "write_ms": 1.75, "flushes": 100, "flush_ms": 2}
SLOW_COMMITS = {"writes": 46, "write_ms": 21, "flushes": 23, "flush_ms": 24}
NVME = DeviceMetadata("nvme0n1", model="Flash 9000")
SPINNING = DeviceMetadata("sda", model="Platter 4", rotational=True)
CLOUD = DeviceMetadata("nvme1n1", model="Amazon Elastic Block Store")
VIRTUAL = DeviceMetadata("vda", model="virtio")


def last_line(rig):
    return json.loads(json_line(rig.snapshots[-1], Scope()))


def verdict(rig):
    """Return the state, and the basis of the worst problem."""
    line = last_line(rig)
    return line["state"], line["problems"][0]["basis"] if line["problems"] else None


def status_of(rig, seconds=5):
    return check(rig.snapshots[-seconds:], Scope(), Thresholds())[0]


def saved(*baselines):
    return [BaselinesSet("sda", baselines)]


@pytest.mark.parametrize(
    ("metadata", "work", "expected"),
    [
        (VIRTUAL, {"reads": 40_000, "read_ms": 0.5}, ("ok", None)),
        (VIRTUAL, {"reads": 1000, "read_ms": 4}, ("ok", None)),
        (VIRTUAL, {"reads": 250, "read_ms": 16}, ("unknown", None)),
        (VIRTUAL, {"reads": 10, "read_ms": 100}, ("slow", "limits")),
        (VIRTUAL, {"reads": 30, "read_ms": 400}, ("slow", "limits")),
        (VIRTUAL, {"reads": 8, "read_ms": 1000}, ("slow", "limits")),
        (VIRTUAL, {"reads": 1500, "read_ms": 4300}, ("saturated", "limits")),
        (VIRTUAL, {"writes": 39, "write_ms": 1300}, ("slow", "limits")),
        (VIRTUAL, {"reads": 26, "read_ms": 150}, ("slow", "limits")),
        (VIRTUAL, {"reads": 19, "read_ms": 100, "busy_ms": 900}, ("slow", "limits")),
        (VIRTUAL, {"reads": 110, "read_ms": 60}, ("saturated", "limits")),
        (VIRTUAL, {"reads": 3000, "read_ms": 26}, ("saturated", "limits")),
        (NVME, {"reads": 150, "read_ms": 107}, ("slow", "limits")),
        (VIRTUAL, {"reads": 200, "read_ms": 14, "size": 1 << 20}, ("ok", None)),
        (NVME, {"reads": 60, "read_ms": 15}, ("slow", "limits")),
        (NVME, {"reads": 20_000, "read_ms": 6}, ("saturated", "limits")),
        (SPINNING, {"reads": 200, "read_ms": 12}, ("ok", None)),
        (CLOUD, {"reads": 500, "read_ms": 8}, ("ok", None)),
        (CLOUD, {"reads": 3000, "read_ms": 40}, ("saturated", "limits")),
    ],
)
def test_with_no_other_reference_the_limits_of_the_disks_class_decide(metadata, work, expected):
    rig = Rig(metadata.name)
    last = rig.run(5, metadata.name, events=[DevicesSeen((metadata,))], **work)[-1]
    assert verdict(rig) == expected
    assert (last.read.saturation, last.write.saturation) == (None, None)
    assert status_of(rig) is {"ok": Status.OK, "unknown": Status.UNKNOWN}.get(expected[0], Status.WARNING)


def test_between_the_limits_the_verdict_names_the_classes_that_fit_and_class_decides():
    def last(*options):
        return json_lines(
            iosat("replay", "-", "--json", *options, input=f"{HEADER}sda 250 0 16 0 4 100\n\n" * 4).stdout
        )[-1]

    assert "That is normal for a hard disk, and too slow for an SSD." in last()["verdict"]
    states = {name: last("--class", name)["state"] for name in ("hdd", "cloud", "nvme")}
    assert states == {"hdd": "ok", "cloud": "unknown", "nvme": "slow"}


def test_a_declared_class_applies_to_the_named_disks_or_else_to_unidentified_ones():
    metadata = {each.name: each for each in (SPINNING, VIRTUAL)}
    assert {*declared_classes(ClassDeclared("ssd"), metadata)} == {"vda"}
    assert {*declared_classes(ClassDeclared("ssd", Targets(("sda",))), metadata)} == {"sda"}


@pytest.mark.parametrize(
    ("devices", "name"),
    [
        ([NVME], "nvme"),
        ([NVME._replace(model=None)], "unknown"),
        ([NVME._replace(model="QEMU NVMe Ctrl")], "unknown"),
        ([CLOUD], "cloud"),
        ([SPINNING], "spinning"),
        ([SPINNING._replace(rotational=False)], "ssd"),
        ([SPINNING._replace(model="Virtual disk", rotational=False)], "unknown"),
        ([DeviceMetadata("sda1", "partition", members=("sda",)), SPINNING], "spinning"),
        ([DeviceMetadata("dm-0", "stacked", members=("nvme0n1",)), NVME], "unknown"),
        ([DeviceMetadata("md0", "stacked", members=("nvme1n1", "sda")), CLOUD, SPINNING], "spinning"),
    ],
)
def test_the_class_comes_from_sysfs(devices, name):
    assert class_of(devices[0].name, {each.name: each for each in devices}).name == name


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"reads": 214, "read_ms": 56}, ("slow", "earlier")),
        ({"reads": 1350, "read_ms": 8}, ("saturated", "earlier")),
        ({"reads": 4000, "read_ms": 5.5}, ("ok", None)),
    ],
    ids=["throughput falls", "stays flat", "rises in step"],
)
def test_an_earlier_steady_period_is_a_reference_even_under_load(later, expected):
    rig = Rig()
    rig.run(22, reads=1350, read_ms=2)
    assert rig.run(3, **later)[-1].read.saturation is None
    assert verdict(rig) == expected


def test_a_gradual_slowdown_under_load_does_not_raise_the_reference():
    rig = Rig()
    for step in range(200):
        rig.run(3, reads=round(4000 / 1.01**step), read_ms=1.01**step)
    assert verdict(rig) == ("slow", "earlier")


def test_cached_reads_under_load_do_not_make_normal_reads_look_slow():
    rig = Rig()
    for seconds, latency_ms in ((60, 5), (60, 0.25), (10, 5)):
        rig.run(seconds, reads=round(4000 / latency_ms), read_ms=latency_ms)
    assert verdict(rig) == ("ok", None)


def test_a_baseline_stays_settled_while_other_sizes_are_learned():
    rig = Rig()
    rig.run(60, reads=100, read_ms=8)
    rig.run(3, reads=100, read_ms=9, size=128 * 1024)
    rig.run(20, reads=3000, read_ms=0.25)
    assert rig.run(10, reads=100, read_ms=8)[-1].read.saturation == pytest.approx(1)


def test_a_disk_that_turns_slow_under_many_threads_is_not_called_saturated():
    rig = Rig()
    rig.run(10, reads=600, read_ms=1.5)
    rig.run(3, reads=222, read_ms=54)
    assert verdict(rig) == ("slow", "baseline")


def run_together(rig, seconds, workloads, events=()):
    for second in range(seconds):
        for name, work in workloads.items():
            rig.work(name, **work)
        rig.tick(events=() if second else tuple(events))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"writes": 44, "write_ms": 2}, ("slow", "peers")),
        ({"writes": 44, "write_ms": 15}, ("unknown", None)),
        ({"writes": 400, "write_ms": 2}, ("unknown", None)),
        ({"writes": 44, "write_ms": 2, "reads": 300, "read_ms": 1}, ("unknown", None)),
    ],
    ids=["a twin", "a twin nearly as slow", "another workload", "with reads as well"],
)
def test_only_a_disk_with_a_similar_workload_is_a_peer(other, expected):
    rig = Rig("sda", "sdb")
    run_together(rig, 60, {"sda": {"writes": 44, "write_ms": 22}, "sdb": other})
    assert verdict(rig) == expected


def test_flash_is_no_peer_of_the_spinning_disk_that_it_mirrors():
    metadata = (
        SPINNING,
        NVME,
        DeviceMetadata("md0", "stacked", model="raid1", members=("sda", "nvme0n1"), is_counted_below=True),
    )
    rig, platter = Rig("sda", "nvme0n1", "md0"), {"writes": 80, "write_ms": 9}
    run_together(
        rig, 9, {"sda": platter, "md0": platter, "nvme0n1": {"writes": 80, "write_ms": 0.1}}, [DevicesSeen(metadata)]
    )
    assert verdict(rig) == ("ok", None)


def test_a_baseline_saved_with_flushes_keeps_detecting_slow_commits():
    rig = Rig()
    rig.run(300, events=saved(Baseline("write", 1.75, 4096, "probed", 500, flushing=True)), **SLOW_COMMITS)
    assert (verdict(rig), status_of(rig)) == (("slow", "baseline"), Status.WARNING)


def test_a_baseline_saved_without_flushes_leaves_slow_commits_unknown():
    rig = Rig()
    rig.run(300, events=saved(Baseline("write", 1.5, 4096, "probed", 500)), **SLOW_COMMITS)
    assert verdict(rig) == ("unknown", None)


def test_slow_flushes_are_found_among_many_plain_writes():
    rig = Rig()
    rig.run(10, writes=600, write_ms=1.5, flushes=20, flush_ms=1)
    rig.run(5, writes=600, write_ms=2.5, flushes=20, flush_ms=30)
    assert (verdict(rig), status_of(rig)) == (("slow", "baseline"), Status.WARNING)
    assert "flushes take 30ms, 30x their baseline" in last_line(rig)["verdict"]


def test_a_greater_share_of_flushes_is_not_a_slower_disk():
    rig = Rig()
    rig.run(30, writes=400, write_ms=2, flushes=48, flush_ms=15, events=[ClassDeclared("hdd")])
    rig.run(10, writes=120, write_ms=7.6, flushes=60, flush_ms=15)
    assert verdict(rig) == ("ok", None)
    assert "more of the writes are cache flushes" in last_line(rig)["verdict"]


def test_larger_writes_that_queue_alert_in_three_seconds_and_are_dated_from_their_start():
    rig = Rig()
    rig.run(20, **COMMITS)
    readings = rig.run(3, writes=150, write_ms=30, size=400 * 1024, flushes=30, flush_ms=4)
    assert [reading.state.word for reading in readings] == ["busy", "busy", "saturated"]
    assert readings[-1].onset.clock_s == 20


def test_healthy_reads_do_not_hide_slow_writes_that_make_up_most_of_the_queue():
    rig = Rig(past={"reads": 10_000, "read_ms": 1, "busy_ms": 10_000, "in_flight": 0})
    rig.run(5, reads=40, read_ms=1, writes=20, write_ms=50)
    assert (verdict(rig), status_of(rig)) == (("unknown", None), Status.UNKNOWN)
    assert last_line(rig)["verdict"].startswith("sda: writes take 50ms")


@pytest.mark.parametrize(("latency_ms", "state"), [(2, "ok"), (20, "unknown")])
def test_a_baseline_learned_in_this_run_does_not_prove_health(latency_ms, state):
    rig = Rig()
    assert rig.run(60, reads=900 // latency_ms, read_ms=latency_ms)[-1].read.baseline.source == "learned"
    assert verdict(rig) == (state, None)


@pytest.mark.parametrize(
    "work",
    [{"reads": 3, "read_ms": 100}, {"reads": 2000, "read_ms": 60, "busy_ms": 80, "in_flight": 0}],
    ids=["three a second", "a short burst"],
)
def test_high_latency_without_impact_gets_neither_an_alert_nor_an_all_clear(work):
    rig = Rig()
    rig.run(10, reads=200, read_ms=2)
    rig.run(60, **work)
    assert not any(snapshot.problems for snapshot in rig.snapshots)
    assert last_line(rig)["verdict"].startswith("No alert: ")


def run_phases(metadata, *phases, past=None):
    rig = Rig(metadata.name, past=past)
    for seconds, work in phases:
        rig.run(seconds, metadata.name, events=[DevicesSeen((metadata,))], **work)
    return rig


STREAM = {"writes": 5000, "write_ms": 3}
FAN_OUT = {"reads": 40, "in_flight": 0}


@pytest.mark.parametrize(
    ("metadata", "before", "after", "state"),
    [
        (VIRTUAL, {**STREAM, "reads": 40, "read_ms": 0.3}, {**STREAM, "reads": 16, "read_ms": 90}, "saturated"),
        (NVME, {**FAN_OUT, "read_ms": 0.45, "busy_ms": 3}, {**FAN_OUT, "read_ms": 45, "busy_ms": 200}, "slow"),
        (NVME, {"reads": 9000, "read_ms": 0.1}, {"reads": 1300, "read_ms": 0.75}, "slow"),
        (NVME, {"writes": 2000, "write_ms": 0.05}, {**COMMITS, "write_ms": 4.5, "flush_ms": 0.1}, "slow"),
        (SPINNING, {"reads": 8000, "read_ms": 0.4}, {"reads": 180, "read_ms": 11}, "ok"),
        (VIRTUAL, {"reads": 100, "read_ms": 8}, {"reads": 42, "read_ms": 23}, "unknown"),
        (VIRTUAL, {"reads": 2000, "read_ms": 4}, {"reads": 2000, "read_ms": 4, "in_flight": 72}, "unknown"),
    ],
    ids=[
        "few reads starve beside many writes",
        "slowness that comes in bursts",
        "a busy fast disk, by under a millisecond",
        "fast flushes do not explain slow writes",
        "seeks after sequential reads",
        "unusual latency, with only a learned baseline",
        "some requests hang beside a deep queue",
    ],
)
def test_a_rise_in_latency_or_queue_depth_gets_no_all_clear(metadata, before, after, state):
    line = last_line(run_phases(metadata, (20, before), (20, after)))
    assert line["state"] == state
    assert not line["verdict"].startswith(ALL_CLEAR)


@pytest.mark.parametrize(("since_boot_ms", "latency_ms"), [(25, 70), (9, 24), (4.5, 4.5)])
def test_an_average_since_boot_that_is_too_slow_for_the_class_gives_no_all_clear(since_boot_ms, latency_ms):
    past = {"reads": 100_000, "read_ms": since_boot_ms, "busy_ms": 100_000 * since_boot_ms, "in_flight": 0}
    rig = run_phases(NVME, (30, {"reads": 900 // latency_ms, "read_ms": latency_ms}), past=past)
    assert not last_line(rig)["verdict"].startswith(ALL_CLEAR)


def test_slow_commits_from_the_start_are_not_learned():
    rig = run_phases(VIRTUAL, (30, {"writes": 18, "write_ms": 58, "flushes": 9, "flush_ms": 42}))
    assert verdict(rig) == ("unknown", None)


def test_the_report_gives_no_all_clear_for_high_latency_that_raised_no_alert():
    review = Review(Scope())
    for snapshot in run_phases(VIRTUAL, (5, {"reads": 3, "read_ms": 120}), (5, {})).snapshots:
        review.add(snapshot)
    sentence = banner_of(review.outcome()).sentence
    assert sentence.startswith("No alert was raised")
    assert "reads take 120ms" in sentence


def test_the_explain_page_has_the_reference_and_the_rule():
    rig = Rig()
    rig.run(22, reads=1350, read_ms=2)
    reading = rig.run(3, reads=214, read_ms=56)[-1]
    page = as_text(explain_page(reading, assess(rig.snapshots[-1], Scope()), rig.snapshots[-1], 200))
    assert "compared with an earlier steady period of this run: 2.0ms" in page
    assert "An alert fires at 6.0ms if requests are queueing, and at 8.0ms if they are not" in page


HEADER = "Device r/s w/s r_await w_await aqu-sz %util\n"


@pytest.mark.parametrize(
    ("rows", "states"),
    [
        (["sda 300 0 200 0 60 100"], ["saturated"]),
        (["sda 9 0 105 0 0.95 95"], ["slow"]),
        (["sda 300 0 200 0 60 33"], ["saturated"]),
        (["sda 0 0 0 0 12 100"], ["stalled"]),
        (["sda 3 0 1 0 17 100"], ["stalled"]),
        (["sda 0 0 0 0 0 100"], ["unknown"]),
        (["sda 0 40 0 30 95 92"], ["unknown"]),
        (["sda 3000 0 0.3 0 60 100"], ["unknown"]),
        (["dm-0 0 6000 0 35 210 12"], ["ok"]),
        (["sda 150 0 3.5 0 0.5 40\nsdb 150 0 3.5 0 0.5 40\nsdc 90 0 62 0 5.6 100"], ["slow"]),
        (["sda 0 80 0 0.2 0.02 2\nsdb 0 80 0 8 0.64 60"], ["unknown"]),
        (["sda 50 0 2 0 0.1 9", "sda 300 0 200 0 60 100"], ["ok", "saturated"]),
        (["sda 50 0 2 0 0.1 9", "sda 300 0 50 0 15 30", "sda 50 0 2 0 0.1 9"], ["ok", "ok", "ok"]),
    ],
)
def test_one_report_of_a_log_is_enough_when_the_evidence_is_clear(rows, states):
    log = "".join(f"{HEADER}{row}\n\n" for row in rows)
    assert [sample["state"] for sample in replayed(log.encode())] == states


@pytest.mark.parametrize(
    ("later", "state"),
    [("60 900 54 9", "saturated"), ("6 300 1.8 21", "slow"), ("60 118 7 3", "ok"), ("60 7 0.42 25", "unknown")],
    ids=["a minute in ten", "two minutes in ten", "a short burst", "reads by day after writes by night"],
)
def test_ten_minute_averages(later, state):
    rows = ["30 2 0.06 6"] * 3 + [later] * 2
    log = "03:00:01 DEV tps await avgqu-sz %util\n"
    log += "".join(f"03:{10 * number}:01 dev8-0 {row}\n" for number, row in enumerate(rows, 1))
    assert replayed(log.encode())[-1]["state"] == state


def test_a_volumes_slow_writes_are_not_attributed_to_a_disks_slow_reads():
    (sample,) = replayed(f"{HEADER}sda 10 0 100 0 1 99\ndm-3 0 400 0 900 360 100\n".encode())
    assert [problem["device"] for problem in sample["problems"]] == ["dm-3", "sda"]
