"""After its first sample, iosat reads nothing from the disk that it is installed on.

tests/lab/test_own_disk.py checks the same with that disk really stalled.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from iotop_sat.ui.keys import KEYS
from tests.real.test_prometheus import fetch
from tests.recorder.stories import Host
from tests.support import flight
from tests.support.needs import need_linux, need_root
from tests.support.running import IOSAT, eventually, iosat, json_lines, started
from tests.support.terminal import Terminal
from tests.support.trees import Tree
from tests.support.workloads import fio_running

# Runs iosat. After SIGUSR1, it logs each on-disk file that the main process opens. Children are not logged.
LOGGING_IOSAT = """
import os, signal, sys
from iotop_sat.cli.main import run
pid, log = os.getpid(), os.open(os.environ["FILES_LOG"], os.O_WRONLY | os.O_CREAT)
def note(event, details):
    if event in ("open", "import", "os.listdir", "os.scandir", "ctypes.dlopen") and os.getpid() == pid:
        if not str(details[0]).startswith(("/proc", "/sys", "/dev")):
            os.write(log, f"{event} {details[0]}\\n".encode())
signal.signal(signal.SIGUSR1, lambda *_: sys.addaudithook(note))
run()
"""
SEQUENCES = {"up": "\x1b[A", "down": "\x1b[B", "left": "\x1b[D", "enter": "\r", "escape": "\x1b"}


def has_locked_memory(pid):
    return int(re.search(r"VmLck:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) > 0


@pytest.mark.slow
def test_no_key_and_no_incident_reads_a_file(disk, tmp_path):
    keys = {SEQUENCES.get(key, key) for binding in KEYS for key in binding.actions if len(key) == 1 or key in SEQUENCES}
    command = [sys.executable, "-c", LOGGING_IOSAT, disk.name]
    with Terminal(command, size=(120, 40), env={"FILES_LOG": str(tmp_path / "log")}) as terminal:
        terminal.wait_for("avgqu-sz")
        terminal.process.send_signal(signal.SIGUSR1)
        for keys_sent, words in (("f", "Enter start"), ("\r", "p99")):
            terminal.send(keys_sent)
            terminal.wait_for(words)
        with disk.stalled():
            terminal.wait_for("STALLED")
            for typed in (
                *sorted(keys - {"q"}),
                "/日本語é🙂",
                "g1:10\r",
                "fd~root\r",
                "\x10theme",
                "\x10zzzz日",
                "\x10curve\r",
            ):
                for each in (typed, "\x1b", "\x1b"):
                    terminal.send(each)
                    terminal.read_for(0.08)
            terminal.resize(80, 24)
            terminal.read_for(0.3)
            terminal.send("\x03")
            assert terminal.wait_for_exit() == 0
    assert (tmp_path / "log").read_text() == ""


def test_opening_a_recorded_incident_reads_files_only_in_a_child(tmp_path):
    need_linux()
    flight.record(tmp_path / "history", Host(time.time() - 300).night(40, 20, 20))
    env = {"FILES_LOG": str(tmp_path / "log"), "IOSAT_HISTORY": str(tmp_path / "history")}
    with Terminal([sys.executable, "-c", LOGGING_IOSAT], size=(120, 40), env=env) as terminal:
        terminal.wait_for("from the recorder")
        terminal.read_for(2)
        terminal.process.send_signal(signal.SIGUSR1)
        for keys_sent, words in (("l", "Enter goes to it"), ("\r", "RECORDED"), ("w", "CAUSING")):
            terminal.send(keys_sent)
            terminal.wait_for(words)
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.slow
def test_the_recorder_touches_files_only_in_a_child(disk, data_file, tmp_path):
    command = [sys.executable, "-c", LOGGING_IOSAT, "record", "--keep", "1m", "--dir", str(tmp_path / "history")]
    with Terminal(command, env={"FILES_LOG": str(tmp_path / "log")}) as terminal, fio_running(data_file):
        terminal.wait_for("Recording")
        terminal.read_for(3)
        terminal.process.send_signal(signal.SIGUSR1)
        with disk.stalled():
            terminal.read_for(15)
    assert flight.incidents_in(tmp_path / "history")
    assert (tmp_path / "log").read_text() == ""


def test_a_scrape_reads_no_file(tmp_path, monkeypatch):
    need_linux()
    monkeypatch.setenv("FILES_LOG", str(tmp_path / "log"))
    with Terminal([sys.executable, "-c", LOGGING_IOSAT, "export", "--listen", "127.0.0.1:0"]) as terminal:
        terminal.wait_for("port")
        terminal.read_for(1.5)
        terminal.process.send_signal(signal.SIGUSR1)
        assert eventually(lambda: b"iosat_state" in fetch(terminal.text.split()[-1], "/metrics"))
    assert (tmp_path / "log").read_text() == ""


def test_as_root_all_its_code_is_locked_in_memory():
    need_root()
    with Terminal([*IOSAT]) as terminal:
        terminal.wait_for("avgqu-sz")
        process = psutil.Process(terminal.process.pid)

        def not_resident():
            return [each.path for each in process.memory_maps(False) if "x" in each.perms and each.rss < each.size]

        assert eventually(
            lambda: has_locked_memory(process.pid) and not [path for path in not_resident() if path.startswith("/")]
        )


@pytest.fixture
def hung(tmp_path):
    """A tree in which reading sdb's scheduler blocks forever, as it does during a change on a hung disk."""
    need_linux()
    tree = Tree(tmp_path)
    for name, number in (("sda", "8:0"), ("sdb", "8:16"), ("sdc", "8:32")):
        tree.device(name, number, queue__iostats=int(name != "sdc"))
    os.mkfifo(tmp_path / "sys/devices/sdb/queue/scheduler")
    return tree


def test_it_starts_although_another_disks_sysfs_hangs(hung):
    env = {**os.environ, **hung.env}
    assert iosat("check", "sda", "--seconds", 1, env=env).stdout.startswith("IOSAT OK")
    (sample,) = json_lines(iosat("--json", "--all", 0.1, 1, env=env).stdout)
    assert {each["name"]: each["state"] for each in sample["devices"]} == {
        "sda": "idle",
        "sdb": "idle",
        "sdc": "unknown",
    }


def test_the_target_is_read_however_many_other_disks_hang(hung):
    for name, number in (("sdd", "8:48"), ("sde", "8:64"), ("sdf", "8:80")):
        hung.device(name, number, queue__iostats=0)
    for name in ("sdd", "sde"):
        os.mkfifo(hung.folder / f"sys/devices/{name}/queue/scheduler")
    assert "accounting is off" in iosat("check", "sdf", "--seconds", 1, env={**os.environ, **hung.env}, status=3).stdout


def test_the_screen_and_its_children_stay_within_55_mib():
    need_root()
    with Terminal([*IOSAT], size=(120, 40)) as terminal:
        terminal.wait_for("avgqu-sz")
        eventually(lambda: has_locked_memory(terminal.process.pid))
        terminal.read_for(2)
        process = psutil.Process(terminal.process.pid)
        assert sum(each.memory_full_info().pss for each in (process, *process.children())) < 55 << 20


def has_children(process):
    try:
        return bool(process.children())
    except psutil.NoSuchProcess:
        return False


def test_killing_check_ends_its_child_process():
    need_linux()
    with started("check", "--seconds", 60) as process:
        # The first child only reads the configuration. The one that watches has children of its own.
        parent = psutil.Process(process.pid)
        (child,) = eventually(lambda: [each for each in parent.children() if has_children(each)])
        process.kill()
    assert eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_check_has_a_timeout_of_its_own(tmp_path):
    (tmp_path / "proc").mkdir()
    os.mkfifo(tmp_path / "proc/diskstats")
    with started("check", "-t", 2, env={**os.environ, "IOSAT_PROC": str(tmp_path / "proc")}) as process:
        assert process.stdout.read().startswith("IOSAT UNKNOWN - timed out after 2 s")
        assert process.wait() == 3
