import math
import tempfile

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.history import store
from iotop_sat.history.store import History
from iotop_sat.sources.spool import Spool
from tests.support.synthetic import Rig


def filled(kept, seconds, names=("sda",)):
    rig = Rig(*names)
    for second in range(seconds):
        for depth, name in enumerate(names, 1):
            rig.work(name, reads=1000 + second, read_ms=depth)
        kept.add(rig.tick())
    return rig


def test_an_hour_is_kept_and_no_more():
    kept = History()
    rig = filled(kept, 4000)
    assert 3600 <= kept.latest.tick - kept.first_tick < 3700
    assert kept.at(500) == rig.snapshots[500]
    assert kept.at(0).tick == kept.first_tick


def test_with_a_spool_everything_is_kept():
    kept = History(Spool())
    rig = filled(kept, 4000)
    assert kept.at(3) == rig.snapshots[3]


def test_a_spool_with_no_room_leaves_the_history_whole(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/nonexistent")
    monkeypatch.setattr("iotop_sat.sources.spool.MAX_HELD_BYTES", 10_000)
    kept = History(Spool())
    with pytest.raises(IosatError, match="set TMPDIR"):
        filled(kept, 4000)
    assert [kept.at(tick).tick for tick in range(kept.latest.tick + 1)] == list(range(kept.latest.tick + 1))
    assert kept.latest.tick > 50


def test_after_it_has_forgotten_the_past_it_goes_on():
    kept = History()
    rig = filled(kept, 100)
    kept.discard_past()
    assert kept.at(3) is kept.latest
    for _ in range(50):
        kept.add(rig.tick())
    assert [kept.at(tick).tick for tick in (3, 100, 140)] == [100, 100, 140]


def test_of_many_devices_the_worst_and_the_favourite_are_kept():
    kept = History()
    kept.pinned_device = "vol0x"
    filled(kept, 40, [f"vol{number}x" for number in range(30)])
    past = kept.at(5)
    assert {"vol0x", "vol29x"} <= past.readings.keys()
    assert (len(past.readings), past.left_out) == (store.KEPT_DEVICES + 1, 30 - store.KEPT_DEVICES - 1)


def test_a_trend_tells_unknown_from_idle():
    kept, rig = History(), Rig()
    for work in ({}, {"reads": 500, "read_ms": 1}, {}, {"reads": 250, "read_ms": 2}, {}):
        rig.work(**work)
        kept.add(rig.tick())
    trend = kept.trend("sda", 4, 6)
    assert [None if math.isnan(value) else value for value in trend.util_pct] == [None, 0, 50, 0, 50, 0]
    assert [None if math.isnan(value) else value for value in trend.read_await_ms] == [None, None, 1, None, 2, None]
