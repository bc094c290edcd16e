"""sysstat's archive shows what a disk's normal latency is, and when a problem began."""

import json
import os
import time

import pytest

from iotop_sat.data.archive import ArchivedInterval, ArchiveRead
from iotop_sat.data.samples import Counters
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.render.text import as_text
from iotop_sat.sources.live.archive import downsample_intervals, intervals_of_current_device
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from iotop_sat.ui.controller import Controller
from tests.screen.conftest import lines_of, source_of
from tests.support.needs import need_linux
from tests.support.running import iosat, json_lines, replayed
from tests.support.synthetic import EPOCH_S, Rig
from tests.support.trees import Tree

HEALTHY, SLOW = {"iops": 400, "await_ms": 0.8}, {"iops": 200, "await_ms": 4.8}
SLOW_NOW = {"reads": 200, "read_ms": 4.8}


def archive(*periods, ago_s=200):
    """Return an archive of 10-minute intervals for sda. Each period is (hours, figures), oldest first."""
    figures = [each for hours, each in periods for _ in range(round(6 * hours))]
    intervals = []
    for back, each in enumerate(reversed(figures)):
        iops, await_ms, moved = each["iops"], each["await_ms"], each["iops"] * each.get("size", 4096)
        queue_depth, writes = iops * await_ms / 1000, each.get("write_share", 0)
        util_pct = each.get("util_pct", min(100, 100 * queue_depth))
        intervals.append(
            ArchivedInterval(
                EPOCH_S - ago_s - 600 * back,
                600,
                iops,
                moved * (1 - writes),
                moved * writes,
                await_ms,
                queue_depth,
                util_pct,
            )
        )
    return ArchiveRead({"sda": downsample_intervals(intervals[::-1])})


def launch(read, past=None, **work):
    """Monitor for 5 s with the archive `read`, and return the rig and its last JSON line."""
    rig = Rig(past=past)
    rig.run(5, events=[read], **work)
    return rig, json.loads(json_line(rig.snapshots[-1], Scope()))


def test_without_an_archive_a_disk_that_was_slow_at_launch_is_not_detected():
    assert launch(ArchiveRead({}), **SLOW_NOW)[1]["problems"] == []


def test_the_archive_gives_both_the_reference_and_the_onset():
    rig, line = launch(archive((20, HEALTHY), (3, SLOW)), **SLOW_NOW)
    (problem,) = line["problems"]
    assert (problem["kind"], problem["basis"], problem["since_source"]) == ("slow", "earlier", "sysstat")
    assert problem["since"] == "2023-11-14T19:10:00.000+00:00"
    assert "up from 800µs in sysstat's archive" in line["verdict"]
    assert "since about 19:10 (from sysstat's archive)" in line["verdict"]
    recording = HEADER + b"".join(map(Encoder().line, rig.samples))
    assert replayed(recording)[-1]["problems"] == line["problems"]


@pytest.mark.parametrize("seconds", [0, 200])
def test_the_screen_shows_the_archive_to_the_left_of_the_chart(seconds):
    rig, _ = launch(archive((20, HEALTHY), (3, SLOW)), **SLOW_NOW)
    rig.run(seconds, **SLOW_NOW)
    shown = as_text(lines_of(Controller(source_of(rig)), 120, 40))
    assert all(words in shown for words in ("19:10 (from sysstat's archive)", "┄ sysstat 800µs", " sysstat  "))
    *_, top_of_the_healthy_bars = (row for row in shown.splitlines() if "800µs ┤" in row)
    assert "▄▄▄▄▄▄" in top_of_the_healthy_bars


@pytest.mark.parametrize(
    ("periods", "is_dated"),
    [
        ([(3, HEALTHY), (60, SLOW)], True),
        ([(20, HEALTHY), (5, SLOW), (10, HEALTHY), (1, SLOW)], True),
        ([(20, HEALTHY), (3, SLOW), (1 / 6, HEALTHY), (3, SLOW)], True),
        ([(6, HEALTHY), (20, {"iops": 900, "await_ms": 90}), (3, HEALTHY)], False),
        ([(20, HEALTHY)], False),
    ],
    ids=[
        "mostly slow",
        "an earlier incident",
        "a pause in the incident",
        "a long overload",
        "too recent to be archived",
    ],
)
def test_an_archived_incident_does_not_become_the_reference(periods, is_dated):
    (problem,) = launch(archive(*periods), **SLOW_NOW)[1]["problems"]
    assert problem["evidence"]["reference_ms"] == 0.8
    assert (problem["since_source"] == "sysstat") == is_dated


@pytest.mark.parametrize(
    ("periods", "work"),
    [
        ([(20, HEALTHY), (3, SLOW)], {"reads": 400, "read_ms": 0.9}),
        ([(20, HEALTHY)], {"reads": 200, "read_ms": 4.8, "size": 512 << 10}),
        ([(20, {**HEALTHY, "write_share": 0.98})], SLOW_NOW),
        ([(20, {**HEALTHY, "write_share": 1})], {"writes": 200, "write_ms": 4.8, "flushes": 100, "flush_ms": 5}),
        (
            [(20, {**HEALTHY, "write_share": 1}), (1, {**SLOW, "write_share": 1})],
            {"writes": 200, "write_ms": 4.8, "flushes": 100, "flush_ms": 5},
        ),
    ],
    ids=[
        "recovered",
        "larger requests",
        "another mix",
        "flushes",
        "flushes since before launch",
    ],
)
def test_no_problem_is_reported_after_recovery_or_for_a_different_workload(periods, work):
    assert launch(archive(*periods), **work)[1]["problems"] == []


WRITING, WRITING_SLOWLY = {**HEALTHY, "write_share": 1}, {**SLOW, "write_share": 1}
COMMITTING_SLOWLY = {"writes": 200, "write_ms": 4.8, "flushes": 100, "flush_ms": 5}
COMMITS, SLOW_COMMITS = {**WRITING, "flush_share": 0.5}, {**WRITING_SLOWLY, "flush_share": 0.5}
FEW_WRITES = {**WRITING, "iops": 5}
SMALL_READS, LARGE_READS = {"iops": 3000, "await_ms": 0.3}, {"iops": 60, "await_ms": 6, "size": 1 << 20}


def launch_after(*periods, **work):
    """Like `launch`, with counters since boot that match the periods. The archive keeps up to 60 hours of each."""
    writes = [(3600 * hours * each["iops"] * each.get("write_share", 0), each) for hours, each in periods]
    count = sum(count for count, _ in writes)
    past = {
        "writes": count,
        "write_ms": sum(count * each["await_ms"] for count, each in writes) / count,
        "flushes": sum(count * each.get("flush_share", 0) for count, each in writes),
    }
    return launch(archive(*((min(hours, 60), each) for hours, each in periods)), past, **work)


@pytest.mark.parametrize(
    ("periods", "since_source"),
    [
        ([(720, COMMITS), (3, SLOW_COMMITS)], "sysstat"),
        ([(4, SMALL_READS), (16, COMMITS), (3, SLOW_COMMITS)], "sysstat"),
        ([(8, COMMITS), (4, SMALL_READS), (8, COMMITS), (3, SLOW_COMMITS)], "sysstat"),
        ([(4, SMALL_READS), (16, COMMITS)], "iosat"),
        ([(10, COMMITS), (1, {**COMMITS, "iops": 3000}), (10, COMMITS)], "iosat"),
    ],
    ids=[
        "for a month",
        "after another workload",
        "around another workload",
        "too recent for the archive",
        "with a daily peak",
    ],
)
def test_flushes_that_the_disk_has_always_had_do_not_explain_a_rise(periods, since_source):
    (problem,) = launch_after(*periods, **COMMITTING_SLOWLY)[1]["problems"]
    assert (problem["kind"], problem["since_source"]) == ("slow", since_source)


@pytest.mark.parametrize("flushes", [60, 100, 140])
@pytest.mark.parametrize(
    "periods",
    [
        [(720, WRITING)],
        [(720, WRITING), (3, SLOW_COMMITS)],
        [(2, WRITING), (60, SLOW_COMMITS)],
        [(30, WRITING), (20, SLOW_COMMITS)],
        [(10, FEW_WRITES), (3, SLOW_COMMITS)],
        [(10, FEW_WRITES), (3, SLOW_COMMITS), (8, FEW_WRITES)],
    ],
    ids=["just now", "lately", "for most of the uptime", "for much of it", "on a quiet disk", "as once before"],
)
def test_flushes_that_are_new_may_explain_a_rise(periods, flushes):
    assert launch_after(*periods, **{**COMMITTING_SLOWLY, "flushes": flushes})[1]["problems"] == []


def test_flushes_from_another_workload_are_not_attributed_to_an_hour_of_plain_writes():
    mixed = {"iops": 400, "await_ms": 2.8, "write_share": 0.5, "flush_share": 0.5}
    assert launch_after((20, mixed), (1, WRITING), (2, mixed), **COMMITTING_SLOWLY)[1]["problems"] == []


RISEN, HUNG = {"iops": 400, "await_ms": 2.1}, {"iops": 0, "await_ms": 0, "util_pct": 100}
MIXED, MIXED_SLOWLY = {**HEALTHY, "write_share": 0.2}, {**SLOW, "write_share": 0.2}
SLOW_LARGE_READS = {**LARGE_READS, "iops": 25, "await_ms": 36}


@pytest.mark.parametrize(
    ("periods", "onset"),
    [
        ([(10, HEALTHY), (10, LARGE_READS), (1, SLOW)], "21:10"),
        ([(10, LARGE_READS), (4, HEALTHY), (1 / 6, RISEN), (8, LARGE_READS), (1, SLOW_LARGE_READS)], "21:10"),
        ([(2, HEALTHY), (18, LARGE_READS), (1 / 6, RISEN), (8, LARGE_READS), (1, SLOW_LARGE_READS)], "21:10"),
        ([(20, HEALTHY), (3, HUNG), (1 / 6, SLOW)], "19:00"),
        ([(10, HEALTHY), (5, MIXED), (6, MIXED_SLOWLY), (1 / 3, SLOW)], "15:50"),
        ([(5, HEALTHY), (1 / 6, MIXED), (5, HEALTHY), (8, SLOW), (1 / 3, MIXED_SLOWLY), (1 / 2, SLOW)], "13:20"),
    ],
    ids=[
        "after larger reads",
        "after a brief rise",
        "after both",
        "from a hang",
        "from another workload",
        "through a rare workload",
    ],
)
def test_the_onset_extends_back_through_other_workloads_only_if_they_were_slow_too(periods, onset):
    assert f"since about {onset}" in launch(archive(*periods), **SLOW_NOW)[1]["verdict"]


@pytest.mark.parametrize("earlier_hours", [0, 1 / 6])
def test_a_few_writes_do_not_hide_that_the_reads_turned_slow(earlier_hours):
    few = {"write_share": 0.05}
    read = archive((10, HEALTHY), (earlier_hours, {**HEALTHY, **few}), (10, HEALTHY), (3, {**SLOW, **few}))
    (problem,) = launch(read, reads=190, read_ms=4.8, writes=10, write_ms=4.8)[1]["problems"]
    assert (problem["kind"], problem["since_source"]) == ("slow", "sysstat")


@pytest.mark.parametrize(
    ("periods", "work"),
    [
        ([(20, HEALTHY), (3, RISEN)], {"reads": 400, "read_ms": 2.2}),
        ([(20, HEALTHY), (3, RISEN)], {"reads": 400, "read_ms": 1.7}),
        ([(10, LARGE_READS), (8, HEALTHY), (3, RISEN)], {"reads": 400, "read_ms": 2.2}),
        ([(20, HEALTHY), (3, RISEN), (1 / 6, {**RISEN, "await_ms": 1.9})], {"reads": 400, "read_ms": 2.2}),
    ],
    ids=[
        "under three times",
        "in a better second",
        "after larger reads",
        "last interval a little lower",
    ],
)
def test_a_lasting_rise_below_the_alert_threshold_gets_no_all_clear(periods, work):
    _, line = launch(archive(*periods), **work)
    assert line["problems"] == []
    assert line["verdict"].startswith("No alert: ")
    assert "up from 800µs in sysstat's archive" in line["verdict"]


def test_a_change_of_workload_is_not_reported_as_a_rise():
    _, line = launch(archive((4, SMALL_READS), (16, WRITING)), writes=400, write_ms=1.3)
    assert "sysstat" not in line["verdict"]


def test_a_further_slowdown_is_detected_after_a_rise_that_flushes_explain():
    rig, _ = launch_after((720, WRITING), (3, SLOW_COMMITS), **COMMITTING_SLOWLY)
    rig.run(60, **COMMITTING_SLOWLY)
    rig.run(5, writes=60, write_ms=22, flushes=30, flush_ms=20)
    assert json.loads(json_line(rig.snapshots[-1], Scope()))["state"] == "slow"


def test_an_archive_whose_latencies_round_to_zero_is_not_a_reference():
    read = archive((20, {"iops": 400, "await_ms": 0}))
    with_a_stuck_counter = ArchiveRead({"sda": tuple(each._replace(queue_depth=1) for each in read.devices["sda"])})
    assert launch(with_a_stuck_counter, reads=400, read_ms=0.5)[1]["state"] == "ok"


def test_reads_and_writes_are_compared_together():
    mixed = {"write_share": 0.5}
    read = archive((20, {**HEALTHY, **mixed}), (1, {**SLOW, **mixed}))
    _, line = launch(read, reads=100, read_ms=8, writes=100, write_ms=1.6)
    assert "requests take 4.8ms, up from 800µs" in line["verdict"]


def test_a_stale_archive_gives_no_onset_and_a_current_one_dates_a_stall():
    (problem,) = launch(archive((20, HEALTHY), (3, SLOW), ago_s=7200), **SLOW_NOW)[1]["problems"]
    assert problem["since_source"] == "iosat"
    hung = archive((20, HEALTHY), (1, HUNG))
    assert "since about 21:10 (from sysstat's archive)" in launch(hung, in_flight=2)[1]["verdict"]


def test_intervals_of_an_earlier_device_with_the_same_number_are_left_out():
    intervals = archive((10, HEALTHY)).devices["sda"]
    assert intervals_of_current_device(intervals, Counters(400 * 3600, 0, 0, 0, 0, 0, 0, 0)) == list(intervals[-6:])


@pytest.fixture
def server(tmp_path):
    """Return a function that runs iosat with a shell script as sadf, and returns the events. sda is device 8:0."""
    need_linux()
    tree, now_s = Tree(tmp_path), int(time.time())
    tree.device("sda", "8:0")
    tree.write("proc/diskstats", "8 0 sda 99999999" + " 0" * 16)
    tree.write("proc/stat", f"cpu 1 1 1 1 1\nbtime {now_s - 3700}")
    rows = (f"db;600;{now_s - 600 * back};dev8-0;400;1600;0;0;4;0.32;0.8;32" for back in range(20, -1, -1))
    tree.write(
        "sysstat/sa26",
        "\n".join(["# hostname;interval;timestamp;DEV;tps;rkB/s;wkB/s;dkB/s;areq-sz;aqu-sz;await;%util", *rows]),
    )

    def events_with(script):
        tree.write("bin/sadf", f"#!/bin/sh\n{script}")
        (tmp_path / "bin/sadf").chmod(0o755)
        env = {**os.environ, **tree.env, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        run = iosat("--json", 0.2, 10, env=env)
        assert run.stderr == ""
        return [event for sample in json_lines(run.stdout) for event in sample["events"]]

    return events_with


def test_only_the_part_since_boot_is_read(server):
    assert server('cat "$2"') == ["read 60m of sysstat's archive, for 1 device"]


@pytest.mark.parametrize("script", ["sleep 8", "echo nonsense; exit 1"])
def test_a_sadf_that_hangs_or_fails_is_ignored(server, script):
    assert server(script) == []
