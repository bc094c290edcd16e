"""The fsync probe on a real block device, from the command line and on the screen."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from iotop_sat.base.histogram import Histogram
from iotop_sat.bench.probe.text import finding_sentences
from iotop_sat.data.bench_results import ProbeResult, ProbeUpdate
from tests.support.running import IOSAT, eventually, iosat, refusal, scratch_files, started
from tests.support.terminal import Terminal
from tests.support.workloads import run_fio

pytestmark = pytest.mark.slow


def probed(*words):
    return json.loads(iosat("probe", *words, "--json").stdout)


def flushes_of(disk):
    return int(Path(f"/sys/block/{disk.name}/stat").read_text().split()[15])


def test_the_median_agrees_with_fio_and_the_flushes_reach_the_disk(disk, data_file):
    ratios = []
    for _ in range(3):  # fio and the probe run in turn, and the machine's speed may change between them
        theirs = run_fio(data_file, rw="write", ioengine="psync", fdatasync=1, size="1M", overwrite=1, number_ios=100)
        medians_ns = [part["lat_ns"]["percentile"]["50.000000"] for part in (theirs["write"], theirs["sync"])]
        before = flushes_of(disk)
        (ours,) = probed(disk.name, "--mode", "fdatasync", "--count", 100)["results"]
        ratios.append(ours["p50_ms"] * 1e6 / sum(medians_ns))
        assert ours["count"] == 100 <= ours["flushes"] <= flushes_of(disk) - before
    assert sorted(ratios)[1] == pytest.approx(1, rel=0.1)
    assert scratch_files(disk.mount) == []


def test_mode_all_runs_every_mode_and_marks_the_durable_ones(disk):
    results = {result["mode"]: result for result in probed(disk.mount, "--mode", "all", "--count", 10)["results"]}
    assert list(results) == ["fsync", "fdatasync", "dsync", "sync", "direct"]
    assert [result["durable"] for result in results.values()] == [result["p50_ms"] > 14 for result in results.values()]


def test_a_size_that_direct_io_refuses_falls_back_and_says_so(disk):
    assert "page cache" in probed(disk.mount, "--size", 100, "--count", 3)["notes"][0]
    assert "refuses O_DIRECT" in refusal("probe", disk.mount, "--size", 100, "--mode", "direct")


def test_without_barriers_it_warns_that_no_flush_arrived(disk):
    subprocess.run(["mount", "-o", "remount,nobarrier", disk.mount], check=True)
    assert "No flush reached the disk" in probed(disk.mount, "--count", 5)["notes"][-1]


def test_limits_give_a_verdict_and_its_exit_status(disk):
    disk.set(write_ms=10, flush_ms=10)

    def verdict(status, *words):
        return json.loads(iosat("probe", disk.mount, "--mode=fdatasync", "--json", *words, status=status).stdout)[
            "verdict"
        ]

    assert verdict(0, "--seconds=3", "--min-rate=5")["checks"][0]["margin_pct"] > 100
    assert verdict(1, "--seconds=2", "--max-p99=5ms")["result"] == "fail"
    assert verdict(3, "--count=5", "--max-p99=1s")["checks"][0]["doubt"] == "too-short"
    assert [each["mode"] for each in probed(disk.mount, "--count", 5)["results"]] == ["fsync", "fdatasync"]


def test_a_result_too_fast_for_a_spinning_disk_gets_a_caution():
    result = ProbeResult("fsync", 100, 700, 1.4, 1.4, 2, 2, 3, Histogram(), flushes=100)
    assert (
        "too fast for a hard disk" in finding_sentences(ProbeUpdate("sda", "/", 4096, (result,), rotational=True))[-1]
    )
    assert "at least 2 connections" in finding_sentences(ProbeUpdate("sda", "/", 4096, (result,)))[1]


def test_a_full_read_only_or_unmounted_target_is_refused(disk):
    subprocess.run(["fallocate", "-l", "3G", disk.mount / "filler"], capture_output=True, check=False)
    assert "too full" in refusal("probe", disk.mount)
    subprocess.run(["mount", "-o", "remount,ro", disk.mount], check=True)
    assert "read-only" in refusal("probe", disk.name)
    subprocess.run(["umount", disk.mount], check=True)
    assert "never writes to a raw device" in refusal("probe", disk.device)
    subprocess.run(["mount", disk.device, disk.mount], check=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_scratch_file(disk, number):
    with started("probe", disk.mount, "--seconds", 60) as process:
        eventually(lambda: scratch_files(disk.mount))
        process.send_signal(number)
        assert process.wait(2) == 128 + number
    assert scratch_files(disk.mount) == []


def test_the_next_run_removes_what_a_kill_9_left_and_nothing_else(disk):
    bystander = disk.mount / ".iosat-scratch-notes"
    bystander.write_text("mine")
    with started("probe", disk.mount, "--seconds", 60) as process:
        eventually(lambda: len(scratch_files(disk.mount)) == 2)
        probed(disk.mount, "--count", 2)
        assert len(scratch_files(disk.mount)) == 2  # the running probe's file is kept
        (child,) = psutil.Process(process.pid).children()
        os.kill(child.pid, signal.SIGKILL)
        assert process.wait(5) == 1
    probed(disk.mount, "--count", 2)
    assert scratch_files(disk.mount) == [bystander]


def probing(disk):
    terminal = Terminal([*IOSAT, disk.name])
    terminal.wait_for("avgqu-sz")
    terminal.send("f")
    terminal.wait_for("Overwrites 4K", "Enter start")
    terminal.send("\r")
    terminal.wait_for("p99")
    return terminal


def test_escape_stops_a_probe_on_the_screen(disk):
    with probing(disk) as terminal:
        terminal.send("\x1b")
        terminal.wait_for("stopped")
        assert scratch_files(disk.mount) == []


def test_a_hang_up_during_a_probe_leaves_no_scratch_file(disk):
    with probing(disk) as terminal:
        terminal.hang_up()
        assert terminal.process.wait(2) == 0
    assert scratch_files(disk.mount) == []


def test_the_b_key_offers_an_active_baseline_on_an_idle_disk(disk):
    with Terminal([*IOSAT, disk.name], (160, 40)) as terminal:
        terminal.wait_for("avgqu-sz")
        terminal.send("b")
        terminal.wait_for("nothing to measure", "Enter start")
        terminal.send("\r")
        terminal.wait_for("probed just now", timeout_s=40)
        assert eventually(lambda: "probed" in iosat("baseline", "show").stdout)
