"""Who is named, with real programs on a real device."""

import os
import signal
import statistics
import subprocess
import time

import pytest

from tests.support.needs import need_programs, need_tracing
from tests.support.postgres import postgres
from tests.support.stage import BRIEF_READERS, STREAM, staged

pytestmark = pytest.mark.slow


@pytest.fixture(params=["ext4", "xfs"])
def stage(request):
    need_tracing()
    with staged(request.param, big_mib=400) as made:
        yield made


direct_reads = pytest.mark.parametrize("stage", ["xfs"], indirect=True)  # these pass through any filesystem alike


def beside_a_shop(stage, kind, *flags):
    stage.behave()
    stage.program("shop", kind, "db" if kind == "commits" else "big", rate=25)
    stage.watch(*flags)
    stage.expect_calm(5)


def test_a_buffered_writer(stage):
    beside_a_shop(stage, "commits", "--trace")
    writer = stage.start("dd", "if=/dev/zero", "of=dump", "bs=1M", "count=700", "conv=fsync")
    problem = stage.expect_culprit("dd", victim="shop")
    assert (problem["causing"][0]["pid"], problem["causing"][0]["file"]) == (writer.pid, f"{stage.mount}/dump")
    assert problem["waiting"][0]["name"] == "shop"
    assert problem["waiting"][0]["waits_for"]


def test_a_buffered_writer_untraced(stage):
    beside_a_shop(stage, "commits")
    stage.start("dd", "if=/dev/zero", "of=dump", "bs=1M", "count=700", "conv=fsync")
    assert stage.expect_culprit("dd", victim="shop")["blame_source"] == "estimated"


def test_a_writer_that_has_gone(stage):
    beside_a_shop(stage, "commits", "--trace")
    stage.behave(megabytes_s=12)
    stage.start("sh", "-c", "head -c 150M /dev/zero >dump; exec sync -f .")
    assert stage.expect_culprit("head", victim="shop")["cause"] == "writeback"


@direct_reads
@pytest.mark.parametrize("flags", [["--trace"], []], ids=["traced", "untraced"])
def test_processes_that_live_for_milliseconds(stage, flags):
    beside_a_shop(stage, "reads", *flags)
    stage.start("sh", "-c", BRIEF_READERS)
    culprit = stage.expect_culprit("dd", victim="shop")["causing"][0]
    assert (culprit["pid"], culprit["parent"]) == (None, "xargs")


@direct_reads
@pytest.mark.parametrize("flags", [["--trace"], []], ids=["traced", "untraced"])
def test_many_requests_and_not_many_bytes(stage, flags):
    need_programs("fio")
    stage.start("fio", *STREAM.split())
    stage.behave()
    stage.watch(*flags)
    stage.samples(5)
    stage.program("crawler", "reads", threads=32)
    stage.expect_culprit("crawler", victim="fio")


def test_a_mapped_file_untraced(stage):
    beside_a_shop(stage, "reads")
    stage.program("search", "mapped", threads=32)
    assert stage.expect_culprit("search", victim="shop")["causing"][0]["file"] == f"{stage.mount}/big"


@direct_reads
def test_bursts_have_one_culprit(stage):
    beside_a_shop(stage, "reads", "--trace")
    job = stage.program("cronjob", "reads", threads=48)
    for _ in range(3):
        os.killpg(job.pid, signal.SIGCONT)
        time.sleep(2)
        os.killpg(job.pid, signal.SIGSTOP)
        time.sleep(3)
    stage.expect_culprit("cronjob", victim="shop", within=9, then=5)


def test_a_disk_that_turns_slow_has_no_culprit(stage):
    stage.program("api", "reads", threads=12, rate=30)  # light for the healthy disk, and too much for the slow one
    beside_a_shop(stage, "commits", "--trace")
    stage.behave(read_ms=18, write_ms=18, flush_ms=24)
    problem = stage.expect("slow", "saturated", victim="api")
    assert problem["causing"] == []
    assert "commits take" in problem["text"]


def test_what_a_commit_costs(stage):
    stage.behave(write_ms=3, flush_ms=25)
    program = stage.program("shop", "syncs", stdout=subprocess.PIPE)
    stage.watch("--trace")
    traced = stage.samples(9)[-1]["devices"][0]["traced"]
    program.kill()
    true_ms = statistics.quantiles(map(float, program.stdout), n=20)[-1]
    assert traced["sync"]["p95_ms"] == pytest.approx(true_ms, rel=0.15)
    assert traced["sync"]["mean_ms"] > 3 * traced["write"]["mean_ms"]


@pytest.mark.parametrize(
    ("chore", "culprit"),
    [("checkpoint", "postgres: checkpointer"), ("vacuum full junk", "postgres: VACUUM"), (None, "cp")],
    ids=["a checkpoint", "a VACUUM", "a copy"],
)
def test_beside_postgresql_its_clients_are_never_named(chore, culprit):
    need_tracing()
    with staged() as stage, postgres(stage) as database:
        # An insert leaves its pages in the database's cache, which gives a checkpoint several seconds of work.
        database.run("psql", "-c", "create table junk(x text) with (autovacuum_enabled = off)")
        database.run("psql", "-c", "insert into junk select repeat('x', 200) from generate_series(1, 600000)")
        if chore != "checkpoint":
            database.run("psql", "-c", "checkpoint")
        subprocess.run(["sync", "-f", stage.mount], check=True)
        stage.behave(megabytes_s=12)
        database.start("pgbench", "--client=8", "--time=600")
        time.sleep(2)
        stage.watch("--trace")
        stage.samples(6)
        if chore:
            database.start("psql", "-c", chore)
        else:
            stage.start("sh", "-c", "cp big copy && sync copy")
        # From when it does harm, which a database's cache may put off.
        assert any(sample["state"] not in ("ok", "idle") for _ in range(15) for sample in stage.samples(1))
        stage.expect_culprit(culprit, victim="postgres", within=4, then=2)
