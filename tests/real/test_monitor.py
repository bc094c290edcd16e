"""The monitor on a real block device, beside iostat and fio."""

import ctypes
import json
import os
import signal
import statistics
import subprocess
import time

import psutil
import pytest

from iotop_sat.collect.syscalls import system_call
from tests.support.needs import need_programs, need_slow_disk, need_tracing
from tests.support.running import by_name, eventually, iosat, json_lines, refusal, replayed, started, watching
from tests.support.slowdisk import slow_disk
from tests.support.workloads import fio_running, run_fio

pytestmark = pytest.mark.slow

SAME_AS_IOSTAT = {
    "r_iops": "r/s",
    "w_iops": "w/s",
    "r_await_ms": "r_await",
    "w_await_ms": "w_await",
    "queue": "aqu-sz",
    "util_pct": "util",
}


@pytest.mark.selected
def test_figures_are_within_5_percent_of_iostats(disk, data_file):
    need_programs("iostat")
    with fio_running(data_file, rw="randrw", iodepth=16):
        time.sleep(1)
        with subprocess.Popen(["iostat", "-xy", "-o", "JSON", disk.name, "6", "1"], stdout=subprocess.PIPE) as iostat:
            ours = by_name(json_lines(iosat(disk.mount, "--json", 6, 1).stdout)[0])[disk.name]
            theirs = json.load(iostat.stdout)["sysstat"]["hosts"][0]["statistics"][0]["disk"][0]
    assert {key: ours[key] for key in SAME_AS_IOSTAT} == pytest.approx(
        {k: theirs[v] for k, v in SAME_AS_IOSTAT.items()}, rel=0.05
    )
    assert ours["mounts"] == [str(disk.mount)]


def test_a_captured_baseline_is_saved_used_shown_and_cleared(disk, data_file):
    assert "--active" in refusal("baseline", "capture", disk.name, "--seconds", 1)
    with fio_running(data_file, iodepth=16):
        assert "under load" in refusal("baseline", "capture", disk.name, "--seconds", 3)
    with fio_running(data_file):
        iosat("baseline", "capture", disk.device, "--seconds", 2)
    with fio_running(data_file, iodepth=16), watching(disk) as watch:
        watch.until("saturated", 5)
        later = watch.take(3)
    assert later[-1]["r_baseline_source"] == "captured"
    assert statistics.median(each["r_saturation"] for each in later) == pytest.approx(4, rel=0.15)
    (saved,) = json.loads(iosat("baseline", "show", "--json").stdout)["devices"]
    assert saved["baselines"][0]["await_ms"] == later[-1]["r_baseline_ms"]
    assert "1 device" in iosat("baseline", "clear", disk.name).stdout
    assert "No baselines" in iosat("baseline", "show").stdout


def test_a_recording_replays_to_exactly_what_was_shown(disk, data_file, tmp_path):
    need_tracing()
    iosat("baseline", "capture", disk.mount, "--active", "--seconds", 2)
    for number, flags in enumerate(([], ["--trace"])):
        path = tmp_path / f"recording{number}"
        with started("--json", "--all", "--record", path, *flags, 0.5, 12) as process:
            time.sleep(1)
            run_fio(data_file, iodepth=16, rw="randrw", runtime=4, time_based=1)
            live = json_lines(process.stdout.read())
        assert "saturated" in [by_name(sample)[disk.name]["state"] for sample in live]
        assert json_lines(iosat("replay", path, "--json", "--all").stdout) == live


def test_kill_9_loses_at_most_two_recorded_intervals(disk, tmp_path):
    with started("--json", "--record", tmp_path / "r", 0.2) as process:
        shown = [process.stdout.readline() for _ in range(8)]
        for each in (*psutil.Process(process.pid).children(), process):
            os.kill(each.pid, signal.SIGKILL)
    assert len(replayed((tmp_path / "r").read_bytes())) >= len(shown) - 2


def test_recording_to_a_full_disk_warns_and_catches_up_when_space_is_freed(disk):
    filler = disk.mount / "filler"
    subprocess.run(["fallocate", "-l", "3G", filler], capture_output=True, check=False)
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}2", "bs=1k"], capture_output=True, check=False)
    with started("--json", "--record", disk.mount / "r", 0.2, 20) as process:
        assert "No space left" in process.stderr.readline()
        filler.unlink()
        live = json_lines(process.stdout.read())
    assert len(live) == len(replayed((disk.mount / "r").read_bytes())) == 20


@pytest.mark.selected
def test_traced_percentiles_agree_with_fio_and_the_mean_with_await():
    need_slow_disk()
    need_programs("fio")
    need_tracing()
    with slow_disk(jitter=0.6) as disk, watching(disk, "--trace") as watch:
        watch.take(2)
        theirs = run_fio(disk.device, iodepth=6, runtime=5, time_based=1)["read"]
        seen = watch.take(7)
    traced = seen[-1]["traced"]["read"]
    assert (seen[-1]["p95_source"], seen[-1]["r_p95_range_ms"]) == ("measured", None)
    assert seen[-1]["r_p95_ms"] == pytest.approx(theirs["lat_ns"]["percentile"]["95.000000"] / 1e6, rel=0.1)
    assert traced["p99_ms"] == pytest.approx(theirs["lat_ns"]["percentile"]["99.000000"] / 1e6, rel=0.1)
    assert traced["count"] == pytest.approx(theirs["total_ios"], rel=0.02)
    await_ms = sum(each["r_iops"] * (each["r_await_ms"] or 0) for each in seen) / sum(each["r_iops"] for each in seen)
    assert traced["mean_ms"] == pytest.approx(await_ms, rel=0.05)


def test_tracing_measures_flushes_and_p95_under_fsyncs(disk, data_file):
    need_tracing()
    with fio_running(data_file, rw="randwrite", ioengine="psync", fsync=1), watching(disk, "--trace") as watch:
        last = watch.take(4)[-1]
    assert last["p95_source"] == "measured"
    assert last["traced"]["flush"]["mean_ms"] == pytest.approx(last["f_await_ms"], rel=0.2)


def test_the_bpf_program_is_unloaded_after_kill_9():
    need_tracing()

    def is_loaded(program_id):
        attributes = (ctypes.c_uint32 * 3)(program_id)
        try:
            os.close(system_call("bpf")(13, ctypes.addressof(attributes), 12))  # BPF_PROG_GET_FD_BY_ID
        except FileNotFoundError:
            return False
        return True

    with started("--json", "--trace", 0.1) as process:
        process.stdout.readline()
        program_id = int(subprocess.getoutput(f"cat /proc/{process.pid}/fdinfo/*").split("prog_id:")[1].split()[0])
        assert is_loaded(program_id)
    assert eventually(lambda: not is_loaded(program_id))
