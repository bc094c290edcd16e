"""Verdicts on real programs and a real device, with whatever reference there happens to be."""

import time

import pytest

from tests.support.postgres import postgres
from tests.support.running import iosat, started
from tests.support.stage import staged

pytestmark = pytest.mark.slow


@pytest.fixture
def stage():
    with staged() as made:
        yield made


def test_commits_beside_a_logger_are_healthy(stage):
    stage.behave()
    stage.program("shop", "commits", "db", threads=3, rate=15)
    stage.program("logger", "appends", "log", rate=500)
    stage.watch()
    stage.expect_calm(12)


def test_a_disk_that_is_never_quiet_is_cleared_by_its_limits(stage):
    stage.behave()
    stage.program("api", "reads", threads=4)
    time.sleep(1)
    stage.watch()
    stage.expect_calm()


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_the_active_capture_protects_a_database(filesystem):
    with staged(filesystem) as stage:
        stage.behave()
        iosat("baseline", "capture", stage.mount, "--active", "--seconds", 4)
        stage.behave(read_ms=18, write_ms=18, flush_ms=24)
        stage.program("shop", "commits", "db", threads=2, rate=20)
        time.sleep(2)
        stage.watch()
        assert stage.expect("slow", victim="shop")["basis"] == "baseline"


@pytest.mark.parametrize("threads", [1, 4])
def test_arriving_late_at_a_slow_disk(stage, threads):
    stage.behave(read_ms=130)
    stage.program("api", "reads", threads=threads)
    time.sleep(2)
    stage.watch()
    assert stage.expect("slow", victim="api")["basis"] == "limits"


def test_arriving_late_at_a_saturated_disk(stage):
    stage.behave(read_ms=8)
    stage.program("shop", "reads", rate=10)
    stage.program("reindex", "reads", threads=64)
    time.sleep(2)
    stage.watch()
    assert stage.expect("saturated", victim="shop")["basis"] == "limits"


def test_a_loaded_disk_that_turns_slow(stage):
    stage.behave()
    stage.program("api", "reads", threads=12, rate=100)
    time.sleep(1)
    stage.watch()
    stage.expect_calm()
    stage.behave(read_ms=18)
    assert stage.expect("slow", victim="api")["basis"] == "earlier"


def test_larger_writes_do_not_delay_the_alarm(stage):
    stage.behave()
    stage.program("shop", "commits", "db", rate=20)
    stage.watch()
    stage.expect_calm()
    for number in range(3):
        stage.start("sh", "-c", f"while dd if=/dev/zero of=out{number} bs=1M count=4 oflag=direct,dsync; do :; done")
    stage.expect("slow", "saturated", victim="shop")


def test_check_reports_a_short_stall_in_its_window(stage):
    stage.behave()
    stage.program("shop", "commits", "db", rate=20)
    with started("check", stage.mount, "--seconds", 8) as check:
        time.sleep(3)
        with stage.disk.stalled():
            time.sleep(1.7)
        assert (check.wait(), "stalled" in check.stdout.read()) == (2, True)


@pytest.mark.parametrize(
    ("pace", "slowness"),
    [
        ((), {"read_ms": 18, "write_ms": 18, "flush_ms": 24}),
        (("--rate=60",), {"flush_ms": 40}),
    ],
    ids=["the whole disk", "only its flushes"],
)
def test_postgresql_is_ok_and_then_slow(stage, pace, slowness):
    with postgres(stage) as database:
        stage.behave()
        database.start("pgbench", "--client=8", "--time=600", *pace)
        time.sleep(1)
        stage.watch()
        stage.expect_calm(10)
        stage.behave(**slowness)
        stage.expect("slow", victim="postgres")
