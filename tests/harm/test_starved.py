"""On a host that is out of pids, descriptors, memory or space, iosat keeps running and says what it cannot do."""

import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from iotop_sat.output.scrapes import ScrapeServer
from scripts.single_file import pack
from tests.real.test_prometheus import fetch
from tests.support.needs import need_linux, need_programs
from tests.support.people import as_user, give_away, with_mounts
from tests.support.running import IOSAT, eventually, iosat, json_lines, refusal, replayed, started
from tests.support.synthetic import Rig
from tests.support.terminal import Terminal
from tests.support.trees import Tree

NO_PROCESSES = "no process or thread can be started"


@pytest.fixture(autouse=True)
def _on_linux():
    need_linux()


def with_pids(count):
    return [*as_user(), "prlimit", f"--nproc={count}"]


@pytest.mark.parametrize("pids", [1, 2, 4])
def test_with_few_pids_from_the_start_the_monitor_and_check_still_judge(pids, disk):
    with (
        disk.stalled(),
        subprocess.Popen(["dd", f"if={disk.device}", "iflag=direct", "count=1"], stdout=subprocess.DEVNULL),
    ):
        try:
            run = iosat(disk.name, "--json", 0.5, 7, prefix=with_pids(pids))
            output = iosat("check", disk.name, "--seconds", 3, status=2, prefix=with_pids(pids)).stdout
        finally:
            os.kill(disk.server_pid, signal.SIGCONT)
    assert json_lines(run.stdout)[-1]["state"] == "stalled"
    assert run.stderr.count(NO_PROCESSES) == len(run.stderr.splitlines()) == 1
    assert NO_PROCESSES in output


def test_a_probe_with_no_pids_does_not_blame_the_disk(disk):
    give_away(disk.mount)
    for pids in (1, 2):
        assert f"the load cannot start: {NO_PROCESSES}" in refusal("probe", disk.mount, prefix=with_pids(pids))


@pytest.mark.parametrize(
    ("start", "limit", "words"),
    [(1, None, NO_PROCESSES), (99, "--nproc=1", NO_PROCESSES), (99, "--nofile=3", "no more files can be opened")],
)
def test_the_screen_keeps_working_without_pids_or_descriptors(start, limit, words):
    with Terminal([*with_pids(start), *IOSAT, "--all", 0.3], size=(140, 30)) as terminal:
        terminal.wait_for("avgqu-sz")
        if limit:
            subprocess.run([*as_user(), "prlimit", f"--pid={terminal.process.pid}", limit], check=True)
        for key, shown in (("w", "Processes on"), ("f", words), ("\x1b", "fsync"), ("?", "Keys")):
            terminal.send(key)
            terminal.wait_for(shown)
        before = terminal.screen.display[0]
        terminal.read_for(1.5)
        assert terminal.screen.display[0] != before
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
        assert b"Traceback" not in terminal.output


@pytest.mark.parametrize("descriptors", [6, 9, 12, 16])
def test_with_few_descriptors_the_device_table_is_still_shown(descriptors):
    need_programs("prlimit")
    with Terminal(["prlimit", f"--nofile={descriptors}", *IOSAT, "--all", 0.3, 3]) as terminal:
        assert terminal.wait_for_exit(20) == 0
        assert b"DEVICE" in terminal.output
        assert b"Traceback" not in terminal.output


def test_the_monitor_keeps_running_when_it_cannot_allocate_memory():
    with started("--json", "--all", 0.05) as process:
        process.stdout.readline()
        size_bytes = psutil.Process(process.pid).memory_info().vms
        resource.prlimit(process.pid, resource.RLIMIT_AS, (size_bytes // 2, size_bytes // 2))
        assert all(process.stdout.readline() for _ in range(40))


def test_replay_works_with_a_full_tmpdir(tmp_path):
    rig = Rig()
    rig.run(400, reads=200, read_ms=2)
    (tmp_path / "log").write_text(rig.as_capture())
    (tmp_path / "small").mkdir()
    prefix = with_mounts(f"mount -t tmpfs -o size=8k small {tmp_path}/small")
    with Terminal([*prefix, *IOSAT, "replay", tmp_path / "log"], env={"TMPDIR": f"{tmp_path}/small"}) as terminal:
        terminal.wait_for("/400 ")
        for key, shown in (("\x1b[F", "400/400"), ("\x1b[D", "399/400"), ("\x1b[5~", "339/400"), ("\x1b[H", " 1/400")):
            terminal.send(key)
            terminal.wait_for(shown)


def test_idle_clients_cannot_stop_the_exporter():
    need_programs("prlimit")
    with started("export", "--listen", "127.0.0.1:0", prefix=["prlimit", "--nofile=128"]) as exporter:
        port = int(exporter.stderr.readline().split()[-1])
        idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(400)]
        for number, client in enumerate(idle[-12:]):
            client.sendall([b"GET /metr", b"\xff\x00\n\n", b"GET / HTTP/1.1\r\nAccept: ;=;\r\n\r\n"][number % 3])
        first = eventually(lambda: fetch(port, "/metrics"))
        assert eventually(lambda: fetch(port, "/metrics") not in (b"", first))
        for client in idle:
            client.close()
        exporter.terminate()
        assert (exporter.wait(), exporter.stderr.read()) == (0, "")


def test_an_exception_in_one_request_does_not_stop_the_exporter():
    def app(environment, begin):
        raise TypeError

    server = ScrapeServer("127.0.0.1", 0, app)
    with socket.create_connection(("127.0.0.1", server.port), timeout=5) as client:
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        for _ in range(3):
            server.serve(0.1)
        assert client.recv(100).startswith(b"HTTP/1.0 400")


def test_the_processes_tab_works_when_proc_lists_no_processes(tmp_path):
    tree = Tree(tmp_path)
    tree.device("sda", "8:0")
    with Terminal([*IOSAT, "sda"], env=tree.env) as terminal:
        terminal.wait_for("avgqu-sz")
        terminal.send("w")
        terminal.wait_for("No process that iosat can see")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


def missing_and_total(message):
    missing, _, total, *_ = message.removeprefix("iosat: ").split()
    return int(missing), int(total)


def test_intervals_lost_with_a_killed_writer_are_counted(tmp_path):
    path = tmp_path / "r"
    with started("--json", 0.1, 20, "--record", path) as process:
        for _ in range(5):
            process.stdout.readline()
        (writer,) = (child for child in psutil.Process(process.pid).children() if str(path) in str(child.open_files()))
        writer.kill()
        warning, summary = process.communicate()[1].splitlines()
    assert "nothing more is recorded" in warning
    assert missing_and_total(summary) == (20 - len(replayed(path.read_bytes())), 20)
    assert process.returncode == 1


def test_intervals_lost_to_a_full_disk_are_counted(tmp_path):
    need_programs("prlimit")
    run = iosat("--json", 0.05, 60, "--record", tmp_path / "r", prefix=["prlimit", "--fsize=1500"], status=1)
    missing, total = missing_and_total(run.stderr.splitlines()[-1])
    assert total == 60
    assert missing - (60 - len(replayed((tmp_path / "r").read_bytes()))) in (0, 1)  # a cut line may still be read


@pytest.mark.parametrize(
    ("line", "status"), [("check --seconds 1 >/dev/full", 3), ("check --seconds 1 >&-", 3), ("--json 0.1 1 >&-", 1)]
)
def test_unwritable_output_gives_one_error_line(line, status):
    assert "check where the output goes" in refusal(prefix=["sh", "-c", f'"$@" {line}', "sh"], status=status)


def test_json_works_with_stdin_and_stderr_closed():
    assert len(json_lines(iosat(prefix=["sh", "-c", '"$@" --json 0.1 2 <&- 2>&-', "sh"]).stdout)) == 2


@pytest.mark.slow
def test_the_single_file_skips_a_directory_with_too_little_free_space(tmp_path):
    """A 5 MiB dummy package replaces the real wheel, which needs the network to build."""
    site = tmp_path / "site"
    site.mkdir()
    (site / "tiny.py").write_text("def run():\n    print(__file__)\n" + "#" * (5 << 20))
    pack(tmp_path / "tiny.pyz", "--entry-point=tiny:run", f"--site-packages={site}")
    prefix = with_mounts("mount -t tmpfs -o size=4m shm /dev/shm", "mount -t tmpfs run /run", "unset XDG_RUNTIME_DIR")
    line = f"{sys.executable} {tmp_path}/tiny.pyz; ls -A /dev/shm"
    (output,) = subprocess.check_output([*prefix, "sh", "-ec", line], text=True).splitlines()
    assert Path(output).parts[:3] == ("/", "run", "iosat-0")
