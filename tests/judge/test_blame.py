"""Which programs are named as culprits and as victims, with and without tracing."""

import pytest

from iotop_sat.base.units import KIB, MIB
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.samples import SystemCounters
from iotop_sat.policy import MAINTENANCE_SILENT_S
from tests.support.charged import Charged, Load, committer

SHOP = Load("shop", 10, "read", 100)
CRAWLER = Load("crawler", 20, "read", 1500, more=(("file", "/data/big"), ("unit", "crawl.service")))


def clients(count, size=8 * KIB):
    return [load for pid in range(100, 108) for load in committer("postgres", pid, count, size)]


@pytest.fixture
def disk():
    return Charged()


def names(programs):
    return [each["name"] for each in programs]


def test_a_new_heavy_reader_is_the_culprit_with_its_file_and_the_other_is_a_victim(disk):
    disk.seconds(10, [SHOP], latency_ms=2)
    disk.seconds(5, [SHOP, CRAWLER], latency_ms=20)
    (culprit,), problem = disk.problem["causing"], disk.problem
    assert (culprit["pid"], culprit["file"], culprit["unit"]) == (20, "/data/big", "crawl.service")
    assert culprit["share"] == pytest.approx(1500 / 1600)
    assert (names(problem["waiting"]), problem["blame_source"]) == (["shop"], "measured")
    assert problem["waiting"][0]["wait_p95_ms"] == pytest.approx(20, rel=0.13)


def test_a_heavier_user_that_has_not_changed_is_not_named(disk):
    steady = Load("api", 11, "read", 900)
    disk.seconds(10, [steady], latency_ms=1)
    disk.seconds(5, [steady, CRAWLER._replace(count=600)], latency_ms=20)
    assert disk.ever_named == {"crawler"}


def test_short_lived_processes_are_one_culprit_with_their_parent(disk):
    disk.seconds(10, [SHOP], latency_ms=2)
    short_lived = [Load("dd", pid, "read", 50, more=(("parent", "xargs"),)) for pid in range(50, 80)]
    disk.seconds(5, [SHOP, *short_lived], latency_ms=20)
    assert [(each["name"], each["pid"], each["parent"]) for each in disk.problem["causing"]] == [("dd", None, "xargs")]


def test_writeback_is_blamed_on_the_writer_and_the_text_gives_the_fsync_latency(disk):
    disk.seconds(10, committer("shop", 10, 100), latency_ms=2)
    copy = Load("cp", 30, "write", 60, MIB, more=(("writeback", True),))
    disk.seconds(5, [*committer("shop", 10, 2), copy], latency_ms=600, sync_ms=1300)
    assert (disk.ever_named, disk.problem["cause"]) == ({"cp"}, "writeback")
    assert disk.problem["commit_ms"] == pytest.approx(1300)
    assert "shop fsyncs take 1.3s, up from 4.0ms" in disk.problem["text"]


@pytest.mark.parametrize("loads", [[Load("api", 11, "read", 900)], clients(60)], ids=["a reader", "committers"])
def test_nobody_is_named_when_the_disk_turns_slow(disk, loads):
    disk.seconds(10, loads, latency_ms=1)
    disk.seconds(8, [load._replace(count=load.count // 2) for load in loads], latency_ms=30)
    assert disk.problem["waiting"]
    assert disk.ever_named == set()


def test_a_writer_that_builds_no_queue_is_a_culprit_if_it_delays_fsyncs(disk):
    disk.seconds(10, committer("shop", 10, 100), latency_ms=3, sync_ms=6)
    disk.seconds(5, [*committer("shop", 10, 10), Load("dump", 30, "write", 12, MIB)], latency_ms=60, sync_ms=100)
    assert (disk.problem["kind"], names(disk.problem["causing"])) == ("saturated", ["dump"])


def test_a_lone_program_whose_own_writes_grow_is_not_a_problem(disk):
    disk.seconds(10, committer("loader", 10, 100), latency_ms=3, sync_ms=6)
    disk.seconds(8, committer("loader", 10, 25, 4 * MIB), latency_ms=38, sync_ms=40)
    assert disk.problems() == []


def postgres(role, pid, written=0):
    return ProcessIo(pid, "postgres", role=role, write_bytes_per_s=written, devices=("sda",))


def test_a_maintenance_worker_is_blamed_for_write_ahead_log_traffic_until_it_ends(disk):
    flood = [*clients(1, MIB), Load("postgres", 7, "write", 4, MIB)]
    disk.seconds(10, clients(15), latency_ms=4, sync_ms=8)
    scan = ProcessScan((postgres("walwriter", 7, 4 * MIB), postgres("VACUUM", 200, 10 * MIB)))
    disk.seconds(6, flood, latency_ms=100, sync_ms=130, scan=scan)
    assert names(disk.problem["causing"]) == ["postgres: VACUUM"]
    disk.seconds(MAINTENANCE_SILENT_S, flood, latency_ms=100, sync_ms=130, scan=ProcessScan(scan.processes[:1]))
    assert (disk.problem["causing"], disk.ever_named) == ([], {"postgres: VACUUM"})


BACKUP = ProcessIo(1, "backup", read_bytes_per_s=0, write_bytes_per_s=9e8, devices=("sda",))
WAL = ProcessIo(
    2, "wal", read_bytes_per_s=0, write_bytes_per_s=1e5, blocked_threads=1, devices=("sda",), waits_in="journal"
)
JOURNAL = ProcessIo(3, "jbd2", blocked_threads=1, kernel_thread=True)
ELSEWHERE = ProcessIo(4, "other", read_bytes_per_s=0, write_bytes_per_s=5e9, devices=("sdb",))


def flooded(disk, scan, **sample_fields):
    disk.seconds(10, [Load("", 0, "write", 100, MIB)], latency_ms=2, is_traced=False)
    disk.seconds(5, [Load("", 0, "write", 900, MIB)], latency_ms=40, is_traced=False, scan=scan, **sample_fields)
    return disk.problem


def test_untraced_the_heavy_writer_is_the_culprit_and_the_committer_is_a_victim(disk):
    problem = flooded(disk, ProcessScan((JOURNAL, WAL, ELSEWHERE, BACKUP)))
    assert (names(problem["causing"]), names(problem["waiting"])) == (["backup"], ["wal", "jbd2"])
    assert (problem["waiting"][0]["waits_for"], problem["blame_source"]) == ("journal commit", "estimated")


def test_a_small_writer_is_not_blamed_because_the_real_cause_is_hidden(disk):
    assert flooded(disk, ProcessScan((WAL,), unreadable=80))["causing"] == []


def test_untraced_a_flood_of_dirty_pages_is_writeback_even_with_nobody_to_name(disk):
    problem = flooded(disk, ProcessScan((WAL,)), system=SystemCounters(dirty_bytes=4000 * MIB, writeback_bytes=0))
    assert (problem["cause"], problem["causing"]) == ("writeback", [])


def test_in_another_pid_namespace_the_culprit_is_not_also_a_victim(disk):
    scan = ProcessScan((ProcessIo(3, "crawler", blocked_threads=30, devices=("sda",)),))
    disk.seconds(10, [SHOP], latency_ms=2)
    disk.seconds(5, [SHOP, CRAWLER], latency_ms=20, scan=scan)
    assert (names(disk.problem["causing"]), names(disk.problem["waiting"])) == (["crawler"], ["shop"])


def test_fsyncs_that_are_traced_only_from_the_onset_do_not_count_as_growth(disk):
    broker = committer("broker", 12, 25, 128 * KIB)
    disk.seconds(10, [SHOP, broker[0]], latency_ms=2)
    disk.seconds(8, [SHOP._replace(count=20), *(load._replace(count=20) for load in broker)], latency_ms=45)
    assert (disk.problem["kind"], disk.ever_named) == ("slow", set())


def test_a_program_that_starts_after_the_disk_turned_slow_is_not_blamed(disk):
    disk.seconds(10, [SHOP], latency_ms=2)
    disk.seconds(6, [SHOP._replace(count=20)], latency_ms=50)
    disk.seconds(6, [SHOP._replace(count=20), Load("grep", 40, "read", 60, 128 * KIB)], latency_ms=50)
    assert disk.problems()
    assert disk.ever_named == set()


def test_after_a_late_launch_small_requests_behind_large_ones_are_not_blamed(disk):
    disk.seconds(8, [Load("api", 11, "read", 80), *committer("loader", 12, 60, 512 * KIB)], latency_ms=150)
    assert disk.problems()
    assert "api" not in disk.ever_named


def reader(name, pid, requests, age_s):
    rates = {"read_bytes_per_s": 4096 * requests, "write_bytes_per_s": 0, "read_calls_per_s": requests}
    return ProcessIo(pid, name, devices=("sda",), age_s=age_s, **rates)


@pytest.mark.parametrize(("age_s", "named"), [(2, {"crawler"}), (9000, set())], ids=["new", "old"])
def test_untraced_steady_production_is_not_blamed_for_being_the_heaviest(disk, age_s, named):
    disk.seconds(10, [Load("", 0, "read", 320)], latency_ms=2, is_traced=False)
    scan = ProcessScan((reader("api", 11, 320, age_s=9000), reader("crawler", 20, 180, age_s)))
    disk.seconds(6, [Load("", 0, "read", 500)], latency_ms=30, is_traced=False, scan=scan)
    assert disk.problems()
    assert disk.ever_named == named


@pytest.mark.parametrize("size", [512, KIB, 2 * KIB])
def test_untraced_a_flood_of_tiny_reads_is_not_blamed_on_a_reader_of_whole_pages(disk, size):
    shop = reader("shop", 10, 60, age_s=9000)._replace(read_bytes_per_s=60 * 8 * KIB)
    crowd = [reader("dd", pid, 500, age_s=2)._replace(read_bytes_per_s=500 * size) for pid in (20, 21, 22)]
    pages = Load("", 0, "read", 60, 8 * KIB)
    disk.seconds(10, [pages], latency_ms=2, is_traced=False)
    disk.seconds(6, [pages, Load("", 0, "read", 1500, size)], 30, is_traced=False, scan=ProcessScan((shop, *crowd)))
    assert disk.ever_named == {"dd"}


def process_doing(name, pid, op, bytes_per_s, calls_per_s, age_s):
    rates = {
        "read_bytes_per_s": 0,
        "write_bytes_per_s": 0,
        f"{op}_bytes_per_s": bytes_per_s,
        f"{op}_calls_per_s": calls_per_s,
    }
    return ProcessIo(pid, name, devices=("sda",), age_s=age_s, **rates)


@pytest.mark.parametrize("op", ["read", "write"])
@pytest.mark.parametrize(("requests", "size"), [(120, 8 * KIB), (60, 32 * KIB), (60, 64 * KIB)])
def test_untraced_a_flood_of_tiny_requests_is_not_blamed_on_the_process_with_most_bytes(disk, op, requests, size):
    shop = process_doing("shop", 10, op, requests * size, requests, 9000)
    scan = ProcessScan((shop, process_doing("dd", 20, op, 1500 * 512, 1500, 2)))
    steady = Load("", 0, op, requests, size)
    disk.seconds(10, [steady], latency_ms=2, is_traced=False)
    disk.seconds(6, [steady, Load("", 0, op, 1500, 512)], 30, is_traced=False, scan=scan)
    assert disk.problem["kind"] == "saturated"
    assert "shop" not in disk.ever_named


@pytest.mark.parametrize("op", ["read", "write"])
@pytest.mark.parametrize(("requests", "size", "calls", "tiny"), [(120, 8 * KIB, 0, 512), (10, 256 * KIB, 10, KIB)])
def test_untraced_tiny_requests_are_not_blamed_on_a_process_with_few_system_calls(
    disk, op, requests, size, calls, tiny
):
    scan = ProcessScan(
        (process_doing("shop", 10, op, requests * size, calls, 9000), process_doing("dd", 20, op, 1500 * tiny, 1500, 2))
    )
    steady = Load("", 0, op, requests, size)
    disk.seconds(10, [steady], latency_ms=2, is_traced=False)
    disk.seconds(6, [steady, Load("", 0, op, 1500, tiny)], 30, is_traced=False, scan=scan)
    assert disk.problem["kind"] == "saturated"
    assert "shop" not in disk.ever_named


def test_untraced_one_tiny_read_does_not_hide_an_asynchronous_flood(disk):
    steady = [Load("", 0, "read", 700, 4 * KIB), Load("", 0, "read", 1, 512)]
    flood = reader("flood", 20, 0, age_s=2)._replace(read_bytes_per_s=1400 * 4 * KIB)
    scan = ProcessScan((flood, reader("shop", 10, 700, age_s=9000)))
    disk.seconds(10, steady, latency_ms=2, is_traced=False)
    disk.seconds(6, [*steady, Load("", 0, "read", 1400, 4 * KIB)], 30, is_traced=False, scan=scan)
    assert disk.ever_named == {"flood"}


@pytest.mark.parametrize(("op", "others"), [("read", 5), ("write", 100)])
def test_untraced_a_database_that_also_makes_plain_calls_is_found_by_its_bytes(disk, op, others):
    database = process_doing("mysqld", 20, op, 1500 * 16 * KIB, 300, age_s=2)
    light = Load("", 0, op, others, 16 * KIB)
    disk.seconds(10, [light], latency_ms=2, is_traced=False)
    disk.seconds(6, [light, Load("", 0, op, 1500, 16 * KIB)], 30, is_traced=False, scan=ProcessScan((database,)))
    assert disk.ever_named == {"mysqld"}


@pytest.mark.parametrize("size", [512, KIB, 4 * KIB])
def test_untraced_asynchronous_reads_are_found_by_their_bytes(disk, size):
    flood = reader("flood", 20, 0, age_s=2)._replace(read_bytes_per_s=1500 * size)
    light = Load("", 0, "read", 30, 512)
    disk.seconds(10, [light], latency_ms=2, is_traced=False)
    disk.seconds(6, [light, Load("", 0, "read", 1500, size)], 30, is_traced=False, scan=ProcessScan((flood,)))
    assert disk.ever_named == {"flood"}


def test_untraced_a_database_is_not_blamed_for_what_it_wrote_long_ago(disk):
    database = WAL._replace(waits_in="writeback", age_s=600, lifetime_write_bytes_per_s=9e8)
    assert flooded(disk, ProcessScan((database,)), system=SystemCounters(dirty_bytes=4000 * MIB))["causing"] == []


def test_the_journal_thread_of_another_disk_is_not_a_victim(disk):
    journals = [JOURNAL._replace(pid=pid, name=name) for pid, name in enumerate(["jbd2/sdb1-8", "jbd2/sda-8"])]
    assert names(flooded(disk, ProcessScan(tuple(journals)))["waiting"]) == ["jbd2/sda-8"]
