"""Runs iosat on copies of /proc and /sys taken during the lab's incidents. See docs/internals/lab.md."""

import os

import pytest

from tests.support import captured
from tests.support.running import iosat, json_lines


@pytest.mark.parametrize(
    ("tree", "kind", "device", "words"),
    [
        ("pulled", "gone", "sda", "removed"),
        ("one-path", "degraded", "dm-0", "1 of its 2 paths is failed or missing (sda)"),
        ("no-path", "suspended", "dm-0", "no working path"),
        ("suspended", "suspended", "dm-0", "blocks every request until the volume is resumed"),
        ("degraded", "degraded", "md0", "Disk failure on vdd"),
        ("rebuilding", "degraded", "md0", "% done"),
        ("btrfs-degraded", "degraded", "vdb", "1 of its 2 btrfs members"),
        ("nfs-silent", "stalled", "127.0.0.1:/", "is not answering"),
    ],
)
def test_an_incident_is_found_in_its_captured_tree(tmp_path, tree, kind, device, words):
    env = {**os.environ, **captured.unpack(tree, tmp_path)}
    problems = json_lines(iosat("--json", 1, 3, env=env).stdout)[-1]["problems"]
    (problem,) = (each for each in problems if (each["kind"], each["device"]) == (kind, device))
    assert problem["mount"] == "/data"
    assert words in problem["text"]
