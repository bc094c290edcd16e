"""Scenarios that go on from the verdict: they run the commands that iosat suggests, and check what it says next."""

import os
import signal
import time
from pathlib import Path

from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.files import Roots
from tests.real.scenarios import SLOW_OR_SATURATED, cgroup_in, fio, scenario, start_healthy_with_a_victim
from tests.support.needs import need
from tests.support.running import iosat

BRIEF_S = 12
AFTERWARDS_S = 15


def own_cgroup(stage):
    """Return a function that joins a new cgroup with the I/O controller."""
    hierarchy = Hierarchy.find(Roots())
    need(hierarchy, "a cgroup I/O controller")
    return cgroup_in(stage, hierarchy.root)[1]


def assert_recovered(stage, victim, is_traced=True):
    line = stage.latest
    assert line["recovered"]["victim"]["name"] == victim, line["verdict"]
    if is_traced:
        assert line["recovered"]["now_ms"] < line["recovered"]["victim"]["latency_ms"] / 3
        assert line["verdict"].startswith(f"{victim} has recovered")


@scenario("traced", "untraced")
def capped_reader(stage, how):
    """A crawler's threads saturate the disk. The suggested limit ends that, and its undo brings it back."""
    is_v1 = not Hierarchy.find(Roots()).unified  # v1 can limit a process that shares its victim's cgroup
    join = None if is_v1 else own_cgroup(stage)
    start_healthy_with_a_victim(stage, "reads", how == "traced")
    stage.program("crawler/fetch-", "reads", threads=32, preexec_fn=join)
    stage.incident("saturated", seconds=BRIEF_S, culprit="crawler")
    assert stage.latest["problems"][0]["causing"][0]["thread"] == "fetch"
    undo = stage.follow_advice("Limit")
    stage.healthy(AFTERWARDS_S)
    assert_recovered(stage, "shop", how == "traced")
    assert [each["kind"] for each in stage.latest["held"]] == ["riops"]
    assert stage.latest["undo"][0]["text"].startswith('If you chose "Limit')
    undo()
    stage.incident("saturated", seconds=BRIEF_S)


@scenario()
def capped_service(stage):
    """A service's direct writes delay SQLite's commits, until its cgroup gets the suggested limit."""
    join = own_cgroup(stage)
    start_healthy_with_a_victim(stage, "commits")
    fio(stage, "backup_job", "--rw=randwrite --bs=64k --ioengine=libaio --iodepth=48", preexec_fn=join)
    stage.incident("saturated", seconds=BRIEF_S, culprit="backup_job")
    (hurt,) = stage.latest["problems"][0]["hurt"]
    assert (hurt["name"], hurt["operation"], hurt["latency_ms"] > 3 * hurt["before_ms"]) == ("shop", "fsync", True)
    stage.follow_advice("Limit job.service")
    stage.healthy(AFTERWARDS_S)
    assert_recovered(stage, "shop")

    # A new iosat has not seen the incident, so it needs to be told that the limit is intended.
    assert "job.service is at its limit" in iosat("check", stage.mount, status=1).stdout
    config = stage.mount.with_name("iosat.toml")
    config.write_text('[expected]\nlimits = ["job.service"]\n')
    assert "job.service is held" in iosat("check", stage.mount, env={**os.environ, "IOSAT_CONFIG": str(config)}).stdout


@scenario()
def paused_writer(stage):
    """dd writes in synchronous 8 MiB pieces through the page cache, beside SQLite, until it is paused as suggested."""
    stage.sh("fallocate -l 800M dump")
    start_healthy_with_a_victim(stage, "commits")
    stage.start("dd", "if=/dev/zero", "of=dump", "bs=8M", "count=100", "oflag=dsync", "conv=notrunc")
    stage.behave(megabytes_per_s=30)
    stage.incident(*SLOW_OR_SATURATED, seconds=BRIEF_S, culprit="dd")
    stage.follow_advice("Pause dd")
    stage.healthy(AFTERWARDS_S)
    assert_recovered(stage, "shop")


@scenario()
def deleting_with_discard(stage):
    """rm deletes thousands of files on ext4 mounted with discard, beside SQLite, until the suggested remount."""
    stage.sh("mkdir t; for n in $(seq 9000); do echo >t/$n; echo >t/k$n; done; sync -f .")
    stage.sh(f"mount -o remount,discard {stage.mount}")
    start_healthy_with_a_victim(stage, "commits")
    stage.behave(discard_ms=20)
    stage.start(
        "sh", "-c", "seq 9000 | while read n; do echo t/$n; [ $((n % 10)) = 0 ] && sleep 0.25; done | xargs -n20 rm"
    )
    stage.incident(*SLOW_OR_SATURATED, seconds=BRIEF_S, cause="discards")
    stage.follow_advice("Stop discarding")
    stage.healthy(AFTERWARDS_S, grace_s=10)


@scenario()
def too_slow_for_etcd(stage):
    """A program named etcd syncs its log on a disk that is healthy by its saved baseline, but takes 14 ms to flush."""
    stage.behave(flush_ms=14)
    stage.sh("dd if=/dev/zero of=0-0.wal bs=1M count=1 conv=fsync")
    stage.program("etcd", "syncs", "0-0.wal", rate=20)
    stage.arrive_late("slow", needs_root=True, seconds=BRIEF_S)
    assert stage.latest["problems"][0]["basis"] == "application"
    assert "too slow for etcd" in stage.latest["verdict"]
    output = iosat("check", stage.mount, "--warning-fsync", 5, "--critical-fsync", 12, status=2).stdout
    assert "past the critical threshold: fsync p99" in output


@scenario()
def deleted_log(stage):
    """A logger's file has been deleted, and fills the filesystem. The suggested command frees its space."""
    stage.sh("fallocate -l $(( $(df -B1 --output=avail . | tail -1) - 260000000 )) filler")
    stage.program("shop", "commits", "db", rate=25)
    logger = stage.program("logger", "floods", "messages", rate=10)
    time.sleep(1)
    stage.sh("rm messages")
    stage.watch(trace=False)
    stage.incident("filling", seconds=15, culprit="logger", grace_s=9)
    time.sleep(10)
    stage.incident("full", seconds=BRIEF_S, culprit="logger")
    (culprit,) = stage.latest["problems"][0]["causing"]
    assert (culprit["deleted"], culprit["file_bytes"] > 200e6) == (True, True)
    os.kill(logger.pid, signal.SIGSTOP)
    stage.follow_advice("Free")
    stage.healthy(BRIEF_S, grace_s=6)


@scenario()
def filled_by_a_writer(stage):
    """A program appends 10 MB a second beside SQLite, and ends when the filesystem is full."""
    stage.sh("fallocate -l $(( $(df -B1 --output=avail . | tail -1) - 200000000 )) filler")
    stage.program("shop", "commits", "db", rate=25)
    writer = stage.program("exporter", "floods", "export.csv", rate=10)
    stage.watch(trace=False)
    stage.incident("filling", seconds=15, culprit="exporter", grace_s=9)
    time.sleep(6)
    os.killpg(writer.pid, signal.SIGKILL)
    stage.incident("full", seconds=BRIEF_S, culprit="exporter")


@scenario()
def at_a_cpu_limit(stage):
    """The disk is healthy, and a service is at its CPU quota."""
    is_v1 = Path("/sys/fs/cgroup/cpu").is_dir()
    cgroup, join = cgroup_in(stage, "/sys/fs/cgroup/cpu" if is_v1 else "/sys/fs/cgroup")
    (cgroup / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")).write_text("10000")
    stage.behave()
    stage.program("shop", "reads", rate=25)
    stage.program("api", "spins", preexec_fn=join)
    stage.arrive_late(seconds=BRIEF_S, lead="cpu-limit")
    assert stage.latest["elsewhere"][0]["name"] == "api"


@scenario()
def load_stops(stage):
    """SQLite commits steadily, and then does nothing, as if it were waiting for a lock."""
    stage.behave()
    shop = stage.program("shop", "commits", "db", rate=25)
    stage.watch(trace=False)
    stage.healthy(BRIEF_S)
    os.kill(shop.pid, signal.SIGSTOP)
    stage.healthy(BRIEF_S, lead="load-stopped")


@scenario()
def idle_ring(stage):
    """A program waits in io_uring for an empty pipe, which the kernel counts as iowait. Every disk must be quiet."""
    stage.program("broker", "idles_in_a_ring")
    stage.arrive_late(seconds=BRIEF_S, trace=False, lead="io-uring")
