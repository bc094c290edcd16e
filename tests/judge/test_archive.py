"""sysstat's archive, as a reference and as an onset."""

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
from tests.screen.conftest import source_of
from tests.support.needs import need_linux
from tests.support.running import iosat, json_lines, replayed
from tests.support.synthetic import EPOCH_S, Rig
from tests.support.trees import Tree

WELL, SLOW = {"iops": 400, "await_ms": 0.8}, {"iops": 200, "await_ms": 4.8}
SLOW_NOW = {"reads": 200, "read_ms": 4.8}


def archive(*stretches, ago_s=200):
    """Each stretch is hours and figures, oldest first."""
    figures = [each for hours, each in stretches for _ in range(round(6 * hours))]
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


def arriving(read, past=None, **work):
    rig = Rig(past=past)
    rig.run(5, events=[read], **work)
    return rig, json.loads(json_line(rig.snapshots[-1], Scope()))


def test_without_an_archive_a_disk_that_was_slow_at_launch_is_not_known_to_be():
    assert arriving(ArchiveRead({}), **SLOW_NOW)[1]["problems"] == []


def test_it_is_slow_against_its_healthy_hours_and_since_the_archive_shows_it():
    rig, line = arriving(archive((20, WELL), (3, SLOW)), **SLOW_NOW)
    (problem,) = line["problems"]
    assert (problem["kind"], problem["basis"], problem["since_source"]) == ("slow", "earlier", "sysstat")
    assert problem["since"] == "2023-11-14T19:10:00.000+00:00"
    assert "up from 800µs in sysstat's archive" in line["verdict"]
    assert "since about 19:10, by sysstat" in line["verdict"]
    recording = HEADER + b"".join(map(Encoder().line, rig.samples))
    assert replayed(recording)[-1]["problems"] == line["problems"]


@pytest.mark.parametrize("seconds", [0, 200])
def test_the_screen_has_it_to_the_left_of_the_chart(seconds):
    rig, _ = arriving(archive((20, WELL), (3, SLOW)), **SLOW_NOW)
    rig.run(seconds, **SLOW_NOW)
    shown = as_text(Controller(source_of(rig), None).lines(120, 40))
    assert all(words in shown for words in ("19:10, by sysstat", "├ sysstat 800µs", " sysstat  "))
    *_, top_of_the_healthy_bars = (row for row in shown.splitlines() if "├ sysstat" in row)
    assert "▄▄▄▄▄▄" in top_of_the_healthy_bars


@pytest.mark.parametrize(
    ("stretches", "is_dated"),
    [
        ([(3, WELL), (60, SLOW)], True),
        ([(20, WELL), (5, SLOW), (10, WELL), (1, SLOW)], True),
        ([(20, WELL), (3, SLOW), (1 / 6, WELL), (3, SLOW)], True),
        ([(6, WELL), (20, {"iops": 900, "await_ms": 90}), (3, WELL)], False),
        ([(20, WELL)], False),
    ],
    ids=["mostly trouble", "earlier trouble", "a pause in it", "a long overload", "too recent for the archive"],
)
def test_trouble_does_not_become_the_reference(stretches, is_dated):
    (problem,) = arriving(archive(*stretches), **SLOW_NOW)[1]["problems"]
    assert problem["evidence"]["reference_ms"] == 0.8
    assert (problem["since_source"] == "sysstat") == is_dated


@pytest.mark.parametrize(
    ("stretches", "work"),
    [
        ([(20, WELL), (3, SLOW)], {"reads": 400, "read_ms": 0.9}),
        ([(20, WELL)], {"reads": 200, "read_ms": 4.8, "size": 512 << 10}),
        ([(20, {**WELL, "write_share": 0.98})], SLOW_NOW),
        ([(20, {**WELL, "write_share": 1})], {"writes": 200, "write_ms": 4.8, "flushes": 100, "flush_ms": 5}),
        (
            [(20, {**WELL, "write_share": 1}), (1, {**SLOW, "write_share": 1})],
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
def test_it_blames_nothing_that_it_cannot_compare(stretches, work):
    assert arriving(archive(*stretches), **work)[1]["problems"] == []


WRITING, WRITING_SLOWLY = {**WELL, "write_share": 1}, {**SLOW, "write_share": 1}
COMMITTING_SLOWLY = {"writes": 200, "write_ms": 4.8, "flushes": 100, "flush_ms": 5}
COMMITS, SLOW_COMMITS = {**WRITING, "flush_share": 0.5}, {**WRITING_SLOWLY, "flush_share": 0.5}
A_TRICKLE = {**WRITING, "iops": 5}
SMALL_READS, LARGE_READS = {"iops": 3000, "await_ms": 0.3}, {"iops": 60, "await_ms": 6, "size": 1 << 20}


def arriving_after(*stretches, **work):
    """The counters since boot agree with the archive, which has the last three days."""
    writes = [(3600 * hours * each["iops"] * each.get("write_share", 0), each) for hours, each in stretches]
    count = sum(count for count, _ in writes)
    past = {
        "writes": count,
        "write_ms": sum(count * each["await_ms"] for count, each in writes) / count,
        "flushes": sum(count * each.get("flush_share", 0) for count, each in writes),
    }
    return arriving(archive(*((min(hours, 60), each) for hours, each in stretches)), past, **work)


@pytest.mark.parametrize(
    ("stretches", "since_source"),
    [
        ([(720, COMMITS), (3, SLOW_COMMITS)], "sysstat"),
        ([(4, SMALL_READS), (16, COMMITS), (3, SLOW_COMMITS)], "sysstat"),
        ([(8, COMMITS), (4, SMALL_READS), (8, COMMITS), (3, SLOW_COMMITS)], "sysstat"),
        ([(4, SMALL_READS), (16, COMMITS)], "iosat"),
        ([(10, COMMITS), (1, {**COMMITS, "iops": 3000}), (10, COMMITS)], "iosat"),
    ],
    ids=["for a month", "after other work", "around other work", "too recent for the archive", "with a daily peak"],
)
def test_flushes_that_the_disk_has_always_had_are_no_excuse(stretches, since_source):
    (problem,) = arriving_after(*stretches, **COMMITTING_SLOWLY)[1]["problems"]
    assert (problem["kind"], problem["since_source"]) == ("slow", since_source)


@pytest.mark.parametrize("flushes", [60, 100, 140])
@pytest.mark.parametrize(
    "stretches",
    [
        [(720, WRITING)],
        [(720, WRITING), (3, SLOW_COMMITS)],
        [(2, WRITING), (60, SLOW_COMMITS)],
        [(30, WRITING), (20, SLOW_COMMITS)],
        [(10, A_TRICKLE), (3, SLOW_COMMITS)],
        [(10, A_TRICKLE), (3, SLOW_COMMITS), (8, A_TRICKLE)],
    ],
    ids=["just now", "lately", "for most of the uptime", "for much of it", "on a quiet disk", "as once before"],
)
def test_flushes_that_are_new_may_explain_a_rise(stretches, flushes):
    assert arriving_after(*stretches, **{**COMMITTING_SLOWLY, "flushes": flushes})[1]["problems"] == []


def test_the_flushes_of_other_work_are_not_credited_to_an_hour_of_plain_writes():
    mixed = {"iops": 400, "await_ms": 2.8, "write_share": 0.5, "flush_share": 0.5}
    assert arriving_after((20, mixed), (1, WRITING), (2, mixed), **COMMITTING_SLOWLY)[1]["problems"] == []


RISEN, HUNG = {"iops": 400, "await_ms": 2.1}, {"iops": 0, "await_ms": 0, "util_pct": 100}
MIXED, MIXED_SLOWLY = {**WELL, "write_share": 0.2}, {**SLOW, "write_share": 0.2}
SLOW_LARGE_READS = {**LARGE_READS, "iops": 25, "await_ms": 36}


@pytest.mark.parametrize(
    ("stretches", "onset"),
    [
        ([(10, WELL), (10, LARGE_READS), (1, SLOW)], "21:10"),
        ([(10, LARGE_READS), (4, WELL), (1 / 6, RISEN), (8, LARGE_READS), (1, SLOW_LARGE_READS)], "21:10"),
        ([(2, WELL), (18, LARGE_READS), (1 / 6, RISEN), (8, LARGE_READS), (1, SLOW_LARGE_READS)], "21:10"),
        ([(20, WELL), (3, HUNG), (1 / 6, SLOW)], "19:00"),
        ([(10, WELL), (5, MIXED), (6, MIXED_SLOWLY), (1 / 3, SLOW)], "15:50"),
        ([(5, WELL), (1 / 6, MIXED), (5, WELL), (8, SLOW), (1 / 3, MIXED_SLOWLY), (1 / 2, SLOW)], "13:20"),
    ],
    ids=[
        "after heavier work",
        "after a blip",
        "after both",
        "from a hang",
        "from other work",
        "or rare",
    ],
)
def test_the_onset_passes_through_other_work_that_was_in_trouble_too(stretches, onset):
    assert f"since about {onset}" in arriving(archive(*stretches), **SLOW_NOW)[1]["verdict"]


@pytest.mark.parametrize("earlier_hours", [0, 1 / 6])
def test_a_few_writes_do_not_hide_that_the_reads_turned_slow(earlier_hours):
    few = {"write_share": 0.05}
    read = archive((10, WELL), (earlier_hours, {**WELL, **few}), (10, WELL), (3, {**SLOW, **few}))
    (problem,) = arriving(read, reads=190, read_ms=4.8, writes=10, write_ms=4.8)[1]["problems"]
    assert (problem["kind"], problem["since_source"]) == ("slow", "sysstat")


@pytest.mark.parametrize(
    ("stretches", "work"),
    [
        ([(20, WELL), (3, RISEN)], {"reads": 400, "read_ms": 2.2}),
        ([(20, WELL), (3, RISEN)], {"reads": 400, "read_ms": 1.7}),
        ([(10, LARGE_READS), (8, WELL), (3, RISEN)], {"reads": 400, "read_ms": 2.2}),
        ([(20, WELL), (3, RISEN), (1 / 6, {**RISEN, "await_ms": 1.9})], {"reads": 400, "read_ms": 2.2}),
    ],
    ids=[
        "under three times",
        "in a better second",
        "after heavier work",
        "a little lower last",
    ],
)
def test_a_lasting_rise_that_is_no_alarm_is_no_all_clear_either(stretches, work):
    _, line = arriving(archive(*stretches), **work)
    assert line["problems"] == []
    assert line["verdict"].startswith("No alarm: ")
    assert "up from 800µs in sysstat's archive" in line["verdict"]


def test_a_change_of_work_is_no_rise():
    _, line = arriving(archive((4, SMALL_READS), (16, WRITING)), writes=400, write_ms=1.3)
    assert "sysstat" not in line["verdict"]


def test_a_disk_that_has_risen_is_still_seen_to_turn_slow():
    rig, _ = arriving_after((720, WRITING), (3, SLOW_COMMITS), **COMMITTING_SLOWLY)
    rig.run(60, **COMMITTING_SLOWLY)
    rig.run(5, writes=60, write_ms=22, flushes=30, flush_ms=20)
    assert json.loads(json_line(rig.snapshots[-1], Scope()))["state"] == "slow"


def test_an_archive_whose_waits_round_to_nothing_is_no_reference():
    read = archive((20, {"iops": 400, "await_ms": 0}))
    with_a_stuck_counter = ArchiveRead({"sda": tuple(each._replace(queue_depth=1) for each in read.devices["sda"])})
    assert arriving(with_a_stuck_counter, reads=400, read_ms=0.5)[1]["state"] == "ok"


def test_reads_and_writes_are_compared_together():
    mixed = {"write_share": 0.5}
    read = archive((20, {**WELL, **mixed}), (1, {**SLOW, **mixed}))
    _, line = arriving(read, reads=100, read_ms=8, writes=100, write_ms=1.6)
    assert "requests wait 4.8ms, up from 800µs" in line["verdict"]


def test_an_archive_that_stopped_dates_nothing_and_a_stall_is_dated():
    (problem,) = arriving(archive((20, WELL), (3, SLOW), ago_s=7200), **SLOW_NOW)[1]["problems"]
    assert problem["since_source"] == "iosat"
    hung = archive((20, WELL), (1, HUNG))
    assert "since about 21:10, by sysstat" in arriving(hung, in_flight=2)[1]["verdict"]


def test_what_another_device_did_under_the_same_number_is_left_out():
    intervals = archive((10, WELL)).devices["sda"]
    assert intervals_of_current_device(intervals, Counters(400 * 3600, 0, 0, 0, 0, 0, 0, 0)) == list(intervals[-6:])


@pytest.fixture
def server(tmp_path):
    """sda is 8:0. Its sadf is a script, whose output is the file that it is given."""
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


def test_only_this_boots_part_is_read(server):
    assert server('cat "$2"') == ["read 60m of sysstat's archive, for 1 device"]


@pytest.mark.parametrize("script", ["sleep 8", "echo nonsense; exit 1"])
def test_a_sadf_that_hangs_or_fails_costs_nothing(server, script):
    assert server(script) == []
