"""What diskstats cannot show, with real programs on a real device."""

import subprocess
import time
from pathlib import Path

import pytest

from tests.support.needs import need_programs
from tests.support.running import iosat, json_lines
from tests.support.stage import WITHIN_SAMPLES, staged

pytestmark = pytest.mark.slow


@pytest.fixture
def stage():
    with staged() as made:
        yield made


def beside(stage, kind, path, *flags):
    stage.behave()
    stage.program("shop", kind, path, threads=2, rate=15)
    time.sleep(1)
    stage.watch(*flags)
    stage.expect_calm(5)


def sh(stage, command):
    subprocess.run(command, shell=True, cwd=stage.mount, check=True)


def expect_also_late(stage, state, kind):
    problem = stage.expect(state, victim="shop")
    late = json_lines(iosat(stage.mount, "--json", 1, WITHIN_SAMPLES).stdout)[-1]["problems"][0]
    for each in (problem, late):
        assert (each["kind"], each["device"], each["mount"]) == (kind, stage.disk.name, str(stage.mount))
    return problem


def test_a_frozen_filesystem(stage):
    beside(stage, "commits", "db")
    sh(stage, "fsfreeze -f .")
    try:
        problem = expect_also_late(stage, "stalled", "frozen")
    finally:
        sh(stage, "fsfreeze -u .")
    assert [each["name"] for each in problem["waiting"]] == ["shop"]


def test_a_full_filesystem(stage):
    beside(stage, "commits", "db")
    sh(stage, "fallocate -l 9G filler; cat /dev/zero >rest; true")
    expect_also_late(stage, "failing", "full")


def test_a_filesystem_that_stops_after_an_error(stage):
    sh(stage, f"mount -o remount,errors=remount-ro {stage.mount}")
    beside(stage, "commits", "db")
    Path("/sys/fs/ext4", stage.disk.name, "trigger_fs_error").write_text("test")
    assert stage.disk.name in expect_also_late(stage, "failing", "read-only")["kernel_line"]


def test_a_trim_is_named_as_the_cause(stage):
    sh(stage, "mkdir t; for n in $(seq 1200); do head -c 16k /dev/zero >t/$n; done; sync -f .; rm t/*[05]; sync -f .")
    beside(stage, "commits", "db", "--trace")
    stage.behave(discard_ms=150)
    stage.start("fstrim", ".")
    try:
        assert stage.expect_culprit("fstrim", victim="shop")["cause"] == "discards"
    finally:
        stage.disk.set(discard_ms=0)


@pytest.mark.parametrize(
    "write",
    [
        "ln -s {mount}/big {other}/link; echo >{other}/link",
        "chmod 755 {mount}",
        "unshare -m sh -c 'mount --bind {mount} {other}; touch {other}/new'",
        "fio --name=aio --filename={mount}/big --rw=randwrite --ioengine=libaio --direct=1 --output=/dev/null",
    ],
    ids=["through a link", "on its root", "in a container", "with AIO"],
)
def test_a_freeze_is_placed_on_the_frozen_filesystem(stage, tmp_path, write):
    need_programs("fio", "unshare")
    sh(stage, "fsfreeze -f .")
    try:
        stage.start("sh", "-c", write.format(mount=stage.mount, other=tmp_path), cwd="/")
        time.sleep(1)
        problem = json_lines(iosat("--json", 1, 3).stdout)[-1]["problems"][0]
    finally:
        sh(stage, "fsfreeze -u .")
    assert (problem["kind"], problem["device"], problem["mount"]) == ("frozen", stage.disk.name, str(stage.mount))
