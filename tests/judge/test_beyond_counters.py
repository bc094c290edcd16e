"""Rules that use the collectors' records instead of diskstats. Each kind of problem must reach every output."""

import json

import pytest

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import (
    ArraySync,
    BlockedTask,
    BlockedTasks,
    DiskHealth,
    DriveHealth,
    FilesystemHealth,
    FreeSpace,
    KernelLine,
    LimitUse,
    NfsCalls,
    Paging,
    StackHealth,
)
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.history.store import History
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.output.check import Status, Thresholds, check
from iotop_sat.output.plain import plain_block
from iotop_sat.output.report.page import banner_of
from iotop_sat.render.problems import next_step
from iotop_sat.render.text import to_ascii
from iotop_sat.sources.source import Source
from iotop_sat.summary import incident_summary
from iotop_sat.ui.controller import Controller
from tests.commands.test_agreement import metrics_of
from tests.screen.conftest import text_of
from tests.support.synthetic import Rig

GIB = 1 << 30
SHARE = "files:/home"
METADATA = (
    DeviceMetadata("sda", mounts=("/data",), model="Amazon Elastic Block Store", size_bytes=100 * GIB),
    DeviceMetadata("sdb", mounts=("/data",)),
    DeviceMetadata("md0", "stacked", members=("sda", "sdb"), mounts=("/data",), is_counted_below=True),
    DeviceMetadata("sdc"),
    DeviceMetadata(SHARE, "nfs", mounts=("/home",)),
)
HEALTHY = {"reads": 100, "read_ms": 5}
DATA = FilesystemHealth("/data", "ext4", ("md0",))
ARRAY = StackHealth("raid1", "md0", members=("sda", "sdb"), wanted=2, missing=0)
POOL = StackHealth("zfs", mount="/tank", pool="tank", members=("sdc",))
TASK = BlockedTask(7, "shop", threads=2, blocked_s=3, is_stuck=True, mount="/data", device="md0")
FAILED = KernelLine("sda", "I/O error, dev sda, sector 8", age_s=0, failure_age_s=0)
FULL = {"filesystems": (DATA._replace(space=FreeSpace(GIB, 0)),)}

# For each kind: the records that raise it, its device, the headline's state and the status of `check`.
KINDS = {
    "errors": ({"kernel_log": (FAILED,)}, "sda", "failing", Status.CRITICAL),
    "gone": ({"disks": (DiskHealth("sda", "resetting"),)}, "sda", "failing", Status.CRITICAL),
    "read-only": ({"filesystems": (DATA._replace(stopped="read-only"),)}, "md0", "failing", Status.CRITICAL),
    "full": (FULL, "md0", "failing", Status.WARNING),
    "filling": ({"filesystems": (DATA._replace(space=FreeSpace(9 * GIB, GIB, 0, 9e6)),)}, "md0", "ok", Status.WARNING),
    "frozen": ({"blocked_tasks": BlockedTasks((TASK._replace(site="frozen"),))}, "md0", "stalled", Status.CRITICAL),
    "suspended": ({"stacks": (ARRAY._replace(halt="suspended"),)}, "md0", "stalled", Status.CRITICAL),
    "degraded": ({"stacks": (ARRAY._replace(is_degraded=True, missing=1),)}, "md0", "ok", Status.WARNING),
    "corrupt": ({"kernel_log": (KernelLine("md0", "XFS", 0, corruption_age_s=0),)}, "md0", "failing", Status.WARNING),
    "drive-health": ({"drives": (DriveHealth("sda", 1, warnings=("spare",)),)}, "sda", "ok", Status.WARNING),
    "slow-txg": ({"stacks": (POOL._replace(txg_s=14.0),)}, None, "ok", Status.WARNING),
    "memory": ({"paging": Paging(0, 400_000, 40.0, (), "/shop", GIB)}, "sda", "ok", Status.WARNING),
    "blocked": ({"blocked_tasks": BlockedTasks((TASK._replace(site="direct"),))}, "md0", "unknown", Status.WARNING),
    "stalled": ({"nfs_calls": (NfsCalls(SHARE, "files", 0, 0, 2, 3.0),)}, SHARE, "stalled", Status.CRITICAL),
}


class Host(Rig):
    def __init__(self):
        super().__init__(*(each.name for each in METADATA))
        self.tick(events=(DevicesSeen(METADATA),))
        self.seconds(5)

    def seconds(self, count, records=None, **work):
        """Run for `count` seconds, and return the final problems. By default, the array reads lightly from sda."""
        for _ in range(count):
            for name, load in (work or {"sda": HEALTHY, "md0": HEALTHY}).items():
                self.work(name, **load)
            self.tick(records=records or {})
        return [(each["kind"], each["device"], each["cause"]) for each in self.line()["problems"]]

    def line(self):
        return json.loads(json_line(self.snapshots[-1], Scope()))


@pytest.fixture
def host():
    return Host()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_reaches_every_output(host, kind):
    records, device, state, status = KINDS[kind]
    host.seconds(4, records)
    line, snapshot, source, review = host.line(), host.snapshots[-1], Source(Scope(), History()), Review(Scope())
    for each in host.snapshots:
        source.history.add(each)
        review.add(each)
    (problem,) = line["problems"]
    claim = problem["text"]
    assert (problem["kind"], problem["device"], line["state"]) == (kind, device, state)
    assert "not the problem" not in line["verdict"]
    assert claim in line["verdict"]
    assert claim in plain_block(snapshot, Scope())
    assert to_ascii(claim) in incident_summary(source.history, Scope())
    assert any(claim in event for each in host.snapshots for event in json.loads(json_line(each, Scope()))["events"])
    assert [each.labels["kind"] for each in metrics_of(snapshot) if each.name == "iosat_problem"] == [kind]
    assert check(host.snapshots, Scope(), Thresholds())[0] is status
    assert claim in str(banner_of(review.outcome()))
    screen = Controller(source)
    assert claim in text_of(screen, 400, 50)
    screen.press("e")
    assert next_step(snapshot.problems[0])[:40] in text_of(screen, 400, 80)
    assert host.seconds(15) == []


@pytest.mark.parametrize(
    "records",
    [
        {"kernel_log": (FAILED._replace(age_s=600, failure_age_s=600),)},
        {"disks": (DiskHealth("sdc", "offline"),)},
        {"filesystems": (DATA._replace(space=FreeSpace(1000 * GIB, 15 * GIB, consumed_per_s=1000)),)},
        {"filesystems": (DATA._replace(space=FreeSpace(8 * GIB, 7 * GIB, consumed_per_s=20e6)),)},
        {"stacks": (ARRAY._replace(sync=ArraySync("check", 10.0, 1e6)),)},
        {"paging": Paging(0, 400_000, 0.5)},
        {"blocked_tasks": BlockedTasks((TASK._replace(site="writeback"),))},
    ],
    ids=[
        "old failure",
        "unused disk",
        "slow filling",
        "a copy",
        "low-rate array check",
        "cold reads",
        "long sync",
    ],
)
def test_harmless_records_raise_no_problem(host, records):
    assert host.seconds(6, records) == []


def test_one_burst_of_device_errors_is_ignored_but_a_steady_rise_is_reported(host):
    rise = {"disks": (DiskHealth("sda", errors=4),)}
    assert host.seconds(1, rise) == host.seconds(15) == []
    assert host.seconds(3, rise) == [("retries", "sda", "device")]


def test_a_member_that_the_array_dropped_is_reported_as_a_degraded_array(host):
    array = ARRAY._replace(is_degraded=True, missing=1, lost=("sda",))
    assert host.seconds(2, {"kernel_log": (FAILED,), "stacks": (array,)}) == [("degraded", "md0", "device")]
    assert host.line()["problems"][0]["kernel_line"] == FAILED.text


def test_a_disk_that_has_gone_explains_its_errors_and_its_stopped_filesystem(host):
    records = KINDS["gone"][0] | KINDS["errors"][0] | KINDS["read-only"][0]
    assert host.seconds(2, records) == [("gone", "sda", "device")]


def test_a_full_filesystem_ranks_below_a_problem_that_delays_programs(host):
    deep = {"reads": 730, "read_ms": 40}
    assert [kind for kind, *_ in host.seconds(4, FULL, sda=deep, md0=deep)] == ["saturated", "full"]


def test_a_rebuild_is_one_problem_of_the_array(host):
    bulk = {"reads": 20, "read_ms": 250, "size": 1 << 19}
    records = {"stacks": (ARRAY._replace(sync=ArraySync("check", 12.5, 1e7, "sync_speed_max")),)}
    assert host.seconds(4, records, sda=bulk, md0={"reads": 2, "read_ms": 250}) == [("saturated", "md0", "rebuild")]
    assert "12.5% done" in host.line()["verdict"]
    assert "sync_speed_max" in next_step(host.snapshots[-1].problems[0])


def test_a_low_rate_array_check_is_not_blamed_for_a_programs_load(host):
    deep, records = {"reads": 730, "read_ms": 40}, {"stacks": (ARRAY._replace(sync=ArraySync("check", 1.0, 1e5)),)}
    assert host.seconds(4, records, sda=deep, md0=deep) == [("saturated", "sda", None)]


def test_the_end_of_burst_credits_is_matched_to_the_volumes_size(host):
    host.seconds(4, sda={"reads": 2000, "read_ms": 1})
    assert host.seconds(5, sda={"reads": 301, "read_ms": 100})[0][1:] == ("sda", "quota")
    assert "fell from 2.0k IOPS to a flat 301 IOPS, which matches the quota of gp2" in host.line()["verdict"]


@pytest.mark.parametrize("work", [{"reads": 50, "read_ms": 20}, {"reads": 730, "read_ms": 40}])
def test_a_quota_needs_both_a_round_iops_figure_and_a_queue(host, work):
    host.seconds(5, sdc=HEALTHY)
    ((_, device, cause),) = host.seconds(6, sdc=work)
    assert device == "sdc"
    assert cause != "quota"


def test_a_new_disk_does_not_inherit_the_errors_of_an_old_one_with_its_name():
    rig = Rig()
    for diskseq, records in ((1, KINDS["errors"][0]), (2, {})):
        rig.work(reads=100, read_ms=1)
        rig.tick(events=(DevicesSeen((DeviceMetadata("sda", diskseq=diskseq),)),), records=records)
    assert [len(snapshot.problems) for snapshot in rig.snapshots] == [1, 0]


def test_large_slow_requests_may_complete_in_batches_but_a_longer_gap_is_a_stall(host):
    host.seconds(4, sdc={"reads": 12, "read_ms": 900, "size": 1 << 20})
    assert "stalled" not in [kind for kind, *_ in host.seconds(2, sdc={"in_flight": 8})]
    assert host.seconds(1, sdc={"in_flight": 8}) == [("stalled", "sdc", "device")]


def test_a_task_blocked_on_an_unknown_device_is_explained_by_a_writing_disk_only(host):
    records = {"blocked_tasks": BlockedTasks((TASK._replace(mount=None, device=None),))}
    assert host.seconds(2, records) == [("blocked", None, None)]
    assert host.seconds(2, records, sdc={"writes": 100, "write_ms": 5}) == []


def test_the_queue_depth_of_an_unresponsive_nfs_server_is_unknown(host):
    host.seconds(2, KINDS["stalled"][0])
    line = host.line()
    assert [each["queue"] for each in line["devices"] if each["name"] == SHARE] == [line["io_load"]] == [None]


@pytest.mark.parametrize(("backlog_bytes", "kinds"), [(GIB, ["throttled"]), (0, [])])
def test_one_batch_of_writeback_shows_throttling_only_if_there_is_a_backlog(host, backlog_bytes, kinds):
    batch = LimitUse("sdc", "/dump", "wbps", 2 << 20, 8 << 20, backlog_bytes)
    assert [kind for kind, *_ in host.seconds(1, {"limits": (batch,)})] == kinds
