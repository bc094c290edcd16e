"""A fault is reported on the device that has it, only if it is one, and with the cause that the hardware gives."""

import pytest

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import (
    BlockedTasks,
    DiskHealth,
    DriveHealth,
    FilesystemHealth,
    KernelLine,
    NfsCalls,
    StackHealth,
)
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.samples import SystemCounters
from iotop_sat.render.problems import describe_problem, next_step
from iotop_sat.render.timeline import describe_entry
from tests.judge.test_beyond_counters import HEALTHY, SHARE, TASK, Host
from tests.support.synthetic import Rig

MIRROR = FilesystemHealth("/data", "btrfs", ("sda", "sdb"), errors=4)
SLOW = {"reads": 10, "read_ms": 90}


def test_a_btrfs_error_belongs_to_its_member_or_else_to_no_disk():
    known = MIRROR._replace(member_errors=(("sdb", 4),))
    assert Host().seconds(2, {"filesystems": (known,)}) == [("errors", "sdb", "device")]
    assert Host().seconds(2, {"filesystems": (MIRROR,)}) == [("errors", None, "device")]


@pytest.mark.parametrize(
    ("errors", "is_logged", "unseen", "expected"),
    [
        (2, False, (), "retries"),
        (90, False, (), "retries"),
        (2, True, (), "errors"),
        (2, False, ("kernel-log",), "retries"),
        (90, False, ("kernel-log",), "errors"),
    ],
)
def test_a_drivers_errors_are_failures_only_with_more_evidence(errors, is_logged, unseen, expected):
    host, lines = Host(), (KernelLine("sda", "I/O error", 0, failure_age_s=0),) * is_logged
    host.tick(events=(Origin(unseen=unseen),))
    records = {"disks": (DiskHealth("sda", errors=errors),), "kernel_log": lines}
    assert host.seconds(5, records) == [(expected, "sda", "device")]


def test_retries_do_not_hide_saturation():
    problems = Host().seconds(5, {"disks": (DiskHealth("sda", errors=2),)}, sda={"reads": 200, "read_ms": 160})
    assert [kind for kind, *_ in problems] == ["saturated", "retries"]


def test_many_luns_that_lose_paths_are_one_degraded_problem_for_as_long_as_it_lasts():
    luns = {f"dm-{lun}": tuple(f"path{lun}{letter}" for letter in "abcd") for lun in range(33)}
    metadata = [DeviceMetadata(name, "stacked", members=paths, is_counted_below=True) for name, paths in luns.items()]
    metadata += [DeviceMetadata(path, path_of=name) for name, paths in luns.items() for path in paths]
    rig = Rig(*(each.name for each in metadata))
    rig.tick(events=(DevicesSeen(tuple(metadata)),))
    down = [path for paths in luns.values() for path in paths[:2]]
    disks = tuple(DiskHealth(path, "transport-offline") for path in down)
    rig.tick(records={"disks": (DiskHealth(down[0], timeouts=1),)})
    lines = tuple(KernelLine(path, "I/O error", 0, failure_age_s=0) for path in down)
    stacks = tuple(
        StackHealth("multipath", name, members=paths[2:], lost=paths[:2], is_degraded=True, wanted=4, missing=2)
        for name, paths in luns.items()
    )
    for reported in [0, 2] + [33] * 40:  # the paths are seen to be down first, and the devices then one by one
        rig.tick(records={"disks": disks, "kernel_log": lines, "stacks": stacks[:reported]})
    (problem,) = rig.snapshots[-1].problems
    timeline = [describe_entry(entry) for snapshot in rig.snapshots for entry in snapshot.entries]
    assert (problem.kind.name, len(problem.together)) == ("degraded", 32)
    assert len(timeline) == 2
    assert all("degraded:" in line for line in timeline)


def test_a_san_volume_that_slows_down_is_not_excused_as_a_hard_disk():
    rig = Rig()
    rig.tick(events=(DevicesSeen((DeviceMetadata("sda", model="VV", rotational=True, transport="fc"),)),))
    rig.run(30, reads=1000, read_ms=0.4)
    assert rig.run(6, reads=80, read_ms=12)[-1].state.word == "slow"


@pytest.mark.parametrize(
    ("calls", "silent_s", "writeback_mb", "is_stalled"),
    [(1, 1.5, 0, False), (1, 3, 0, True), (1, 8, 400, False), (1, 30, 4000, True), (2, 1, 400, True)],
)
def test_a_single_nfs_call_is_allowed_the_time_of_a_commit(calls, silent_s, writeback_mb, is_stalled):
    records = {"nfs_calls": (NfsCalls(SHARE, "files", unanswered=calls, silent_s=silent_s),)}
    snapshot = Host().tick(records=records, system=SystemCounters(writeback_bytes=writeback_mb * 10**6))
    assert bool(snapshot.problems) == is_stalled


def test_a_blocked_task_quotes_the_hung_task_detector():
    host, line = Host(), KernelLine("", "INFO: task shop:7 blocked for more than 120 seconds.", 1)
    host.seconds(2, {"blocked_tasks": BlockedTasks((TASK._replace(site="direct"),)), "kernel_log": (line,)})
    assert host.line()["problems"][0]["kernel_line"] == line.text


def slow_disk_with(**report):
    host = Host()
    host.seconds(5, sda=SLOW)
    host.seconds(2, {"drives": (DriveHealth("sda", **{"age_s": 1, "measured_s": 60, **report}),)}, sda=SLOW)
    return host.snapshots[-1].problems[0]


@pytest.mark.parametrize(
    ("limit", "cause", "says", "advises"),
    [
        ("thermal", "thermal", "slowed itself to cool down for 80% of the last measured 60s", "fans"),
        ("volume-iops", "quota", "EBS volume's IOPS limit for 80%", "modify-volume --iops"),
        ("instance-throughput", "quota", "EC2 instance's throughput limit for 80%", "larger instance type"),
    ],
)
def test_a_limit_that_the_drive_reports_is_the_cause(limit, cause, says, advises):
    problem = slow_disk_with(limited_pct=((limit, 80.0), ("volume-throughput", 12.0)))
    assert (problem.cause, says in describe_problem(problem), advises in next_step(problem)) == (cause, True, True)


@pytest.mark.parametrize(
    "report",
    [{"limited_pct": (("thermal", 2.0),)}, {"age_s": 30}, {"measured_s": 86_400}],
    ids=["barely", "before the problem", "at some time in a day"],
)
def test_a_limit_that_may_not_be_of_this_problem_is_not_its_cause(report):
    assert slow_disk_with(**{"limited_pct": (("thermal", 80.0),), **report}).cause == "device"


def test_a_limit_is_no_problem_while_latency_is_normal():
    drive = DriveHealth("sda", 1, measured_s=60, limited_pct=(("volume-iops", 80.0),))
    assert Host().seconds(5, {"drives": (drive,)}, sda=HEALTHY) == []


def test_both_of_amazons_limits_are_named_if_both_were_hit():
    problem = slow_disk_with(limited_pct=(("volume-iops", 91.0), ("instance-iops", 90.0)))
    assert "also was at the EC2 instance's IOPS limit" in describe_problem(problem)
    assert "will not help" not in next_step(problem)


def test_a_failed_array_is_reported_even_if_nothing_uses_it():
    rig, failed = Rig("md0"), StackHealth("raid5", "md0", is_broken=True, wanted=4, missing=2)
    assert [each.kind.name for each in rig.tick(records={"stacks": (failed,)}).problems] == ["errors"]
