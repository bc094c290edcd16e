"""Errands that hang cost only their own answers. A FIFO that nobody writes to stands for a sick device."""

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


class Asker:
    def __init__(self):
        self.told = []
        self.poller = Poller(self.told.append, on_shortage=self.told.append)

    def sample(self, *poll_tasks):
        self.poller.listen()
        answers = [self.poller.ask(poll_task) for poll_task in poll_tasks]
        self.poller.dispatch()
        return answers


@pytest.fixture
def asker():
    asker = Asker()
    yield asker
    asker.poller.close()


def reading(path, **options):
    return PollTask(read_text, (str(path),), period_s=0.05, cpu_share=1, **options)


def test_answers_follow_the_file(asker, tmp_path):
    file = tmp_path / "state"
    assert asker.sample(reading(file)) == [None]
    for text in ("offline", "running"):
        file.write_text(text)
        eventually(lambda text=text: asker.sample(reading(file)) == [text])


def test_the_others_go_on_when_one_hangs(asker, tmp_path):
    os.mkfifo(tmp_path / "sick")
    (tmp_path / "well").write_text("well")
    eventually(lambda: asker.sample(reading(tmp_path / "sick"), reading(tmp_path / "well")) == [None, "well"])
    assert asker.told == []


def test_a_killed_child_is_told_and_its_answers_are_dropped(asker):
    poll_task = PollTask(os.getpid, ())
    (pid,) = eventually(lambda: [each for each in asker.sample(poll_task) if each])
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: asker.sample(poll_task) == [None])
    assert len(asker.told) == 1


def test_no_child_outlives_it(asker):
    (pid,) = eventually(lambda: [each for each in asker.sample(PollTask(os.getpid, ())) if each])
    asker.poller.close(grace_s=5)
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


def test_a_generator_does_not_forget_when_its_child_is_replaced(asker, tmp_path):
    os.mkfifo(tmp_path / "sick")
    counter, pid = PollTask(counting, (), period_s=0.05, cpu_share=1), PollTask(os.getpid, ())
    eventually(lambda: (asker.sample(counter, pid)[0] or 0) > 3)
    first, counts = asker.sample(counter, pid)[1], []

    def is_replaced():
        count, now, _ = asker.sample(counter, pid, reading(tmp_path / "sick"))
        counts.append(count)
        return now != first

    eventually(is_replaced)
    assert min(counts) > 3
