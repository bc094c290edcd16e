"""For any sequence of workloads, all outputs report the same state, problems and culprits."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import LimitUse
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.targets import Targets
from iotop_sat.history.store import History
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.output.check import Status, Thresholds, check
from iotop_sat.output.plain import plain_block
from iotop_sat.output.prometheus import SnapshotCollector
from iotop_sat.output.report.page import banner_of
from iotop_sat.render.text import to_ascii
from iotop_sat.render.words.latency import CLASS_ADVICE
from iotop_sat.sources.source import Source
from iotop_sat.summary import incident_summary, summary
from iotop_sat.ui.controller import Controller
from tests.screen.conftest import text_of
from tests.support.running import iosat
from tests.support.synthetic import Rig

WORKLOADS = {
    "idle": {},
    "healthy": {"reads": 200, "read_ms": 5},
    "busy": {"reads": 400, "read_ms": 8},
    "saturated": {"reads": 800, "read_ms": 40},
    "slow": {"reads": 20, "read_ms": 50},
    "stalled": {"in_flight": 12},
    "partly hung": {"reads": 5, "read_ms": 5, "in_flight": 64, "busy_ms": 1000},
    "throttled": {"reads": 50, "read_ms": 5},
}
DEVICES = DevicesSeen(
    (
        DeviceMetadata("sda", mounts=("/data",)),
        DeviceMetadata("dm-0", "stacked", "vg-data", members=("sda",), mounts=("/data",), is_counted_below=True),
        DeviceMetadata("sdb", mounts=("/",)),
    )
)
SCAN = ProcessScan(
    (
        ProcessIo(11, "backup", read_bytes_per_s=3e6, devices=("sda",)),
        ProcessIo(12, "shop", read_bytes_per_s=1e4, blocked_threads=1, devices=("sda",)),
    )
)
STATUSES = {None: (Status.OK, Status.UNKNOWN), "warning": (Status.WARNING,), "critical": (Status.CRITICAL,)}

phases = st.tuples(st.sampled_from(sorted(WORKLOADS)), st.sampled_from(sorted(WORKLOADS)), st.integers(1, 6))
scenarios = st.tuples(st.sampled_from([0, 5]), st.lists(phases, min_size=1, max_size=5))
targets = st.sampled_from([(), ("dm-0",), ("sdb",)])


def snapshots_of(scenario, names):
    """Return the snapshots of a scenario: some healthy seconds, then phases. dm-0 is stacked on sda."""
    healthy_s, later = scenario
    rig = Rig("sda", "dm-0", "sdb")
    for sda_workload, sdb_workload, seconds in [("healthy", "healthy", healthy_s), *later]:
        workloads = {"sda": sda_workload, "dm-0": sda_workload, "sdb": sdb_workload}
        limits = tuple(
            LimitUse(name, "/app", "riops", 50, 50) for name in ("sda", "sdb") if workloads[name] == "throttled"
        )
        for _ in range(seconds):
            for name, workload in workloads.items():
                rig.work(name, **WORKLOADS[workload])
            rig.tick(events=(DEVICES, SCAN, Targets(names)), records={"limits": limits})
    return rig.snapshots


def metrics_of(snapshot):
    collector = SnapshotCollector(Scope())
    collector.add(snapshot)
    return [sample for family in collector.collect() for sample in family.samples if sample.value]


def assert_state_agrees_with_verdict_and_devices(line):
    rows = {each["state"] for each in line["devices"]}
    if line["state"] in ("idle", "ok"):
        assert rows <= {"idle", "ok"}
        assert "cannot tell" not in line["verdict"]
        assert any(phrase in line["verdict"] for phrase in ("not the problem", "No alert: ", "is healthy, but"))
    else:
        assert line["state"] in rows
        assert "not the problem" not in line["verdict"]


@given(scenarios, targets)
def test_all_outputs_agree_about_each_sample(scenario, names):
    source = Source(Scope(), History())
    screen = Controller(source)
    for snapshot in snapshots_of(scenario, names):
        line = json.loads(json_line(snapshot, Scope()))
        state, sentence, problems = line["state"].upper(), line["verdict"], line["problems"]
        source.history.add(snapshot)
        shown, plain = text_of(screen, 400, 50), plain_block(snapshot, Scope())
        pasted, metrics = summary(snapshot, Scope(), []), metrics_of(snapshot)

        headline, *below = shown.splitlines()[2:]
        word = "PENDING" if "An alert follows" in sentence and not problems else state
        if problems:  # on the screen, the cause, the impact and the other problems have lines of their own
            assert headline.startswith(f" {word:<11}{sentence.partition('. ')[0]}")
            assert sum(row.startswith(" Also ") for row in below) == len(problems) - 1
        else:
            assert headline == f" {word:<11}{sentence.replace(f' {CLASS_ADVICE}.', '')}"
        assert plain.splitlines()[1] == f"{state}  {sentence}"
        assert pasted.splitlines()[1] == to_ascii(f"{state}: {sentence}")
        assert [each.labels["state"] for each in metrics if each.name == "iosat_state"] == [line["state"]]
        assert [each.labels for each in metrics if each.name == "iosat_problem"] == [
            {key: problem[key] for key in ("kind", "device", "mount", "severity")} for problem in problems
        ]

        assert line["state"] == problems[0]["kind"] if problems else line["state"] in ("idle", "ok", "busy", "unknown")
        assert (
            not any(each["state"] in ("slow", "saturated", "stalled", "throttled") for each in line["devices"])
            or problems
        )
        assert_state_agrees_with_verdict_and_devices(line)
        assert all(problem["text"] in plain for problem in problems[1:])
        culprits = [each["name"] for problem in problems[:1] for each in problem["causing"]]
        if problems:
            for text, mark in ((shown, "CAUSING "), (plain, "CAUSING  "), (pasted, "Causing: ")):
                assert [name for name in ("backup", "shop") if mark + name in text] == culprits


@given(scenarios, targets)
def test_all_outputs_agree_about_a_time_span(scenario, names):
    snapshots, review, history = snapshots_of(scenario, names), Review(Scope()), History()
    for snapshot in snapshots:
        review.add(snapshot)
        history.add(snapshot)
    lines = [json.loads(json_line(snapshot, Scope())) for snapshot in snapshots]
    problems = [problem for line in lines for problem in line["problems"]]
    status, plugin_line = check(snapshots, Scope(), Thresholds())
    banner = banner_of(review.outcome())

    assert (incident_summary(history, Scope()) is not None) == bool(problems)
    assert (banner.state in ("ok", "busy")) == (status is Status.OK)
    assert (banner.state == "unknown") == (status is Status.UNKNOWN)
    if banner.state == "ok":
        assert lines[-1]["state"] != "unknown"
    if problems:
        severity = "critical" if any(problem["severity"] == "critical" for problem in problems) else "warning"
        assert status in STATUSES[severity]
        # The report leads with the greatest impact, and `iosat check` with the greatest severity.
        assert banner.state in {problem["kind"] for problem in problems}
        assert any(f" {each['kind']}: " in plugin_line for each in problems if each["severity"] == severity)
    elif len(snapshots) >= 3:  # in a shorter span no alert can fire, so one that is pending throughout counts
        assert status in STATUSES[None]


def partly_hung():
    rig = Rig()
    rig.run(30, **WORKLOADS["healthy"])
    rig.run(300, **WORKLOADS["partly hung"])
    rig.run(5, **WORKLOADS["healthy"])
    return rig.as_capture()


def hung_from_the_start():
    return "Device r/s w/s r_await w_await aqu-sz %util\nsda 0.00 0.00 0.00 0.00 0.00 100.00\n\n" * 30


@pytest.mark.parametrize("log", [partly_hung, hung_from_the_start])
def test_the_report_does_not_rule_out_a_disk_that_may_be_hung(tmp_path, log):
    (tmp_path / "log").write_text(log())
    iosat("report", tmp_path / "log", "-o", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "not the problem" not in page
    assert "stall" in page.partition("</style>")[2]
