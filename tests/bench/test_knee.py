import random

import pytest

from iotop_sat.bench.sweep.text import advice_sentences, knee_sentence
from iotop_sat.data.bench_results import SweepStep
from iotop_sat.measure import knee
from tests.bench.test_sweep_limits import sweep


def steps_on(slots, slowdowns=(1,) * 5, other_depth=0):
    """Return a sweep of a disk that serves `slots` requests at once. Each step's latency is multiplied as given."""
    means_ms = [5 * each * max(1, (depth + other_depth) / slots) for depth, each in zip(knee.DEPTHS, slowdowns)]
    return [
        SweepStep(depth, 1000 * depth / ms, ms, ms, ms, await_ms=ms, other_depth=other_depth)
        for depth, ms in zip(knee.DEPTHS, means_ms)
    ]


@pytest.mark.parametrize("slots", [1, 2, 4, 6, 16, 24, 64])
def test_with_noisy_steps_the_knee_is_next_to_the_slot_count_or_is_withheld(slots):
    chance, found = random.Random(slots), []
    for _ in range(200):
        step = knee.knee_of(steps_on(slots, [chance.uniform(1, 1.8) for _ in knee.DEPTHS]))
        found.append(step and step.depth)
    assert all(slots / 4 <= depth <= slots * 4 for depth in found if depth)
    assert found.count(None) <= 20


@pytest.mark.parametrize("slots", [1, 4, 16, 64])
def test_no_depth_of_a_neighbour_moves_the_knee_by_more_than_a_step(slots):
    found = [knee.knee_of(steps_on(slots, other_depth=depth)) for depth in range(300)]
    assert all(slots / 4 <= step.depth <= slots * 4 for step in found if step)
    assert all(found[:3])


def test_the_knee_of_a_published_ssd():
    """Peter Zaitsev's Intel 750 (Percona, 2017), whose best concurrency he puts between 16 and 64."""
    figures = [(7113, 0.14), (26248, 0.15), (76846, 0.21), (127841, 0.5), (131559, 1.95)]
    swept = sweep(*(SweepStep(depth, iops, ms, ms, ms) for depth, (iops, ms) in zip(knee.DEPTHS, figures)))
    assert knee_sentence(swept).startswith("Knee: queue depth 16.")
    assert advice_sentences(swept)[0].startswith("Keep the queue depth at 16 or less.")


def test_a_little_more_throughput_at_far_more_latency_is_not_still_rising():
    assert knee.knee_of(steps_on(4, (1, 1, 1, 0.95, 0.85))).depth == 4


@pytest.mark.parametrize(
    ("steps", "noise"),
    [
        (steps_on(64, (1, 1, 5, 5, 5)), "uneven"),
        ([steps_on(8)[0]._replace(repeat_mean_ms=25), *steps_on(8, [5] * 5)[1:]], "uneven"),
        (steps_on(4, other_depth=64), "other-programs"),
    ],
)
def test_a_noisy_sweep_gives_no_knee_no_advice_and_nothing_to_keep(steps, noise):
    assert knee.noise_in(steps) == noise
    assert knee_sentence(sweep(*steps)).startswith("Too noisy")
    assert (advice_sentences(sweep(*steps)), knee.results_to_save(sweep(*steps), 0)) == ([], None)


def test_a_first_step_that_is_slower_than_the_second_is_no_baseline():
    assert knee.results_to_save(sweep(*steps_on(4)), 0).baselines
    assert not knee.results_to_save(sweep(*steps_on(4, (1.5, 1, 1, 1, 1))), 0).baselines
