import math
import tempfile

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.history import store
from iotop_sat.history.store import History
from iotop_sat.sources.spool import Spool
from tests.support.synthetic import Rig


def filled(history, seconds, names=("sda",)):
    rig = Rig(*names)
    for second in range(seconds):
        for depth, name in enumerate(names, 1):
            rig.work(name, reads=1000 + second, read_ms=depth)
        history.add(rig.tick())
    return rig


def test_an_hour_is_kept_and_no_more():
    history = History()
    rig = filled(history, 4000)
    assert 3600 <= history.latest.tick - history.first_tick < 3700
    assert history.at(500) == rig.snapshots[500]
    assert history.at(0).tick == history.first_tick


def test_with_a_spool_everything_is_kept():
    history = History(Spool())
    rig = filled(history, 4000)
    assert history.at(3) == rig.snapshots[3]


def test_a_spool_that_cannot_be_written_leaves_the_history_intact(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/nonexistent")
    monkeypatch.setattr("iotop_sat.sources.spool.MAX_HELD_BYTES", 10_000)
    history = History(Spool())
    with pytest.raises(IosatError, match="set TMPDIR"):
        filled(history, 4000)
    assert [history.at(tick).tick for tick in range(history.latest.tick + 1)] == list(range(history.latest.tick + 1))
    assert history.latest.tick > 50


def test_history_continues_after_the_past_is_discarded():
    history = History()
    rig = filled(history, 100)
    history.discard_past()
    assert history.at(3) is history.latest
    for _ in range(50):
        history.add(rig.tick())
    assert [history.at(tick).tick for tick in (3, 100, 140)] == [100, 100, 140]


def test_of_many_devices_the_worst_and_the_pinned_one_are_kept():
    history = History()
    history.pinned_device = "vol0x"
    filled(history, 40, [f"vol{number}x" for number in range(30)])
    past = history.at(5)
    assert {"vol0x", "vol29x"} <= past.readings.keys()
    assert (len(past.readings), past.left_out) == (store.KEPT_DEVICES + 1, 30 - store.KEPT_DEVICES - 1)


def test_a_trend_distinguishes_unknown_from_idle():
    history, rig = History(), Rig()
    for work in ({}, {"reads": 500, "read_ms": 1}, {}, {"reads": 250, "read_ms": 2}, {}):
        rig.work(**work)
        history.add(rig.tick())
    trend = history.trend("sda", 4, 6)
    assert [None if math.isnan(value) else value for value in trend.util_pct] == [None, 0, 50, 0, 50, 0]
    assert [None if math.isnan(value) else value for value in trend.read_await_ms] == [None, None, 1, None, 2, None]
