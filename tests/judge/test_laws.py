"""Properties of the verdict that must hold for any disk and any load."""

import json
import random

from hypothesis import given
from hypothesis import strategies as st

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Sample
from iotop_sat.judge.assessment import assess
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from tests.support.running import replayed
from tests.support.synthetic import EPOCH_S, Disks

# Each with the range of its healthy latency, in ms.
HARDWARE = {
    DeviceMetadata("nvme0n1", model="Flash 9000"): (0.05, 0.3),
    DeviceMetadata("sda", model="Flash 500", rotational=False): (0.2, 1),
    DeviceMetadata("sda", model="Platter 4", rotational=True): (5, 15),
    DeviceMetadata("nvme1n1", model="Amazon Elastic Block Store"): (0.5, 4),
    DeviceMetadata("vda", model="virtio"): (0.2, 5),
}
ALERT_STATES = ("slow", "saturated")
RANKS = {"ok": 0, "busy": 0, "unknown": 1, "slow": 2, "saturated": 2}


@st.composite
def disks(draw):
    metadata = draw(st.sampled_from(list(HARDWARE)))
    return metadata, draw(st.floats(*HARDWARE[metadata]))


directions = st.sampled_from(["read", "write"])
threads = st.sampled_from([1, 2, 4, 16, 64])


def samples_of(metadata, direction, phases, interval_s=1, seed=None):
    """Each phase is (seconds, threads, latency in ms). Each thread makes one request after another."""
    counters, clock_s, rng = Disks(), 0, random.Random(seed)
    counters.work(metadata.name)
    samples = [Sample(0, EPOCH_S, counters.counters(), events=(DevicesSeen((metadata,)),))]
    for seconds, depth, latency_ms in phases:
        for _ in range(round(seconds / interval_s)):
            now_ms = latency_ms * (1 if seed is None else rng.uniform(0.9, 1.1))
            work = {f"{direction}s": 1000 * depth / now_ms, f"{direction}_ms": now_ms}
            counters.work(metadata.name, seconds=interval_s, **work)
            clock_s += interval_s
            samples.append(Sample(clock_s, EPOCH_S + clock_s, counters.counters()))
    return samples


def states_of(samples):
    return [assess(snapshot, Scope()).state.word for snapshot in Engine().run(samples)]


@given(disks(), directions, threads, st.sampled_from([1, 1.2, 10, 16, 40]))
def test_the_verdict_is_the_same_at_any_interval(disk, direction, depth, multiple):
    metadata, healthy_ms = disk
    phases = [(60, 1, healthy_ms), (60, depth, multiple * healthy_ms)]
    verdicts = {
        states_of(samples_of(metadata, direction, phases, interval_s))[-1] for interval_s in (0.5, 1, 2, 5, 10, 30)
    }
    assert len(verdicts) == 1


@given(disks(), directions, threads, st.sampled_from([0, 30]), st.lists(st.floats(1, 60), min_size=2, max_size=4))
def test_a_longer_latency_never_gets_a_milder_verdict(disk, direction, depth, healthy_s, multiples):
    metadata, healthy_ms = disk
    runs = ([(healthy_s, 1, healthy_ms), (12, depth, multiple * healthy_ms)] for multiple in sorted(multiples))
    ranks = [RANKS[states_of(samples_of(metadata, direction, phases))[-1]] for phases in runs]
    assert ranks == sorted(ranks)


@given(disks(), directions, st.lists(st.floats(0.1, 1), max_size=4), threads, st.integers(0, 1000))
def test_a_return_to_an_earlier_healthy_level_ends_the_alert(disk, direction, better, depth, seed):
    metadata, healthy_ms = disk
    before = [(40, 1, share * healthy_ms) for share in (1, *sorted(better, reverse=True))]
    phases = [*before, (20, depth, 20 * healthy_ms), (10, 1, healthy_ms)]
    states = states_of(samples_of(metadata, direction, phases, seed=seed))
    assert states[-11] in ALERT_STATES
    assert set(states[-6:]) == {"ok"}


@given(disks(), directions, st.sampled_from([1, 4]), st.sampled_from([1, 60]), st.integers(0, 1000))
def test_a_slow_decline_is_not_learned_as_normal(disk, direction, depth, interval_s, seed):
    metadata, healthy_ms = disk
    phases = [(3 * interval_s, depth, healthy_ms * 12 ** (step / 100)) for step in range(101)]
    assert states_of(samples_of(metadata, direction, phases, interval_s, seed))[-1] in ALERT_STATES


@given(disks(), directions, st.lists(st.tuples(st.integers(1, 8), threads, st.floats(1, 50)), min_size=1, max_size=5))
def test_a_replay_equals_the_live_run(disk, direction, phases):
    metadata, healthy_ms = disk
    samples = samples_of(
        metadata, direction, [(seconds, depth, each * healthy_ms) for seconds, depth, each in phases], seed=1
    )
    live = [json.loads(json_line(snapshot, Scope(show_all=True))) for snapshot in Engine().run(samples)]
    assert replayed(HEADER + b"".join(map(Encoder().line, samples))) == live
