"""The queue depth sweep and the benchmark suites on a real block device."""

import contextlib
import itertools
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from iotop_sat.bench.suites.matrices import SUITES
from iotop_sat.bench.suites.result_file import read_result
from iotop_sat.bench.sweep.run import SweepPlan, run_sweep
from iotop_sat.bench.target import find_load_target
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from tests.support.needs import need_programs, need_slow_disk
from tests.support.running import eventually, iosat, refusal, scratch_files, started
from tests.support.slowdisk import slow_disk
from tests.support.workloads import fio_running

pytestmark = pytest.mark.slow


def swept(target, *words):
    return json.loads(iosat("sweep", target, "--file-size", "16M", "--json", *words).stdout)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_each_suite_has_the_expected_number_of_runs():
    assert {suite: len({run.name for run in runs}) for suite, runs in SUITES.items()} == {
        "database": 22,
        "commit": 20,
        "sync-async": 30,
    }


SERVICE_MS = 20  # long enough that scheduling delays stay far below the 10% margin that decides the knee


def swept_undisturbed(disk, slots, *words):
    """Sweep up to 3 times, until every step reaches the disk's known IOPS. A shared machine may pause mid-step."""
    for _ in range(3):
        result = swept(disk.name, "--seconds", 3, *words)
        if all(step["iops"] >= 0.93 * min(step["depth"], slots) * 1000 / SERVICE_MS for step in result["steps"]):
            break
    return result


@pytest.mark.parametrize("slots", [1, 4, 16])
def test_the_knee_is_the_slot_count_and_both_engines_agree(slots):
    need_slow_disk()
    need_programs("fio")
    with slow_disk(read_ms=SERVICE_MS, write_ms=1, flush_ms=1, slots=slots, ext4=True) as disk:
        ours = swept_undisturbed(disk, slots, "--depths", "1,4,16,64")
        theirs = swept_undisturbed(disk, slots, "--depths", f"{slots},{2 * slots * 2}", "--engine", "fio")
    assert ours["knee_depth"] == theirs["knee_depth"] == slots
    steps = {step["depth"]: step for step in ours["steps"]}
    assert steps[64]["queue"] == pytest.approx(64, rel=0.1)
    assert steps[64]["saturation"] == pytest.approx(64 / slots, rel=0.15)
    for step in theirs["steps"]:
        assert (steps[step["depth"]]["iops"], steps[step["depth"]]["mean_ms"]) == pytest.approx(
            (step["iops"], step["mean_ms"]), rel=0.1
        )


def test_a_sweep_that_finds_no_knee_still_saves_a_baseline(disk):
    assert (
        swept(disk.mount, "--seconds", 0.5, "--depths", "1,2", "--operation", "write", "--keep")["knee_depth"] is None
    )
    assert "at 16K, probed" in iosat("baseline", "show").stdout


def test_keep_shows_both_baselines_and_never_replaces_one_with_a_worse_one(disk):
    def keep():
        return iosat("sweep", disk.mount, "--file-size", "16M", "--seconds", 1, "--depths", 1, "--keep").stderr

    disk.set(read_ms=20)
    assert "(saved: none)\nKept" in keep()
    saved = iosat("baseline", "show", "--json").stdout
    disk.set(read_ms=40)
    assert re.search(r"Baseline for reads: 4\dms \(saved: 2\dms at 16K.*\nNot kept", keep())
    assert iosat("baseline", "show", "--json").stdout == saved
    disk.set(read_ms=10)
    assert "Kept for" in keep()


def test_a_sweep_beside_a_deep_queue_says_that_it_is_too_noisy(disk, data_file):
    with fio_running(data_file, iodepth=32):
        result = swept(disk.mount, "--seconds", 0.5, "--depths", "1,4,16,64", "--force")
    assert (result["too_noisy"], result["knee_depth"], result["safe_depth"]) == ("other-programs", None, None)


def test_a_sweep_that_was_started_from_a_thread_stops_at_once(disk):
    """The screen starts its sweeps from a thread."""

    def start_and_stop():
        plan = SweepPlan(find_load_target(disk.name, Topology.taken(Roots())), (4,), 60, 1 << 20, force=True)
        with contextlib.closing(run_sweep(plan)) as updates:
            running = (update for update in updates if update.doing.startswith("queue depth"))
            return len(list(itertools.islice(running, 10)))

    with ThreadPoolExecutor() as pool:
        assert pool.submit(start_and_stop).result() == 10
    assert scratch_files(disk.mount) == []


def test_a_loaded_disk_is_refused_unless_forced(disk, data_file, tmp_path):
    with fio_running(data_file, iodepth=2):
        assert "--force" in refusal("sweep", disk.mount)
        assert "--force" in refusal("bench", "commit", disk.mount, "-o", tmp_path / "out")
        assert len(swept(disk.mount, "--seconds", 0.2, "--depths", 1, "--force")["steps"]) == 1


def test_a_file_too_large_for_the_disk_is_refused(disk):
    assert "--file-size" in refusal("sweep", disk.mount, "--file-size", "1.9G")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_iosat(disk, number):
    need_programs("fio")
    with started("sweep", disk.mount, "--file-size", "4M", "--seconds", 60, "--engine", "fio") as process:
        parent = psutil.Process(process.pid)
        eventually(lambda: any(child.name() == "fio" for child in parent.children(recursive=True) if is_running(child)))
        children = parent.children(recursive=True)
        process.send_signal(number)
        eventually(lambda: not any(map(is_running, children)), timeout_s=2)
    assert scratch_files(disk.mount) == []


@pytest.mark.parametrize(
    ("suite", "conclusion"),
    [("database", "levels off at"), ("commit", "With fdatasync, the default of PostgreSQL"), ("sync-async", "O_SYNC")],
)
def test_each_suite_runs_in_directories_with_awkward_names(tmp_path, suite, conclusion):
    need_slow_disk()
    need_programs("fio")
    with slow_disk(read_ms=1, write_ms=1, flush_ms=1, ext4=True) as disk:
        target, folder = disk.mount / "a b:c\nd", tmp_path / "out: 1\n2"
        target.mkdir()
        run = iosat("bench", suite, target, "--seconds", "300ms", "--file-size", "64M", "-o", folder)
        assert list(target.iterdir()) == []
    result = read_result(str(folder))
    assert (len(result.outcomes), result.failures) == (len(SUITES[suite]), ())
    assert len(list(folder.glob("fio/*.fio"))) == len(list(folder.glob("fio/*.json"))) == len(SUITES[suite])
    assert conclusion in run.stdout
    assert disk.name in iosat("replay", folder, "--plain").stdout


def test_an_interrupted_suite_keeps_its_finished_runs_for_the_report(disk, tmp_path):
    need_programs("fio")
    folder = tmp_path / "out"
    with started("bench", "commit", disk.mount, "--seconds", 1, "--file-size", "4M", "-o", folder) as process:
        eventually(lambda: "run 3" in process.stderr.readline())
        process.send_signal(signal.SIGINT)
        assert "Interrupted after 2 of 20" in process.stdout.read()
    iosat("report", folder, "-o", tmp_path / "out.html")
    assert "Interrupted after 2 of 20" in (tmp_path / "out.html").read_text("utf-8")
    assert "not empty" in refusal("bench", "commit", disk.mount, "--file-size", "4M", "-o", folder)
