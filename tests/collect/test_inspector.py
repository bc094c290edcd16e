"""Errands that hang cost only their own answers. A FIFO that nobody writes to stands for a sick device."""

import itertools
import os
import signal

import psutil
import pytest

from iotop_sat.collect.errands import Errand
from iotop_sat.collect.files import read_text
from iotop_sat.collect.inspector import Inspector
from tests.support.running import eventually, iosat, json_lines
from tests.support.trees import Tree


class Asker:
    def __init__(self):
        self.told = []
        self.inspector = Inspector(self.told.append, on_shortage=self.told.append)

    def frame(self, *errands):
        self.inspector.listen()
        answers = [self.inspector.ask(errand) for errand in errands]
        self.inspector.dispatch()
        return answers


@pytest.fixture
def asker():
    asker = Asker()
    yield asker
    asker.inspector.close()


def reading(path, **options):
    return Errand(read_text, (str(path),), period_s=0.05, cpu_share=1, **options)


def test_answers_follow_the_file(asker, tmp_path):
    file = tmp_path / "state"
    assert asker.frame(reading(file)) == [None]
    for text in ("offline", "running"):
        file.write_text(text)
        eventually(lambda text=text: asker.frame(reading(file)) == [text])


def test_the_others_go_on_when_one_hangs(asker, tmp_path):
    os.mkfifo(tmp_path / "sick")
    (tmp_path / "well").write_text("well")
    eventually(lambda: asker.frame(reading(tmp_path / "sick"), reading(tmp_path / "well")) == [None, "well"])
    assert asker.told == []


def test_a_killed_child_is_told_and_its_answers_are_dropped(asker):
    errand = Errand(os.getpid, ())
    (pid,) = eventually(lambda: [each for each in asker.frame(errand) if each])
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: asker.frame(errand) == [None])
    assert len(asker.told) == 1


def test_no_child_outlives_it(asker):
    (pid,) = eventually(lambda: [each for each in asker.frame(Errand(os.getpid, ())) if each])
    asker.inspector.close(grace_s=5)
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
    counter, pid = Errand(counting, (), period_s=0.05, cpu_share=1), Errand(os.getpid, ())
    eventually(lambda: (asker.frame(counter, pid)[0] or 0) > 3)
    first, counts = asker.frame(counter, pid)[1], []

    def is_replaced():
        count, now, _ = asker.frame(counter, pid, reading(tmp_path / "sick"))
        counts.append(count)
        return now != first

    eventually(is_replaced)
    assert min(counts) > 3
