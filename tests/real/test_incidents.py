"""What a recording cannot check: the screen, `check`, and the collectors' details, during real incidents."""

import statistics
import subprocess
import time

import pytest

from tests.real.scenarios import fio
from tests.support.needs import need_programs, need_tracing
from tests.support.running import IOSAT, iosat, json_lines, started
from tests.support.stage import staged
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


@pytest.fixture
def stage():
    with staged() as stage:
        yield stage


@pytest.mark.selected
def test_the_screen_names_the_culprit_and_the_victim_and_prints_a_summary_on_exit(stage):
    stage.behave(read_ms=5, write_ms=5, flush_ms=5, megabytes_per_s=0)
    stage.sh("dd if=/dev/zero of=wal bs=1M count=8 oflag=direct")
    fio(stage, "walwriter", "--rw=randwrite --ioengine=psync --fdatasync=1", file="wal")
    with Terminal([*IOSAT, stage.disk.name], (120, 40)) as terminal:
        terminal.wait_for("┄ baseline", "learned")
        fio(stage, "backup_job", "--rw=randwrite --ioengine=libaio --bs=64k --iodepth=48")
        terminal.wait_for("SATURATED", "CAUSING backup_job", "WAITING walwriter")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    summary = terminal.output.rpartition(b"\x1b[?1049l")[2].decode()
    assert "Causing: backup_job" in summary
    assert "--filename" not in summary


@pytest.mark.selected
def test_check_reports_a_short_stall_in_its_window(stage):
    stage.behave()
    stage.program("shop", "commits", "db", rate=20)
    with started("check", stage.mount, "--seconds", 8) as check:
        time.sleep(3)
        with stage.disk.stalled():
            time.sleep(2)
        assert (check.wait(), "stalled" in check.stdout.read()) == (2, True)


def test_the_class_option_turns_an_unknown_check_into_ok_or_warning(stage):
    stage.behave(read_ms=18)
    stage.program("api", "reads")
    for words, status in (([], 3), (["--class", "hdd"], 0), (["--class", "nvme"], 1)):
        assert stage.disk.name in iosat("check", stage.mount, *words, status=status).stdout


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_traced_fsyncs_take_as_long_as_the_program_measures(filesystem):
    need_tracing()
    with staged(filesystem, big_mib=4) as stage:
        stage.behave(write_ms=3, flush_ms=25)
        program = stage.program("shop", "syncs", stdout=subprocess.PIPE)
        stage.watch()
        time.sleep(9)
        traced = stage.samples()[-1]["devices"][0]["traced"]
        program.kill()
    true_ms = statistics.quantiles(map(float, program.stdout), n=20)[-1]
    assert traced["sync"]["p95_ms"] == pytest.approx(true_ms, rel=0.15)
    assert traced["sync"]["mean_ms"] > 3 * traced["write"]["mean_ms"]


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
def test_a_freeze_is_reported_on_the_frozen_filesystem(stage, tmp_path, write):
    need_programs("fio", "unshare")
    stage.sh("mountpoint -q . && fsfreeze -f .")
    try:
        stage.start("sh", "-c", write.format(mount=stage.mount, other=tmp_path), cwd="/")
        time.sleep(1)
        samples = json_lines(iosat("--json", 1, 5).stdout)
    finally:
        stage.sh("fsfreeze -u .")
    places = {(each["kind"], each["device"], each["mount"]) for sample in samples for each in sample["problems"]}
    assert places == {("frozen", stage.disk.name, str(stage.mount))}
