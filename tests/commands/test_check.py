import math
import os
import re

import pytest

from iotop_sat.judge.scope import Scope
from iotop_sat.output.check import Range, Status, Thresholds, check
from tests.support.needs import need_linux
from tests.support.running import iosat
from tests.support.synthetic import Rig
from tests.support.trees import Tree

SINCE_BOOT = {"reads": 10_000, "read_ms": 5, "busy_ms": 50_000, "in_flight": 0}
DEEP_QUEUE = {"reads": 800, "read_ms": 20}


@pytest.mark.parametrize(
    ("since_boot", "seconds", "workload", "thresholds", "status"),
    [
        (SINCE_BOOT, 5, {}, {}, Status.OK),
        (SINCE_BOOT, 5, {"reads": 200, "read_ms": 5}, {}, Status.OK),
        (SINCE_BOOT, 5, DEEP_QUEUE, {}, Status.WARNING),
        (SINCE_BOOT, 2, DEEP_QUEUE, {}, Status.WARNING),
        (SINCE_BOOT, 5, DEEP_QUEUE, {"warning_multiple": Range(0, 10)}, Status.OK),
        (SINCE_BOOT, 5, DEEP_QUEUE, {"critical_multiple": Range(0, 3.5)}, Status.CRITICAL),
        (SINCE_BOOT, 5, {"reads": 200, "read_ms": 5}, {"warning_await_ms": Range(0, 2)}, Status.WARNING),
        (SINCE_BOOT, 5, DEEP_QUEUE, {"critical_multiple": Range(3, 5, alerts_inside=True)}, Status.CRITICAL),
        (SINCE_BOOT, 5, DEEP_QUEUE, {"warning_multiple": Range(5, math.inf)}, Status.WARNING),
        (SINCE_BOOT, 5, {}, {"warning_await_ms": Range(5, math.inf)}, Status.OK),
        (SINCE_BOOT, 5, {"in_flight": 4}, {}, Status.CRITICAL),
        (None, 5, DEEP_QUEUE, {}, Status.UNKNOWN),
    ],
)
def test_the_status_and_output_line_follow_the_thresholds(since_boot, seconds, workload, thresholds, status):
    rig = Rig("a|b", past=since_boot)
    rig.run(seconds, "a|b", **workload)
    found, line = check(rig.snapshots, Scope(), Thresholds(**thresholds))
    text, data = line.split("|")
    assert found is status
    assert text.startswith(f"IOSAT {status.name} - ")
    assert all(re.fullmatch(r"\w+=[\d.]+(%|ms)?(;@?[\d.~]*:?[\d.]*){3,4}", item) for item in data.split())


def test_labels_differ_in_their_first_19_characters():
    names = ("files.example.org:/srv/data/a", "files.example.org:/srv/data/b", "other.example.org:/srv/data/a")
    rig = Rig(*names)
    for _ in range(5):
        for name in names:
            rig.work(name, reads=200, read_ms=5)
        rig.tick()
    labels = [item.split("=")[0] for item in check(rig.snapshots, Scope(), Thresholds())[1].split("|")[1].split()]
    assert len({label[:19] for label in labels}) == len(labels) > 12


def test_the_standard_monitoring_plugin_flags_work(tmp_path):
    need_linux()
    tree = Tree(tmp_path)
    tree.device("sda", "8:0")
    words = ("check", "sda", "-t", 20, "--seconds", 1, "-w", "0:3", "-c", "@5:9", "--critical-await", "~:1s")
    assert len(iosat(*words, "-v", env={**os.environ, **tree.env}).stdout.splitlines()) == 1
    assert iosat(*words, "-vv", env={**os.environ, **tree.env}).stdout.splitlines()[1].startswith("sda: idle")
    assert iosat("check", "-V").stdout == iosat("--version").stdout


@pytest.mark.parametrize("words", ["-w 3:1", "-w :", "-c 1:2:3", "-w @", "-t 3 --seconds 5"])
def test_a_usage_error_exits_as_unknown(words):
    assert iosat("check", *words.split(), status=3).stdout.startswith("IOSAT UNKNOWN - ")
