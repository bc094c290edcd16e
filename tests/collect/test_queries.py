"""When a drive is asked, and what happens when it does not answer."""

import contextlib
import os
import time

import pytest

from iotop_sat.collect import queries
from iotop_sat.collect.queries import Answer, Queries, Query, QueryPlan
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.health import DiskHealth
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.targets import Targets
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.live.attention import query_plan
from tests.support.running import eventually
from tests.support.synthetic import Rig

DISKS = ("sda", "sdb")


def note_call(log, name):
    with open(log, "a") as file:
        file.write(f"{name} ")
    return name


@pytest.fixture
def runner():
    with contextlib.closing(Queries()) as each:
        yield each


def settle(runner, wanted, plan):
    """Take samples until nothing is left to ask, and return the answers."""

    def sample():
        runner.listen()
        answers = [runner.ask(query) for query in wanted]
        runner.dispatch(lambda: plan)
        return None if runner.is_busy else answers

    return eventually(sample)


def test_a_drive_is_asked_at_launch_and_then_only_in_an_alert_once_a_period(runner, tmp_path, monkeypatch):
    log = tmp_path / "calls"
    wanted = [Query(note_call, (log, name), (name,)) for name in (*DISKS, "unwatched")]
    settle(runner, wanted, QueryPlan(DISKS, unresponsive=["sdb"]))
    assert log.read_text() == "sda "
    assert [runner.is_awaited(query) for query in wanted] == [False, True, False]
    settle(runner, wanted, QueryPlan(DISKS, alerting=["sda"]))
    assert log.read_text() == "sda sdb "
    later_s = time.monotonic() + queries.QUERY_PERIOD_S
    runner.listen()
    for query in wanted:
        runner.ask(query)
    with monkeypatch.context() as patch:
        patch.setattr(queries.time, "monotonic", lambda: later_s)
        runner.dispatch(lambda: QueryPlan(DISKS, alerting=["sdb"]))
    settle(runner, wanted, QueryPlan(DISKS))
    assert log.read_text() == "sda sdb sdb "


def test_a_query_that_hangs_is_left_behind_and_the_others_are_answered(runner, tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "HUNG_AFTER_S", 1)
    os.mkfifo(fifo := tmp_path / "hangs")
    wanted = [Query(note_call, (fifo, "sda"), ("sda",)), Query(note_call, (tmp_path / "calls", "sdb"), ("sdb",))]
    hung, other = settle(runner, wanted, QueryPlan(DISKS, alerting=DISKS))
    assert (hung.error, other.value) == ("it does not answer", "sdb")


def test_the_plan_has_the_disks_below_a_target_and_its_alert_but_not_one_that_may_be_hung():
    array = DeviceMetadata("md0", "stacked", members=DISKS, is_counted_below=True)
    rig, scope = Rig(*DISKS, "sdc", "md0"), Scope(Targets(("md0",)))
    rig.tick(events=(DevicesSeen((array,)),))
    rig.run(10, reads=400, read_ms=2)
    assert query_plan(rig.snapshots[-1], scope) == ({"md0", *DISKS}, set(), set())
    rig.run(5, reads=20, read_ms=50)
    assert query_plan(rig.snapshots[-1], scope)[1:] == ({"sda"}, set())
    rig.work("sdb", in_flight=1)
    rig.work("sda", reads=20, read_ms=50)
    snapshot = rig.tick(records={"disks": (DiskHealth("sda", timeouts=1),)})
    assert query_plan(snapshot, scope).unresponsive == set(DISKS)


def test_a_query_whose_devices_are_unknown_is_retried_until_it_answers(runner, tmp_path):
    query, failure = Query(note_call, (tmp_path / "calls", "tank"), ()), Answer(time.monotonic() - 100, error="slow")
    runner.ask(query, failure)
    assert settle(runner, [query], QueryPlan(DISKS))[0].value == "tank"
