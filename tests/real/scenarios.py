"""Incidents and healthy loads, staged with real programs on a real device.

Each scenario declares the expected verdicts with `healthy` and `incident`. test_scenarios.py scores the recording, and
can save it to the corpus with the scenario's docstring as its description.
"""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.files import Roots
from tests.support.needs import need, need_programs
from tests.support.postgres import postgres
from tests.support.running import eventually, iosat
from tests.support.stage import BRIEF_READERS, INCIDENT_S

SLOW_OR_SATURATED = ("slow", "saturated")
TWELVE_TIMES_SLOWER = {"read_ms": 18, "write_ms": 18, "flush_ms": 24}
VICTIMS = ("shop", "api", "walwriter", "postgres", "stream")


class Scenario(NamedTuple):
    play: Callable
    disk: dict  # arguments for `staged`
    arguments: tuple


SCENARIOS = {}


def scenario(*variants, **disk):
    """Register a scenario. It is played once for each variant, which it gets as its second argument."""

    def register(play):
        for variant in variants or (None,):
            name = f"{play.__name__}_{variant}" if variant else play.__name__
            on = {"filesystem": variant} if variant in ("ext4", "xfs") else {}
            SCENARIOS[name] = Scenario(play, {**disk, **on}, (variant,) if variant and not on else ())
        return play

    return register


def fio(stage, name, options, file="big", **how):
    """Run fio under the process name `name`."""
    need_programs("fio")
    link = stage.mount.with_name(name)
    stage.sh(f"ln -sf $(command -v fio) {link}")
    common = "--name=job --thread --direct=1 --bs=4k --time_based --runtime=300"
    return stage.start(link, *common.split(), f"--filename={file}", *options.split(), **how)


def start_healthy_with_a_victim(stage, kind, trace=True):
    """Start a light program called "shop" and iosat, and record a healthy phase."""
    stage.behave()
    stage.program("shop", kind, "db" if kind == "commits" else "big", rate=25)
    stage.watch(trace)
    stage.healthy()


def cgroup_in(stage, root):
    """Create a cgroup, and return it with a function that joins it.

    Call this before starting its programs, so that the cgroup is removed after they exit.
    """
    need(os.access(root, os.W_OK), f"a writable {root}")
    cgroup = Path(root, "job.service")
    cgroup.mkdir()
    stage.on_exit(cgroup.rmdir)
    return cgroup, lambda: (cgroup / "cgroup.procs").write_text("0")


def start_throttled_job(stage, engine):
    hierarchy = Hierarchy.find(Roots())
    need(hierarchy, "a cgroup I/O controller")
    cgroup, join = cgroup_in(stage, hierarchy.root)
    number = Path(f"/sys/block/{stage.disk.name}/dev").read_text().strip()
    file, limit = ("io.max", "riops=50") if hierarchy.unified else ("blkio.throttle.read_iops_device", "50")
    (cgroup / file).write_text(f"{number} {limit}")
    fio(stage, "job", f"--rw=randread --ioengine={engine}", preexec_fn=join)


def capture_baseline(stage):
    iosat("baseline", "capture", stage.mount, "--active", "--seconds", 3)


# Healthy disks


@scenario()
def healthy_commits(stage):
    """SQLite commits 45 times a second beside a buffered logger."""
    stage.behave()
    stage.program("shop", "commits", "db", threads=3, rate=15)
    stage.program("logger", "appends", "log", rate=500)
    stage.arrive_late(seconds=36)


@scenario()
def healthy_never_quiet(stage):
    """Four readers on four slots: util is 100%, and the load is never low."""
    stage.behave()
    stage.program("api", "reads", threads=4)
    stage.arrive_late()


@scenario()
def healthy_stream(stage):
    """One reader streams 1 MiB requests from a 200 MB/s disk, after a spell of small reads."""
    stage.behave(megabytes_per_s=200)
    small = stage.program("api", "reads", rate=40)
    stage.watch()
    stage.healthy()
    os.killpg(small.pid, signal.SIGKILL)
    fio(stage, "stream", "--rw=read --bs=1m")
    stage.healthy(INCIDENT_S)


@scenario(slots=1)
def healthy_hard_disk(stage):
    """A disk that takes 8 ms for each request, one at a time, serves 30 reads a second. Its class is unknown."""
    stage.behave(read_ms=8, write_ms=8, flush_ms=12, megabytes_per_s=150)
    stage.program("api", "reads", rate=30)
    stage.arrive_late(provable=False)


@scenario()
def healthy_writeback(stage):
    """A 6 MB file is written through the page cache every three seconds, beside a light reader."""
    stage.behave(megabytes_per_s=200)
    stage.program("api", "reads", rate=25)
    stage.start("sh", "-c", "while sleep 3; do dd if=/dev/zero of=out bs=1M count=6 conv=fsync; done")
    stage.arrive_late(seconds=30)


@scenario("captured", "unprepared")
def healthy_at_full_util(stage, preparation):
    """One reader keeps a 5 ms disk busy all the time."""
    stage.behave(read_ms=5, write_ms=5, flush_ms=5)
    if preparation == "captured":
        capture_baseline(stage)
    fio(stage, "api", "--rw=randread")
    stage.arrive_late()


# Disks that turn slow


@scenario("ext4", "xfs")
def slow_commits_captured(stage):
    """A baseline is captured. The disk then turns 12 times slower under SQLite, and iosat starts."""
    stage.behave()
    capture_baseline(stage)
    stage.behave(**TWELVE_TIMES_SLOWER)
    stage.program("shop", "commits", "db", threads=2, rate=20)
    stage.arrive_late("slow")


@scenario("1", "4")
def slow_late_readers(stage, threads):
    """Each read takes 130 ms, which no healthy disk does. Nothing is saved."""
    stage.behave(read_ms=130)
    stage.program("api", "reads", threads=int(threads))
    stage.arrive_late("slow")


@scenario()
def slow_under_load(stage):
    """Twelve readers load a healthy disk. It turns 12 times slower, and later recovers."""
    stage.behave()
    stage.program("api", "reads", threads=12, rate=100)
    time.sleep(1)
    stage.watch()
    stage.healthy()
    stage.behave(read_ms=18)
    stage.incident("slow")
    stage.behave()
    stage.healthy(12)


@scenario()
def slow_has_no_culprit(stage):
    """A load that is light for the healthy disk is too much for it once it turns 12 times slower."""
    stage.program("api", "reads", threads=12, rate=30)
    start_healthy_with_a_victim(stage, "commits")
    stage.behave(**TWELVE_TIMES_SLOWER)
    stage.incident(*SLOW_OR_SATURATED)


@scenario("captured", "unprepared")
def slow_lone_reader(stage, preparation):
    """One reader's disk goes from 5 ms to 40 ms."""
    stage.behave(read_ms=5, write_ms=5, flush_ms=5)
    if preparation == "captured":
        capture_baseline(stage)
    fio(stage, "api", "--rw=randread")
    stage.watch(trace=False)
    stage.healthy()
    stage.behave(read_ms=40, write_ms=40, flush_ms=80)
    stage.incident("slow")


@scenario("disk", "flushes")
def slow_postgres(stage, what):
    """Under pgbench, the whole disk turns 12 times slower, or only its flushes 20 times."""
    with postgres(stage) as database:
        stage.behave()
        database.start("pgbench", "--client=8", "--time=600", *(["--rate=60"] if what == "flushes" else []))
        time.sleep(1)
        stage.watch()
        stage.healthy()
        stage.behave(**({"flush_ms": 40} if what == "flushes" else TWELVE_TIMES_SLOWER))
        stage.incident("slow")
        stage.stop_watching()


# Saturation


@scenario()
def saturated_late(stage):
    """64 readers saturate an 8 ms disk before iosat starts. Nothing is saved."""
    stage.behave(read_ms=8)
    stage.program("shop", "reads", rate=10)
    stage.program("reindex", "reads", threads=64)
    stage.arrive_late("saturated", culprit="reindex")


@scenario("captured", "unprepared")
def backup_beside_wal(stage, preparation):
    """A backup writes at a depth of 48 beside a program that calls fdatasync after each write, and then ends."""
    stage.behave(read_ms=5, write_ms=5, flush_ms=5, megabytes_per_s=0)
    if preparation == "captured":
        capture_baseline(stage)
    stage.sh("dd if=/dev/zero of=wal bs=1M count=8 oflag=direct")
    fio(stage, "walwriter", "--rw=randwrite --fdatasync=1", file="wal")
    stage.watch()
    stage.healthy()
    backup = fio(stage, "backup_job", "--rw=randwrite --bs=64k --ioengine=libaio --iodepth=48")
    stage.incident("saturated", culprit="backup_job")
    os.killpg(backup.pid, signal.SIGKILL)
    stage.healthy(12)


@scenario()
def larger_writes(stage):
    """Three writers of synchronous 1 MiB requests make SQLite's commits five times slower."""
    start_healthy_with_a_victim(stage, "commits")
    for number in range(3):
        stage.start("sh", "-c", f"while dd if=/dev/zero of=out{number} bs=1M count=4 oflag=direct,dsync; do :; done")
    stage.incident(*SLOW_OR_SATURATED)


@scenario("ext4", "xfs")
def buffered_writer(stage, trace=True):
    """dd writes 900 MB through the page cache and calls fsync, beside SQLite."""
    start_healthy_with_a_victim(stage, "commits", trace)
    stage.behave(megabytes_per_s=36)
    stage.start("dd", "if=/dev/zero", "of=dump", "bs=1M", "count=900", "conv=fsync")
    # The disk is not loaded until writeback begins, and dirtying the pages takes seconds on some machines.
    eventually(lambda: stage.latest["writeback_bytes"] > 4 << 20)
    stage.incident(*SLOW_OR_SATURATED, culprit="dd")


@scenario()
def buffered_writer_untraced(stage):
    """dd writes 900 MB through the page cache and calls fsync, beside SQLite. iosat does not trace."""
    buffered_writer(stage, trace=False)


@scenario("ext4", "xfs")
def writer_has_gone(stage):
    """head dirties 300 MB and exits. The pages are then written back, beside SQLite."""
    start_healthy_with_a_victim(stage, "commits")
    stage.behave(megabytes_per_s=12)
    stage.start("sh", "-c", "head -c 300M /dev/zero >dump; exec sync -f .")
    stage.incident(*SLOW_OR_SATURATED, culprit="head", cause="writeback")


@scenario("traced", "untraced", filesystem="xfs", big_mib=400)
def short_lived(stage, how):
    """xargs runs 32 dd at a time, each for a fraction of a second, beside a light reader."""
    start_healthy_with_a_victim(stage, "reads", how == "traced")
    stage.start("sh", "-c", f"while {BRIEF_READERS}; do :; done")
    stage.incident("saturated", culprit="dd")


@scenario("traced", "untraced", filesystem="xfs")
def requests_not_bytes(stage, how):
    """A stream moves most of the bytes and does no harm, until a crawler starts 32 threads of small reads."""
    fio(stage, "stream", "--rw=read --bs=128k --rate=20m")
    start_healthy_with_a_victim(stage, "reads", how == "traced")
    stage.program("crawler", "reads", threads=32)
    stage.incident("saturated", culprit="crawler")


@scenario(big_mib=600)
def mapped_untraced(stage):
    """32 threads fault on a mapped file, beside a light reader. iosat does not trace."""
    start_healthy_with_a_victim(stage, "reads", trace=False)
    stage.program("search", "mapped", threads=32)
    stage.incident("saturated", culprit="search")


@scenario(filesystem="xfs")
def repeated_bursts(stage):
    """48 readers run for two seconds in every five, beside a light reader."""

    def pulse():
        for _ in range(6):
            time.sleep(2)
            os.killpg(job.pid, signal.SIGSTOP)
            time.sleep(3.03)
            os.killpg(job.pid, signal.SIGCONT)

    start_healthy_with_a_victim(stage, "reads")
    job = stage.program("cronjob", "reads", threads=48)
    pulses = threading.Thread(target=pulse)
    pulses.start()
    stage.incident("saturated", seconds=29, culprit="cronjob", grace_s=9)
    pulses.join()


@scenario("checkpoint", "vacuum", "copy")
def postgres_beside(stage, work):
    """pgbench runs on a 12 MB/s disk, beside a checkpoint, a VACUUM FULL or a cp."""
    with postgres(stage) as database:
        # An insert leaves its pages in the database's cache, which gives a checkpoint several seconds of work.
        database.run("psql", "-c", "create table junk(x text) with (autovacuum_enabled = off)")
        database.run("psql", "-c", "insert into junk select repeat('x', 200) from generate_series(1, 600000)")
        if work != "checkpoint":
            database.run("psql", "-c", "checkpoint")
        stage.sh("sync -f .")
        stage.behave(megabytes_per_s=12)
        database.start("pgbench", "--client=8", "--time=600")
        time.sleep(2)
        stage.watch()
        stage.healthy()
        if work == "copy":
            stage.start("sh", "-c", "cp big copy && sync copy")
        else:
            database.start("psql", "-c", "checkpoint" if work == "checkpoint" else "vacuum full junk")
        culprit = {"checkpoint": "postgres: checkpointer", "vacuum": "postgres: VACUUM", "copy": "cp"}[work]
        stage.incident(*SLOW_OR_SATURATED, seconds=10 if work == "checkpoint" else 15, culprit=culprit)
        stage.stop_watching()


@scenario()
def trim(stage):
    """fstrim sends discards that take 150 ms each, beside SQLite."""
    stage.sh("mkdir t; for n in $(seq 1200); do head -c 16k /dev/zero >t/$n; done; sync -f .; rm t/*[05]; sync -f .")
    start_healthy_with_a_victim(stage, "commits")
    stage.behave(discard_ms=150)
    stage.start("fstrim", ".")
    stage.incident(*SLOW_OR_SATURATED, seconds=12, culprit="fstrim", cause="discards")


# Stalls, limits and failures


@scenario()
def stall(stage):
    """The disk stops answering under one reader, and later recovers."""
    start_healthy_with_a_victim(stage, "reads")
    with stage.disk.stalled():
        stage.incident("stalled", grace_s=3)
    stage.healthy(12)


@scenario()
def stall_late(stage):
    """The disk stopped answering under SQLite before iosat started."""
    stage.behave()
    stage.program("shop", "commits", "db", rate=25)
    time.sleep(1)
    with stage.disk.stalled():
        stage.arrive_late("stalled")


@scenario("psync", "libaio")
def throttled(stage, engine):
    """A cgroup is held at its limit of 50 read IOPS, on a healthy disk."""
    start_healthy_with_a_victim(stage, "reads", trace=False)
    start_throttled_job(stage, engine)
    stage.incident("throttled")


@scenario()
def frozen(stage):
    """The filesystem is frozen under SQLite."""
    start_healthy_with_a_victim(stage, "commits", trace=False)
    stage.sh("fsfreeze -f .")
    try:
        stage.incident("frozen", needs_root=True)
    finally:
        stage.sh("fsfreeze -u .")


@scenario()
def full(stage):
    """The filesystem fills up under SQLite."""
    start_healthy_with_a_victim(stage, "commits", trace=False)
    stage.sh("fallocate -l 9G filler; cat /dev/zero >rest; true")
    stage.incident("full")


@scenario()
def read_only(stage):
    """ext4 turns read-only after an error, under SQLite."""
    stage.sh(f"mount -o remount,errors=remount-ro {stage.mount}")
    start_healthy_with_a_victim(stage, "commits", trace=False)
    Path("/sys/fs/ext4", stage.disk.name, "trigger_fs_error").write_text("test")
    stage.incident("read-only")


@scenario()
def errors(stage):
    """Three reads in ten fail. Failed requests are fast, and diskstats counts them as done."""
    start_healthy_with_a_victim(stage, "reads", trace=False)
    stage.behave(failing_share=0.3)
    stage.incident("errors", needs_root=True)


@scenario()
def thrash(stage):
    """The disk is healthy, but a program's memory limit is cut below its working set."""
    cgroup, join = cgroup_in(stage, "/sys/fs/cgroup/memory")
    stage.program("api", "queries", rate=20, preexec_fn=join)
    time.sleep(3)
    stage.behave()
    stage.watch(trace=False)
    stage.healthy()
    for _ in range(5):  # the write fails while the kernel is still reclaiming
        with contextlib.suppress(OSError):
            (cgroup / "memory.limit_in_bytes").write_text("64M")
    stage.incident("memory")
