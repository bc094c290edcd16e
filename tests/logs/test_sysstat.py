"""Replay the logs that the installed iostat, sar and sadf write while fio loads a loop device."""

import os
import subprocess

import pytest

from tests.support.needs import need, need_programs, need_slow_disk
from tests.support.running import by_name, iosat, json_lines
from tests.support.slowdisk import slow_disk
from tests.support.workloads import fio_running

LOCALES = ("C", "en_US.UTF-8", "de_DE.UTF-8", "fr_FR.UTF-8", "ru_RU.UTF-8", "ja_JP.UTF-8", "ko_KR.UTF-8")
COMMANDS = [
    *(
        (locale, f"{command} 1 {count}")
        for locale in LOCALES
        for command, count in (("iostat -xt", 4), ("sar -d -p", 3))
    ),
    *(
        ("de_DE.UTF-8", f"iostat {flags} 1 4")
        for flags in ("-dxm", "-xh", "-xt -o JSON", "-xs", "-xzN -p ALL", "-x --human")
    ),
    *(("C", f"iostat {flags} 1 4") for flags in ("-x --pretty", "-x --dec=0", "-xh --compact", "-xt -g all ALL")),
    ("C", "env S_COLORS=always S_TIME_FORMAT=ISO POSIXLY_CORRECT=1 iostat -xt 1 4"),
    ("C", "sar -d -h 1 3"),
    ("C", "sar -u -d -n DEV 1 3"),
    ("de_DE.UTF-8", "sadf -d data -- -d -p"),
    *(("C", f"sadf {flags} data -- -d") for flags in ("-dh", "-dU", "-p", "-j", "-x", "-r")),
    *(("C", f"sadf {flags} data -- -u -d -n DEV") for flags in ("-d", "-p", "-j", "-x")),
    *(("C", command) for command in ("sadf -dh data -- -u -d", "cat data", "xz -c data")),
]


class Outputs(dict):
    """Logs by locale and command. The short repr keeps them out of failure reports."""

    def __repr__(self):
        return f"<{len(self)} logs>"


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    need_slow_disk()
    need_programs("fio", "iostat", "sar", "sadf", "xz")
    need("ko_KR.utf8" in subprocess.check_output(["locale", "-a"], text=True), "the locales-all package")
    directory = tmp_path_factory.mktemp("logs")
    with slow_disk(slots=8) as disk, fio_running(disk.device, iodepth=4):
        subprocess.run(["sleep", "1"], check=True)
        subprocess.run(["sar", "-d", "-o", "data", "1", "3"], check=True, cwd=directory, capture_output=True)
        running = {
            (locale, command): subprocess.Popen(
                command, shell=True, cwd=directory, stdout=-1, env={**os.environ, "LC_ALL": locale}
            )
            for locale, command in COMMANDS
        }
        return disk.name, Outputs({key: process.communicate()[0] for key, process in running.items()})


@pytest.mark.parametrize(("locale", "command"), COMMANDS)
def test_replay_finds_the_queue_depth_and_latency_of_the_workload(logs, tmp_path, locale, command):
    name, outputs = logs
    (tmp_path / "log").write_bytes(outputs[locale, command])
    run = iosat("replay", tmp_path / "log", "--json", "--all")
    samples = json_lines(run.stdout)
    assert (len(samples), run.stderr) == (3, "")
    device = by_name(samples[-1])[name]
    assert device["queue"] == pytest.approx(4, rel=0.15)
    assert 4.9 < (device["r_await_ms"] or device["await_ms"]) < 8
    if any(word in command for word in ("-xt", "sar", "data")):
        assert samples[-1]["time"] is not None or "sadf -r" in command  # sadf -r prints no date
        assert 1 <= samples[-1]["interval_s"] <= 2
