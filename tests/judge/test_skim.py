"""`--summary` passes over routine, and must find the problems that judging every interval does."""

import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from iotop_sat.judge.skim import skimmed

from iotop_sat.judge.engine import Engine
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.render.outcome import outcome_lines
from iotop_sat.sources.logs.reader import LogReader
from tests.logs.test_cases import CASES
from tests.support.synthetic import EPOCH_S, Disks, Frame

USUAL = {
    "ssd": {"reads": 2000, "read_ms": 0.3, "writes": 500, "write_ms": 0.2},
    "spinning": {"reads": 60, "read_ms": 9},
    "commits": {"writes": 400, "write_ms": 1.5, "flushes": 200, "flush_ms": 2},
    "deep": {"reads": 8000, "read_ms": 1},
    "thin": {"writes": 3, "write_ms": 1},
    "idle": {},
}
CHANGES = {
    "as usual": lambda work: work,
    "twice as slow": lambda work: {key: value * (2 if key.endswith("_ms") else 1) for key, value in work.items()},
    "slow": lambda work: {key: value * (12 if key.endswith("_ms") else 0.1) for key, value in work.items()},
    "faster": lambda work: {key: value * (0.5 if key.endswith("_ms") else 1) for key, value in work.items()},
    "slow flushes": lambda work: {**work, "flushes": 30, "flush_ms": 60, "writes": 2000, "write_ms": 1},
    "saturated": lambda work: {"reads": 900, "read_ms": 45},
    "backup": lambda work: {"writes": 700, "write_ms": 30, "size": 256 << 10},
    "stalled": lambda work: {"in_flight": 3},
    "partly stalled": lambda work: {**work, "in_flight": 400, "busy_ms": 1000},
    "idle": lambda work: {},
}
stories = st.lists(
    st.tuples(st.sampled_from(list(CHANGES)), st.sampled_from([1, 2, 4, 12, 50]), st.sampled_from([3, 20, 70])),
    max_size=4,
)


def frames_of(usual, story, seed):
    disks, chance = Disks(), random.Random(seed)
    seconds = ["as usual"] * 170 + [each for change, on, off in story for each in [change] * on + ["as usual"] * off]
    for second, change in enumerate(seconds):
        for name, work in (("sda", CHANGES[change](USUAL[usual])), ("sdb", USUAL[usual])):
            noise = {key: chance.uniform(0.85, 1.15) for key in work if key not in ("size", "in_flight", "busy_ms")}
            disks.work(name, **{key: value * noise.get(key, 1) for key, value in work.items()})
        yield Frame(second, EPOCH_S + second, disks.counters())


RECORDINGS = [Path(__file__).parents[1] / f"samples/recording-{name}.iosat" for name in ("v1-complete", "v2-complete")]


def told(snapshots):
    review = Review(Scope())
    for snapshot in snapshots:
        review.add(snapshot)
    return outcome_lines(review.outcome(), "log")


@settings(max_examples=120)
@given(st.sampled_from(list(USUAL)), stories, st.integers(0, 9))
def test_it_tells_the_same(usual, story, seed):
    frames = list(frames_of(usual, story, seed))
    assert told(skimmed(frames)) == told(Engine().run(frames))


@pytest.mark.parametrize("usual", USUAL)
def test_routine_is_passed_over(usual):
    frames = list(frames_of(usual, [("as usual", 600, 600)], seed=1))
    assert len(list(skimmed(frames))) < len(frames) / 5


@pytest.mark.parametrize(
    "path",
    [*CASES, *RECORDINGS],
    ids=lambda path: path.stem,
)
def test_a_short_input_is_judged_whole(path):
    ticks = list(LogReader("log").ticks([path.read_bytes()]))
    assert told(skimmed(ticks)) == told(Engine().run(ticks))
