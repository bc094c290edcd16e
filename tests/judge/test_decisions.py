"""Ranking, shared causes, peers on a shelf, and what counts as an incident's time."""

import json

import pytest

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import ArraySync, StackHealth
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from tests.support.running import iosat, replayed
from tests.support.synthetic import Rig

HEALTHY, SLOW = {"reads": 500, "read_ms": 1}, {"reads": 30, "read_ms": 30}
HEADER = "Device r/s w/s r_await w_await aqu-sz %util\n"


def run(rig, seconds, workloads, **sample_fields):
    for _ in range(seconds):
        for name, work in workloads.items():
            rig.work(name, **work)
        rig.tick(**sample_fields)
    return json.loads(json_line(rig.snapshots[-1], Scope()))


def timed_log(*periods):
    """Return an iostat log of sda. Each period is (first minute of the day, minutes, IOPS, latency in ms)."""
    return "".join(
        f"2024-03-14T{minute // 60:02}:{minute % 60:02}:00+0000\n"
        f"{HEADER}sda {iops} 0 {ms} 0 {iops * ms / 1000} {min(100, iops * ms / 10)}\n\n"
        for first, minutes, iops, ms in periods
        for minute in range(first, first + minutes)
    )


def test_many_disks_that_slow_down_together_are_one_problem():
    names = [f"sd{letter}" for letter in "abcdefgh"]
    rig = Rig(*names)
    run(rig, 10, dict.fromkeys(names, HEALTHY))
    line = run(rig, 5, dict.fromkeys(names, SLOW))
    (problem,) = line["problems"]
    assert (problem["cause"], sorted([problem["device"], *problem["together"]])) == ("shared", names)
    assert "7 other" in line["verdict"]


def test_an_incident_keeps_its_start_when_its_kind_changes():
    rig = Rig()
    run(rig, 10, {"sda": HEALTHY})
    (before,) = run(rig, 10, {"sda": {"reads": 2000, "read_ms": 16}})["problems"]
    (after,) = run(rig, 10, {"sda": SLOW})["problems"]
    assert (before["kind"], after["kind"], after["since"]) == ("saturated", "slow", before["since"])


def test_the_summary_leads_with_the_outage_and_not_with_longer_mild_incidents():
    mild = [each for start in range(30, 240, 30) for each in ((start, 12, 150, 6), (start + 12, 18, 500, 1))]
    log = timed_log((0, 30, 500, 1), *mild, (240, 10, 40, 900), (250, 10, 500, 1))
    first = iosat("replay", "-", "--summary", input=log).stdout.partition("\n1. ")[2].partition("\n2. ")[0]
    assert "03:59:00" in first
    assert "900ms" in first


@pytest.mark.parametrize("gap_minutes", [60, 600])
def test_a_gap_in_a_log_does_not_count_as_incident_time(gap_minutes):
    log = timed_log((0, 10, 500, 1), (10, 2, 30, 30), (12 + gap_minutes, 2, 30, 30), (14 + gap_minutes, 5, 500, 1))
    assert "for 4m, not counting a gap in the log" in iosat("replay", "-", "--summary", input=log).stdout


@pytest.mark.parametrize("slow_ms", [1.5, 10])
def test_a_slow_disk_is_found_by_its_peers_when_most_of_the_shelf_is_idle(slow_ms):
    metadata = tuple(DeviceMetadata(f"nvme{number}n1", model="Flash 9000") for number in range(24))
    rig = Rig(*(each.name for each in metadata))
    workloads = {each.name: {"reads": 300, "read_ms": 0.1} for each in metadata[18:]}
    workloads["nvme23n1"]["read_ms"] = slow_ms
    (problem,) = run(rig, 5, workloads, events=(DevicesSeen(metadata),))["problems"]
    assert (problem["kind"], problem["device"], problem["basis"]) == ("slow", "nvme23n1", "peers")


def test_a_scrub_that_delays_nobody_is_no_problem():
    metadata = (
        DeviceMetadata("md0", "stacked", members=("sda", "sdb"), is_counted_below=True),
        DeviceMetadata("sda"),
        DeviceMetadata("sdb"),
    )
    array = StackHealth("raid1", "md0", members=("sda", "sdb"), sync=ArraySync("check", 10, 2 * 10**8))
    rig, scrubbing = Rig("md0", "sda", "sdb"), {"reads": 400, "read_ms": 80, "size": 512 << 10}
    line = run(
        rig, 8, {"sda": scrubbing, "sdb": scrubbing}, events=(DevicesSeen(metadata),), records={"stacks": (array,)}
    )
    assert line["problems"] == []


@pytest.mark.parametrize(("iowait", "state"), [(0, "unknown"), (40, "stalled")])
def test_a_stall_in_a_json_log_needs_iowait(iowait, state):
    disk = {"disk_device": "sda", "r/s": 0, "w/s": 0, "r_await": 0, "w_await": 0, "aqu-sz": 6, "util": 100}
    report = {"avg-cpu": {"user": 1, "iowait": iowait, "idle": 99 - iowait}, "disk": [disk]}
    log = json.dumps({"sysstat": {"hosts": [{"nodename": "db", "statistics": [report] * 5}]}}, indent=1)
    assert replayed(log.encode())[-1]["state"] == state
