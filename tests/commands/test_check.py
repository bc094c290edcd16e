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

PAST = {"reads": 10_000, "read_ms": 5, "busy_ms": 50_000, "in_flight": 0}
DEEP = {"reads": 800, "read_ms": 20}


@pytest.mark.parametrize(
    ("past", "seconds", "work", "limits", "status"),
    [
        (PAST, 5, {}, {}, Status.OK),
        (PAST, 5, {"reads": 200, "read_ms": 5}, {}, Status.OK),
        (PAST, 5, DEEP, {}, Status.WARNING),
        (PAST, 2, DEEP, {}, Status.WARNING),
        (PAST, 5, DEEP, {"warning_multiple": Range(0, 10)}, Status.OK),
        (PAST, 5, DEEP, {"critical_multiple": Range(0, 3.5)}, Status.CRITICAL),
        (PAST, 5, {"reads": 200, "read_ms": 5}, {"warning_await_ms": Range(0, 2)}, Status.WARNING),
        (PAST, 5, DEEP, {"critical_multiple": Range(3, 5, alerts_inside=True)}, Status.CRITICAL),
        (PAST, 5, DEEP, {"warning_multiple": Range(5, math.inf)}, Status.WARNING),
        (PAST, 5, {}, {"warning_await_ms": Range(5, math.inf)}, Status.OK),
        (PAST, 5, {"in_flight": 4}, {}, Status.CRITICAL),
        (None, 5, DEEP, {}, Status.UNKNOWN),
    ],
)
def test_status_and_line(past, seconds, work, limits, status):
    rig = Rig("a|b", past=past)
    rig.run(seconds, "a|b", **work)
    found, line = check(rig.snapshots, Scope(), Thresholds(**limits))
    text, data = line.split("|")
    assert found is status
    assert text.startswith(f"IOSAT {status.name} - ")
    assert all(re.fullmatch(r"\w+=[\d.]+(%|ms)?(;@?[\d.~]*:?[\d.]*){3,4}", item) for item in data.split())


def test_the_flags_that_the_plugin_guidelines_reserve(tmp_path):
    need_linux()
    tree = Tree(tmp_path)
    tree.device("sda", "8:0")
    words = ("check", "sda", "-t", 20, "--seconds", 1, "-w", "0:3", "-c", "@5:9", "--critical-await", "~:1s")
    assert len(iosat(*words, "-v", env={**os.environ, **tree.env}).stdout.splitlines()) == 1
    assert iosat(*words, "-vv", env={**os.environ, **tree.env}).stdout.splitlines()[1].startswith("sda: idle")
    assert iosat("check", "-V").stdout == iosat("--version").stdout


@pytest.mark.parametrize("words", ["-w 3:1", "-w :", "-c 1:2:3", "-w @", "-t 3 --seconds 5"])
def test_wrong_usage_is_unknown(words):
    assert iosat("check", *words.split(), status=3).stdout.startswith("IOSAT UNKNOWN - ")
