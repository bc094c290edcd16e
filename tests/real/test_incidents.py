"""Five incidents, staged for real. Each is met as it begins, and late with and without a saved baseline."""

import contextlib
import os
import shutil
import time
from pathlib import Path

import pytest

from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.files import Roots
from tests.support.needs import need
from tests.support.running import IOSAT, iosat, watching
from tests.support.terminal import Terminal
from tests.support.workloads import filled, fio_running

pytestmark = pytest.mark.slow


def named(name, folder):
    """fio under another process name."""
    link = folder / name
    if not link.exists():
        link.symlink_to(shutil.which("fio"))
    return link


class Stage:
    def __init__(self, disk, data_file, folder):
        self.disk, self.data_file, self.folder = disk, data_file, folder

    def usual_work(self, incident):
        if incident == "neighbour":
            return fio_running(
                self.data_file, named("walwriter", self.folder), rw="randwrite", ioengine="psync", fdatasync=1
            )
        return fio_running(self.data_file, ioengine="psync")

    def healthy(self):
        return contextlib.nullcontext()

    def neighbour(self):
        return fio_running(
            self.disk.mount / "backup", named("backup_job", self.folder), rw="randwrite", bs="64k", iodepth=48
        )

    def stall(self):
        return self.disk.stalled()

    @contextlib.contextmanager
    def slow(self):
        self.disk.set(read_ms=40, write_ms=40, flush_ms=80)
        yield

    @contextlib.contextmanager
    def limit(self, engine="psync"):
        hierarchy = Hierarchy.find(Roots())
        need(hierarchy and os.access(hierarchy.root, os.W_OK), "a writable cgroup I/O controller")
        cgroup, number = (
            Path(hierarchy.root, f"iosat-test-{os.getpid()}"),
            Path(f"/sys/block/{self.disk.name}/dev").read_text().strip(),
        )
        cgroup.mkdir()
        try:
            file, limit = ("io.max", "riops=50") if hierarchy.unified else ("blkio.throttle.read_iops_device", "50")
            (cgroup / file).write_text(f"{number} {limit}")
            with fio_running(self.data_file, ioengine=engine, before=lambda: (cgroup / "cgroup.procs").write_text("0")):
                yield
        finally:
            cgroup.rmdir()


@pytest.fixture
def stage(disk, data_file, tmp_path):
    filled(disk.mount / "backup")
    return Stage(disk, data_file, tmp_path)


VERDICTS = {"healthy": "ok", "neighbour": "saturated", "limit": "throttled", "stall": "stalled", "slow": "slow"}


def assert_evidence(incident, found, watch):
    if incident == "healthy":
        assert watch.next()["util_pct"] > 85
        assert watch.samples[-1]["processes"] is None  # nothing is scanned while all is well
    elif incident == "limit":
        assert f"iosat-test-{os.getpid()} is held at its limit of 50 read IOPS" in found["reason"]
    elif incident == "neighbour":
        watch.take(2)
        processes = {process["name"]: process for process in watch.samples[-1]["processes"]}
        assert next(iter(processes)) == "backup_job"
        assert processes["walwriter"]["blocked_threads"] == 1


@pytest.mark.parametrize("incident", VERDICTS)
def test_from_the_onset(stage, incident):
    with stage.usual_work(incident), watching(stage.disk) as watch:
        watch.until("ok", 6)
        with getattr(stage, incident)():
            assert_evidence(incident, watch.until(VERDICTS[incident], 3 if incident == "stall" else 5), watch)


@pytest.mark.parametrize("incident", VERDICTS)
def test_arriving_late_with_a_saved_baseline(stage, incident):
    iosat("baseline", "capture", stage.disk.mount, "--active", "--seconds", 2)
    with stage.usual_work(incident):
        time.sleep(0.7)
        with getattr(stage, incident)():
            time.sleep(1)
            with watching(stage.disk) as watch:
                assert_evidence(incident, watch.until(VERDICTS[incident], 5), watch)
            assert incident == "healthy" or "already so at launch" in watch.samples[-1]["verdict"]
            status = {"healthy": 0, "stall": 2}.get(incident, 1)
            assert iosat("check", stage.disk.mount, "--seconds", 4, status=status).stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("incident", "state", "admission"),
    [
        ("healthy", "ok", "The disks are not the problem"),
        ("neighbour", "saturated", "too long for any disk"),
        ("limit", "throttled", "held at its limit"),
        ("stall", "stalled", "none completing"),
        ("slow", "unknown", "there is no baseline, and a healthy disk takes"),
    ],
)
def test_arriving_late_with_no_baseline_it_says_what_it_cannot_know(stage, incident, state, admission):
    with stage.usual_work(incident):
        time.sleep(0.7)
        with getattr(stage, incident)():
            time.sleep(1)
            with watching(stage.disk) as watch:
                assert watch.take(5)[-1]["state"] == state
    assert admission in watch.samples[-1]["verdict"]


def test_the_screen_names_both_unasked_and_leaves_a_summary(stage):
    with stage.usual_work("neighbour"), Terminal([*IOSAT, stage.disk.name]) as terminal:
        terminal.wait_for("learned just now")
        with stage.neighbour():
            terminal.wait_for("SATURATED", "CAUSING  backup_job", "WAITING  walwriter")
            terminal.send("q")
            assert terminal.wait_for_exit() == 0
    summary = terminal.output.rpartition(b"\x1b[?1049l")[2].decode()
    assert "Causing: backup_job" in summary
    assert "--filename" not in summary


def test_a_limit_is_found_on_a_program_that_never_blocks(stage):
    with watching(stage.disk) as watch:
        watch.take(3)
        with stage.limit(engine="libaio"):
            assert "50 read IOPS" in watch.until("throttled", 5)["reason"]
