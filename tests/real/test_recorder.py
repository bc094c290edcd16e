"""The recorder as a process, on real devices."""

import contextlib
import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from tests.support import flight
from tests.support.needs import need_linux, need_root
from tests.support.running import eventually, iosat, json_lines, refusal, started
from tests.support.workloads import fio_running


def history(folder, *targets):
    run = iosat("history", "--json", "--dir", folder, *targets, status=None)
    return json.loads(run.stdout) if run.returncode == 0 else {"incidents": [], "recorded": None}


@contextlib.contextmanager
def recording(folder, *words):
    with started("record", "--dir", folder, *words) as process:
        eventually(lambda: history(folder)["recorded"])
        yield process


def test_it_runs_alone_restarts_its_writer_and_stops_cleanly(tmp_path):
    need_linux()
    folder = tmp_path / "history"
    with recording(folder, "0.2") as process:
        assert "another recorder is writing" in refusal("record", "--dir", folder)
        (writer,) = (each for each in psutil.Process(process.pid).children() if str(folder) in str(each.open_files()))
        writer.kill()
        eventually(lambda: len(flight.files_in(folder)) > 1)
        process.terminate()
        assert process.wait() == 0
        assert "is being restarted" in process.stderr.read()
    assert not any(path.stat().st_mode & 0o027 for path in (folder, *folder.iterdir()))
    assert not history(folder)["recording"]


@pytest.mark.slow
@pytest.mark.selected
def test_an_incident_is_known_to_a_late_iosat_and_survives_kill_9(disk, data_file, tmp_path, monkeypatch):
    monkeypatch.setenv("IOSAT_HISTORY", str(folder := tmp_path / "history"))
    for name in ("db", "backup"):
        (tmp_path / name).symlink_to(subprocess.check_output(["which", "fio"], text=True).strip())
    with recording(folder) as process, fio_running(data_file, tmp_path / "db", rate_iops=60):
        time.sleep(10)
        with fio_running(data_file, tmp_path / "backup", iodepth=64):
            time.sleep(8)
            (incident,) = history(folder, disk.name)["incidents"]
            (late,) = json_lines(iosat(disk.name, "--json", 1, 5).stdout)[-1]["problems"]
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
            killed_s = time.time()
            for each in family:
                each.kill()
            psutil.wait_procs(family, timeout=2)
    assert (incident["kind"], incident["until"], incident["causing"][0]["name"]) == ("saturated", None, "backup")
    assert (late["since"], late["since_source"], late["basis"]) == (incident["since"], "recorder", "baseline")
    assert late["causing"][0]["name"] == "backup"
    assert flight.replay_folder(folder)[-1].wall_s > killed_s - 5
    assert history(folder, disk.name)["incidents"][0]["until"]


@pytest.mark.slow
def test_a_restart_in_the_middle_of_an_incident_continues_it(disk, data_file, tmp_path):
    with fio_running(data_file, rate_iops=60), contextlib.ExitStack() as overload:
        for is_first in (True, False):
            with recording(tmp_path) as process:
                time.sleep(8)
                if is_first:
                    overload.enter_context(fio_running(data_file, iodepth=64))
                    time.sleep(8)
                process.terminate()
                process.wait()
    (incident,) = history(tmp_path, disk.name)["incidents"]
    assert incident["start_known"]
    assert incident["duration_s"] > 12
    assert "SATURATED: 1 problem." in iosat("replay", tmp_path, disk.name, "--summary").stdout


@pytest.mark.slow
def test_it_samples_on_while_its_own_disk_stalls_and_writes_afterwards(disk):
    folder = disk.mount / "history"
    with recording(folder) as process:
        with disk.stalled():
            time.sleep(45)  # long enough for an fsync to block
        time.sleep(8)
        process.terminate()
        assert process.wait() == 0
    replayed = flight.replay_folder(folder)
    assert max(each.interval_s for each in replayed) < 5
    assert sum(each.interval_s for each in replayed) > 50
    assert [each["kind"] for each in history(folder, disk.name)["incidents"]] == ["stalled"]


@pytest.mark.slow
def test_its_own_writes_raise_no_alert_on_a_slow_or_frozen_filesystem(disk):
    folder = disk.mount / "history"
    disk.set(write_ms=30, flush_ms=60)
    with recording(folder) as process:
        time.sleep(45)
        subprocess.run(["fsfreeze", "--freeze", disk.mount], check=True)
        try:
            time.sleep(12)
        finally:
            subprocess.run(["fsfreeze", "--unfreeze", disk.mount], check=True)
        time.sleep(5)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert history(folder, disk.name)["incidents"] == []


@pytest.mark.slow
def test_it_waits_out_a_full_disk_and_leaves_its_reserve(tmp_path):
    need_root()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,mode=750", "iosat-test", tmp_path], check=True)
    try:
        with recording(tmp_path / "history", "0.2", "--keep", "1m") as process:
            (tmp_path / "filler").write_bytes(bytes((free := os.statvfs(tmp_path).f_bavail * 4096) - 100_000))
            assert any("its disk is nearly full" in line for line in process.stderr)
            assert os.statvfs(tmp_path).f_bavail * 4096 > 60_000, free
            (tmp_path / "filler").unlink()
            assert any("works again" in line for line in process.stderr)
            process.terminate()
            assert process.wait() == 0
        assert history(tmp_path / "history")["gaps"] == []
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
