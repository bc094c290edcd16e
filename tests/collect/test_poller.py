"""A poll task that hangs loses only its own result. A FIFO with no writer simulates a hung device."""

import itertools
import os
import signal

import psutil
import pytest

from iotop_sat.collect.files import read_text
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.poller import Poller
from tests.support.running import eventually, iosat, json_lines
from tests.support.trees import Tree


class Sampler:
    def __init__(self):
        self.notices = []
        self.poller = Poller(self.notices.append, on_shortage=self.notices.append)

    def sample(self, *poll_tasks):
        self.poller.listen()
        results = [self.poller.ask(poll_task) for poll_task in poll_tasks]
        self.poller.dispatch()
        return results


@pytest.fixture
def sampler():
    sampler = Sampler()
    yield sampler
    sampler.poller.close()


def reading(path, **options):
    return PollTask(read_text, (str(path),), period_s=0.05, cpu_share=1, **options)


def test_results_follow_changes_to_the_file(sampler, tmp_path):
    file = tmp_path / "state"
    assert sampler.sample(reading(file)) == [None]
    for text in ("offline", "running"):
        file.write_text(text)
        eventually(lambda text=text: sampler.sample(reading(file)) == [text])


def test_other_tasks_continue_when_one_hangs(sampler, tmp_path):
    os.mkfifo(tmp_path / "hung")
    (tmp_path / "healthy").write_text("healthy")
    eventually(lambda: sampler.sample(reading(tmp_path / "hung"), reading(tmp_path / "healthy")) == [None, "healthy"])
    assert sampler.notices == []


def test_a_killed_child_is_reported_and_its_results_are_dropped(sampler):
    poll_task = PollTask(os.getpid, ())
    (pid,) = eventually(lambda: [each for each in sampler.sample(poll_task) if each])
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: sampler.sample(poll_task) == [None])
    assert len(sampler.notices) == 1


def test_no_child_outlives_the_poller(sampler):
    (pid,) = eventually(lambda: [each for each in sampler.sample(PollTask(os.getpid, ())) if each])
    sampler.poller.close(grace_s=5)
    assert not psutil.pid_exists(pid)


def test_a_hung_disk_neither_stops_the_monitor_nor_hides_a_degraded_array(tmp_path):
    tree = Tree(tmp_path)
    tree.device("sda", "8:0", device__model="disk")
    os.mkfifo(tmp_path / "sys/devices/sda/device/state")
    tree.device("md0", "9:0", md__degraded=1, md__raid_disks=2, md__level="raid1")
    samples = json_lines(iosat("--json", 1, 5, env={**os.environ, **tree.env}).stdout)
    assert [problem["kind"] for problem in samples[-1]["problems"]] == ["degraded"]


def counting():
    yield from itertools.count()


def test_a_generator_task_keeps_its_result_when_its_child_is_replaced(sampler, tmp_path):
    os.mkfifo(tmp_path / "hung")
    counter, pid = PollTask(counting, (), period_s=0.05, cpu_share=1), PollTask(os.getpid, ())
    eventually(lambda: (sampler.sample(counter, pid)[0] or 0) > 3)
    first, counts = sampler.sample(counter, pid)[1], []

    def is_replaced():
        count, now, _ = sampler.sample(counter, pid, reading(tmp_path / "hung"))
        counts.append(count)
        return now != first

    eventually(is_replaced)
    assert min(counts) > 3
