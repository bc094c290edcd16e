"""Who a problem hurts, programs' own limits, and where to look when the disks are healthy."""

import json

import pytest

from iotop_sat.base.histogram import Histogram
from iotop_sat.base.units import GIB, MIB
from iotop_sat.data.health import CpuLimit, FilesystemHealth, FreeSpace, HostLoad, OtherResources, RingWaiter, SpaceUser
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.output.plain import plain_block
from iotop_sat.summary import summary
from tests.support.charged import Charged, Load, committer

READER = Load("shop", 10, "read", 100)
CRAWLER = Load("crawler", 20, "read", 1500)


@pytest.fixture
def disk():
    return Charged()


def line_of(disk):
    return json.loads(json_line(disk.snapshots[-1], Scope()))


def syncs(name, file, *latencies_ms):
    """One second of a program's fsyncs, with exactly these latencies."""
    latencies_ns = [round(each * 1e6) for each in latencies_ms]
    more = (("file", file), ("latencies", Histogram.of(latencies_ns)), ("slowest_ns", max(latencies_ns)))
    return Load(name, 30, "sync", len(latencies_ms), more=more)


def test_an_alert_says_who_is_hurt_before_and_after(disk):
    shop = [load._replace(more=(("container", "shop/db-0/pg"),)) for load in committer("postgres", 10, 50)]
    disk.seconds(10, shop, latency_ms=1, sync_ms=2)
    disk.seconds(5, [*shop, CRAWLER], latency_ms=12, sync_ms=20)
    assert "postgres fsyncs in shop/db-0/pg take 20ms, up from 2.0ms" in disk.problem["text"]


def test_a_stall_names_its_victims_without_their_old_latency(disk):
    disk.seconds(10, [READER], latency_ms=2)
    scan = ProcessScan((ProcessIo(10, "shop", blocked_threads=1, devices=("sda",)),))
    disk.run(4, events=[scan], in_flight=1)
    assert disk.problem["text"].endswith("It delays shop")


def test_without_root_a_blocked_program_on_a_saturated_disk_is_a_user_and_not_a_victim(disk):
    scan = ProcessScan(
        tuple(ProcessIo(each.pid, each.name, blocked_threads=1) for each in (READER, CRAWLER)), unreadable=9
    )
    disk.seconds(10, [READER], latency_ms=2, is_traced=False)
    disk.seconds(5, [READER, CRAWLER], latency_ms=20, scan=scan, is_traced=False)
    assert ([each["name"] for each in disk.problem["using"]], disk.problem["waiting"]) == (["shop", "crawler"], [])


def test_requests_that_a_limit_delayed_are_charged_to_their_program(disk):
    own = Load("job", 20, "read", 150, more=(("unit", "job.service"),))
    delayed = Load("kworker/1:1", 9, "read", 1350, more=(("unit", "job.service"), ("kernel_thread", True)))
    disk.seconds(10, [READER], latency_ms=2)
    disk.seconds(5, [READER, own, delayed], latency_ms=20)
    assert [(each["pid"], round(each["share"], 2)) for each in disk.problem["causing"]] == [(20, 0.94)]


@pytest.mark.parametrize(
    ("load", "too_slow_for"),
    [
        (syncs("etcd", "/w/0-0.wal", *[2] * 48, 14, 14), "etcd"),
        (syncs("etcd", "/w/0-0.wal", *[2] * 200, 14), None),
        (syncs("etcd", "/snap/db", 14, 14, 14), None),
        (syncs("etcd", "/snap/db", 30, 30, 30), "etcd"),
        (syncs("postgres", "/w/0-0.wal", *[14] * 5), None),
    ],
)
def test_a_healthy_disk_can_be_too_slow_for_a_program(disk, load, too_slow_for):
    disk.seconds(14, [Load(load.name, 30, "write", 50), load], latency_ms=5)
    found = [(each["kind"], each["basis"], each["evidence"]["program"]) for each in disk.problems()]
    assert found == ([("slow", "application", too_slow_for)] if too_slow_for else [])


@pytest.mark.parametrize(("file", "is_reported"), [("/zk/version-2/log.1a", True), ("/kafka/0.log", False)])
def test_one_long_fsync_is_kept_and_breaks_a_limit_on_single_calls(disk, file, is_reported):
    calm = [READER, syncs("java", file, *[3] * 100)]
    disk.seconds(20, calm, latency_ms=2)
    disk.seconds(1, [READER, syncs("java", file, *[3] * 100, 1300)], latency_ms=2)
    assert ("too slow for ZooKeeper" in line_of(disk)["verdict"]) == is_reported
    disk.seconds(100, calm, latency_ms=2)
    (kept,) = line_of(disk)["slowest_fsyncs"]
    assert (kept["calls"], kept["long_calls"], kept["slowest"][0]["ms"], disk.problems()) == (12101, 1, 1300, [])
    assert "Slowest fsync: java on sda, 1.3s at" in summary(disk.snapshots[-1], Scope(), [])


def test_a_broken_limit_does_not_hide_a_later_culprit(disk):
    etcd = [Load("etcd", 30, "write", 20), syncs("etcd", "/w/0-0.wal", *[14] * 20)]
    disk.seconds(12, [READER, *etcd], latency_ms=2)
    disk.seconds(5, [READER, *etcd, CRAWLER], latency_ms=20)
    assert (disk.problem["kind"], disk.problem["causing"][0]["name"]) == ("saturated", "crawler")


def test_a_full_disk_blames_growth_and_deleted_files_and_never_mere_size(disk):
    users = (
        SpaceUser(1, "postgres", "/data/base/1", 5 * GIB, 3, grown_bytes=MIB, growth_share=0.01),
        SpaceUser(2, "rsyslogd", "/data/syslog", 2 * GIB, 7, is_deleted=True, is_appended=True),
        SpaceUser(3, "sort", "/data/tmp1", GIB, 4, is_deleted=True),
    )
    full = FilesystemHealth("/data", "ext4", ("sda",), space=FreeSpace(10 * GIB, 0), users=users)
    disk.seconds(1, [READER], latency_ms=2, records={"filesystems": (full,)})
    assert [(each["name"], each["file_bytes"]) for each in disk.problem["causing"]] == [
        ("rsyslogd", 2 * GIB),
        ("sort", GIB),
    ]
    assert [each["name"] for each in disk.problem["using"]] == ["postgres"]
    assert [bool(each["command"]) for each in disk.problem["actions"]] == [True, False, False]


@pytest.mark.parametrize(
    ("record", "kinds"),
    [
        (OtherResources(HostLoad(100, 0, 4, 9, cpu_pressure_pct=60)), ["cpu"]),
        (OtherResources(HostLoad(100, 0, 4, 4, cpu_pressure_pct=1)), []),
        (OtherResources(HostLoad(100, 0, 4, 9)), ["cpu"]),
        (OtherResources(HostLoad(40, 30, 4)), ["steal"]),
        (OtherResources(HostLoad(10, 0, 4, memory_pressure_pct=40)), ["memory"]),
        (OtherResources(cpu_limit=CpuLimit("/docker/" + "ab" * 32, 0.5, 100, 7, "mariadbd", "db")), ["cpu-limit"]),
        (OtherResources(ring_waiter=RingWaiter(7, "broker")), ["io-uring"]),
    ],
)
def test_a_lead_needs_lasting_evidence_and_healthy_disks(disk, record, kinds):
    records = {"other_resources": record}
    disk.seconds(8, [READER], latency_ms=2)
    disk.seconds(1, [READER], latency_ms=2, records=records)
    assert line_of(disk)["elsewhere"] == []
    disk.seconds(1, [READER], latency_ms=2, records=records)
    assert [each["kind"] for each in line_of(disk)["elsewhere"]] == kinds
    assert plain_block(disk.snapshots[-1], Scope()).count("\nelsewhere: ") == len(kinds)
    disk.seconds(5, [READER, CRAWLER], latency_ms=20, records=records)
    assert line_of(disk)["elsewhere"] == []


@pytest.mark.parametrize(
    ("busy_s", "quiet_s", "kinds"), [(20, 4, ["load-stopped"]), (4, 4, []), (20, 1, []), (20, 130, [])]
)
def test_a_steady_load_that_stops_is_mentioned_for_a_while(disk, busy_s, quiet_s, kinds):
    disk.seconds(busy_s, [READER], latency_ms=2)
    disk.run(quiet_s)
    assert [each["kind"] for each in line_of(disk)["elsewhere"]] == kinds
