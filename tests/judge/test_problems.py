"""The list of problems in the JSON output."""

import json

import pytest

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import LimitUse
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.targets import Targets
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from tests.support.synthetic import Rig

HEALTHY = {"reads": 200, "read_ms": 5}
DEEP = {"reads": 800, "read_ms": 20}
SLOW = {"reads": 20, "read_ms": 50}
HUNG = {"in_flight": 8}
STACK = (
    DeviceMetadata("sda", mounts=("/data",)),
    DeviceMetadata("sda1", "partition", members=("sda",), mounts=("/data",), is_counted_below=True),
    DeviceMetadata("dm-0", "stacked", "vg-data", members=("sda1",), mounts=("/data",), is_counted_below=True),
    DeviceMetadata("sdb", mounts=("/",)),
)
SCAN = ProcessScan(
    (
        ProcessIo(11, "backup", unit="backup.service", read_bytes_per_s=800 * 4096 * 0.9, devices=("dm-0",)),
        ProcessIo(12, "shop", read_bytes_per_s=4096, blocked_threads=1, devices=("dm-0",)),
    )
)


class Host(Rig):
    """A volume on a partition of sda, and sdb by itself, with their baselines known."""

    def __init__(self):
        super().__init__(*(metadata.name for metadata in STACK))
        self.seconds(5, HEALTHY, HEALTHY, events=(DevicesSeen(STACK),))

    def seconds(self, count, stack, sdb=HEALTHY, volume=None, **sample_fields):
        for _ in range(count):
            for name, work in (("sda", stack), ("sda1", stack), ("dm-0", volume or stack), ("sdb", sdb)):
                self.work(name, **work)
            self.tick(**sample_fields)

    def line(self, *targets):
        return json.loads(json_line(self.snapshots[-1], Scope(Targets(targets) if targets else None)))

    def events(self, *targets):
        scope = Scope(Targets(targets) if targets else None)
        return [event for each in self.snapshots for event in json.loads(json_line(each, scope))["events"]]


@pytest.fixture
def host():
    return Host()


def test_a_healthy_host_has_no_problems(host):
    assert host.line()["problems"] == []


def test_a_saturated_stack_is_one_problem_with_its_evidence_and_its_culprit(host):
    host.seconds(4, DEEP, events=(SCAN,))
    (problem,) = host.line()["problems"]
    evidence = problem.pop("evidence")
    backup = {"name": "backup", "pid": 11, "unit": "backup.service", "file": None, "share": pytest.approx(0.9)}
    untraced = dict.fromkeys(["parent", "wait_p95_ms", "sync_p95_ms", "container", "thread"])
    unmeasured = dict.fromkeys(["container", "unit", "operation", "latency_ms", "before_ms", "breach"])
    assert [action["command"] for action in problem.pop("actions")] == [None]
    assert problem == {
        "kind": "saturated",
        "severity": "warning",
        "device": "sda",
        "mount": "/data",
        "since": "2023-11-14T22:13:25.000+00:00",
        "since_source": "iosat",
        "text": "reads take 20ms, 4.0x their baseline (queue depth 16.0). "
        "Also, the disk is capped at 800 IOPS, which looks like a quota. It delays shop",
        "basis": "baseline",
        "cause": "process",
        "cause_evidence": {"iops": 800, "bytes_s": None, "like": None, "fell_from_iops": None, "disk": None},
        "kernel_line": None,
        "causing": [{**backup, **untraced}],
        "waiting": [{"name": "shop", "pid": 12, "unit": None, "waits_for": None, "device_known": True, **untraced}],
        "using": [],
        "hurt": [{"name": "shop", **unmeasured}],
        "blame_source": "estimated",
        "commit_ms": None,
        "felt_on": ["sda1", "dm-0"],
        "together": [],
        "impact": pytest.approx(48),
        "count": 1,
        "easing": False,
    }
    assert (evidence["finding"], evidence["await_ms"], evidence["multiple"]) == ("saturation", 20, 4)


@pytest.mark.parametrize(
    ("work", "limits", "expected"),
    [
        (SLOW, (), ("slow", "warning", "device")),
        (HUNG, (), ("stalled", "critical", "device")),
        (HEALTHY, (LimitUse("sda", "/shop", "riops", 200, 200),), ("throttled", "warning", "limit")),
    ],
)
def test_nobody_is_blamed_for_the_device_or_for_a_limit(host, work, limits, expected):
    host.seconds(4, work, events=(SCAN,), records={"limits": limits})
    (problem,) = host.line()["problems"]
    assert (problem["kind"], problem["severity"], problem["cause"]) == expected
    assert (problem["causing"], [each["name"] for each in problem["waiting"]]) == ([], ["shop"])


def test_a_process_that_remains_after_the_load_ends_is_not_blamed(host):
    host.seconds(4, DEEP, events=(SCAN,))
    host.seconds(1, {"reads": 1, "read_ms": 5}, events=(ProcessScan(SCAN.processes[1:]),))
    (problem,) = host.line()["problems"]
    assert (problem["easing"], [each["name"] for each in problem["causing"]]) == (True, ["backup"])


def test_the_worst_problem_is_first_and_a_target_shows_only_those_of_its_stack(host):
    host.seconds(4, DEEP, sdb=HUNG)
    assert [each["device"] for each in host.line()["problems"]] == ["sdb", "sda"]
    assert [each["device"] for each in host.line("dm-0")["problems"]] == ["sda"]
    assert [event.split(":")[0] for event in host.events("dm-0")] == ["sda saturated"]


def test_a_slow_disk_does_not_explain_away_a_stalled_volume(host):
    host.seconds(4, SLOW, volume=HUNG)
    assert [(each["kind"], each["device"]) for each in host.line()["problems"]] == [
        ("stalled", "dm-0"),
        ("slow", "sda"),
    ]


def test_the_timeline_has_one_line_for_each_change(host):
    for work in (DEEP, HUNG, DEEP, HEALTHY):
        host.seconds(5, work)
    assert [event.split(":")[0] for event in host.events()] == [
        "sda saturated",
        "sda stalled",
        "sda saturated",
        "sda recovered, and is ok",
    ]
    onsets_s = [entry.onset.clock_s for snapshot in host.snapshots for entry in snapshot.entries]
    assert onsets_s == sorted(onsets_s)
