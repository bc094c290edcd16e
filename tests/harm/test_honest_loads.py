"""Test loads report stalls, and never make a disk look faster than it is."""

import contextlib
import subprocess
import time

import pytest

from iotop_sat.bench.suites.result_file import read_result
from tests.support.needs import need_programs
from tests.support.people import with_mounts
from tests.support.running import eventually, iosat, refusal, scratch_files, started
from tests.support.workloads import fio_running

pytestmark = pytest.mark.slow


def test_a_sweep_on_a_stalled_disk_says_so_and_ends(disk):
    with started("sweep", disk.mount, "--seconds", 60, "--file-size", "4M") as process:
        eventually(lambda: scratch_files(disk.mount))
        time.sleep(1)
        with disk.stalled():
            assert process.wait(20) == 1
        assert f"{disk.name} has completed nothing for 10 s" in process.stderr.read()
    assert eventually(lambda: not scratch_files(disk.mount))


@pytest.mark.parametrize(
    "words",
    [("sweep", "--depths", 1, "--seconds", 4, "--file-size", "4M", "--keep"), ("baseline", "capture", "--active")],
    ids=["sweep", "active"],
)
def test_a_short_stall_is_reported_and_never_saved_as_the_baseline(disk, words):
    with started(*words, disk.mount) as process:
        eventually(lambda: scratch_files(disk.mount))
        time.sleep(2.5)
        with disk.stalled():
            time.sleep(2)
        assert "stalled" in "".join(process.communicate()).lower()
    assert disk.name not in iosat("baseline", "show").stdout


def test_a_slow_disk_is_not_mistaken_for_a_stalled_one(disk):
    disk.set(megabytes_per_s=4.5)  # the scratch file alone takes 15 s
    assert "probed" in iosat("baseline", "capture", disk.mount, "--active", "--seconds", 0.8).stdout


def test_the_commit_suite_judges_by_durable_runs_and_reports_a_stall(disk, tmp_path):
    need_programs("fio")
    disk.set(write_ms=0.2, flush_ms=25)
    with started(
        "bench", "commit", disk.mount, "--seconds", 1.5, "--file-size", "4M", "-o", tmp_path / "out"
    ) as process:
        eventually(lambda: "run 11 of" in process.stderr.readline(), timeout_s=90)
        eventually(lambda: list(tmp_path.glob("out/fio/no-flush-16k-jobs1-depth1.fio")))
        time.sleep(0.7)
        with disk.stalled():
            time.sleep(2)
        output = process.stdout.read()

    def line_about(subject):
        return next(line for line in output.splitlines() if line.startswith(subject))

    assert "cannot sustain 200/s" in line_about("- With O_SYNC, one writer")
    assert "so they are not commits" in output
    assert "no-flush-16k-jobs1-depth1 STALLED" in output
    assert "as low as 0/s" in line_about("- With no flush, one writer at queue depth 1")
    durable = [each for each in read_result(str(tmp_path / "out")).outcomes if each.run.test != "commit"]
    assert min(each.min_ms for each in durable) >= 25


@contextlib.contextmanager
def journalled(disk):
    subprocess.run(["umount", disk.mount], check=True)
    subprocess.run(["mount", "-o", "data=journal", disk.device, disk.mount], check=True)
    yield disk.mount


def with_hidden_device(disk, folder):
    """Return a command prefix under which `folder` is an overlay on the disk, and no mount shows which disk."""
    for name in ("upper", "work"):
        (disk.mount / name).mkdir()
    return with_mounts(
        f"mount -t overlay -o lowerdir=/usr/share,upperdir={disk.mount}/upper,workdir={disk.mount}/work o {folder}",
        f"umount -l {disk.mount}",
    )


def test_a_cache_is_not_reported_as_the_disk(disk, tmp_path):
    need_programs("fio")
    with journalled(disk) as folder:
        assert "would measure a cache" in refusal("sweep", folder, "--file-size", "1M", "--force")
        bench = ("bench", "database", folder, "--file-size", "1M", "--force", "-o", tmp_path / "out")
        assert "would measure a cache" in refusal(*bench)
        assert "or caches them" in refusal("probe", folder, "--mode", "direct")
        assert "or caches them" in refusal(
            "probe", tmp_path, "--mode", "direct", prefix=with_hidden_device(disk, tmp_path)
        )
        assert scratch_files(folder) == []


def test_a_sweep_on_an_unknown_device_is_refused_while_any_disk_is_loaded(disk, data_file, tmp_path):
    prefix = with_hidden_device(disk, tmp_path)
    words = ("sweep", tmp_path, "--file-size", "1M", "--seconds", 0.2, "--depths", 1)
    with fio_running(data_file, iodepth=4):
        time.sleep(1)
        assert "may be on any disk" in refusal(*words, prefix=prefix)
    assert "iosat found no block device" in iosat(*words, "--force", prefix=prefix).stdout
