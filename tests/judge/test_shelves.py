"""Many similar disks: those that stay slower than their peers, and those that slow down together."""

import pytest

from iotop_sat.data.samples import Delta, Interval, SystemLoad
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.states import State

EPOCH_S = 1_700_000_000


def reads(iops, latency_ms, seconds):
    count, total_ms = iops * seconds, iops * seconds * latency_ms
    sizes = {"read_bytes": 4096 * count, "write_bytes": 0, "total_bytes": 4096 * count}
    times = {"read_ms": total_ms, "write_ms": 0, "weighted_ms": total_ms, "busy_ms": min(total_ms, 1000 * seconds)}
    return Delta(count, total_ms, reads=count, writes=0, **sizes, **times)


def reviewed(minutes, work_at, names=tuple(f"nvme{number}n1" for number in range(12)), seconds=60):
    """Return the review of a simulated log. `work_at(minute, disk number)` gives IOPS and latency."""
    engine, review = Engine(), Review(Scope())
    for clock_s in range(0, 60 * minutes, seconds):
        disks = {name: reads(*work_at(clock_s / 60, number), seconds) for number, name in enumerate(names)}
        review.add(engine.feed(Interval(EPOCH_S + clock_s, seconds, disks, is_report=True)))
    return review.outcome()


def listed(outcome):
    return sorted((each.worst.kind.name, each.worst.device) for each in outcome.episodes)


@pytest.mark.parametrize(("slow_iops", "expected"), [(1000, 4), (200, 0)])
def test_a_third_of_a_shelf_is_slow_only_if_it_has_the_same_load(slow_iops, expected):
    outcome = reviewed(60, lambda _, number: (slow_iops, 0.7) if number < 4 else (1000, 0.09))
    assert listed(outcome) == [("outlier", f"nvme{number}n1") for number in range(expected)]


@pytest.mark.parametrize(("latency_ms", "expected"), [(0.7, [("outlier", "nvme0n1")]), (0.2, [])])
def test_a_busier_disk_is_an_outlier_only_if_it_is_far_slower(latency_ms, expected):
    assert listed(reviewed(150, lambda _, number: (1000, 0.09) if number else (1400, latency_ms))) == expected


def test_an_outlier_ends_within_an_hour_of_recovering():
    outcome = reviewed(180, lambda minute, number: (1000, 0.3 if number == 0 and minute < 120 else 0.09))
    assert listed(outcome) == [("outlier", "nvme0n1")]
    assert outcome.episodes[0].ended


def test_an_incident_does_not_come_back_as_an_outlier():
    outcome = reviewed(40, lambda minute, number: (1000, 8 if number == 0 and 15 <= minute < 20 else 0.2), seconds=5)
    assert listed(outcome) == [("slow", "nvme0n1")]


def test_disks_that_slow_down_over_three_samples_are_one_problem():
    outcome = reviewed(10, lambda minute, number: (200, 30 if minute >= 5 + number % 4 / 4 else 0.5), seconds=15)
    assert [len(each.worst.devices) for each in outcome.episodes] == [12]


@pytest.mark.parametrize(("name", "state"), [("sda", State.OK), ("nvme0n1", State.UNKNOWN)])
def test_hours_at_a_hard_disks_latency_are_ok_only_if_it_may_be_a_hard_disk(name, state):
    assert reviewed(180, lambda *_: (50, 18), [name]).state is state


@pytest.mark.parametrize(("other_iops", "state"), [(0, State.STALLED), (500, State.UNKNOWN)])
def test_a_busy_disk_that_completes_nothing_is_stalled_unless_another_explains_the_iowait(other_iops, state):
    engine, review = Engine(), Review(Scope())
    disks = {"sda": reads(0, 0, 5)._replace(busy_ms=5000), "sdb": reads(other_iops, 1, 5)}
    for clock_s in range(0, 60, 5):
        review.add(engine.feed(Interval(EPOCH_S + clock_s, 5, disks, SystemLoad(iowait_pct=12), is_report=True)))
    assert review.outcome().state is state
