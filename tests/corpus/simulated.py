"""The long entries of the corpus. A test cannot stage a whole day, so these are simulated, with seeded noise."""

import math
import random

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Sample
from tests.corpus.truth import Phase, Truth
from tests.support.synthetic import EPOCH_S, Disks

HOUR_S = 3600
STEP_S = 15  # between samples; the thinned variants are 30, 75 and 150 s apart
STORIES = {}


def story(function):
    STORIES[function.__name__] = function
    return function


def samples_of(hours, metadata, work_at):
    """`work_at(hour, name)` gives one second of a device's work. Rates and latencies get 10% of noise."""
    disks, rng, samples = Disks(), random.Random(1), []
    for second in range(0, hours * HOUR_S + 1, STEP_S):
        for device in metadata:
            work = {
                key: value * rng.lognormvariate(0, 0.1) for key, value in work_at(second / HOUR_S, device.name).items()
            }
            disks.work(device.name, seconds=STEP_S * bool(second), in_flight=0, **work)
        samples.append(
            Sample(second, EPOCH_S + second, disks.counters(), events=() if second else (DevicesSeen(metadata),))
        )
    return samples


def daytime(hour):
    """Return 0 at midnight, rising to 1 at noon."""
    return math.sin(math.pi * hour / 24) ** 2


def phase(from_hour, until_hour, *kinds, **details):
    return Phase(from_hour * HOUR_S, until_hour * HOUR_S, kinds, **details)


def a_day_from(first_hour):
    def work_at(hour, _):
        load = daytime(first_hour + hour)
        return {"reads": 100 + 200 * load, "read_ms": 0.9 + 1.8 * load, "writes": 20 + 80 * load, "write_ms": 1 + load}

    story = f"A healthy virtual disk from {first_hour}:00. Its load and its latency triple between midnight and noon."
    return samples_of(26, (DeviceMetadata("vda"),), work_at), Truth(story, (phase(0, 26),))


@story
def long_day_from_midnight():
    return a_day_from(0)


@story
def long_day_from_noon():
    return a_day_from(12)


@story
def long_hard_disk_of_unknown_class():
    def work_at(hour, _):
        return {"reads": 25 + 35 * daytime(hour), "read_ms": 8 + 4 * daytime(hour)}

    story = "A healthy hard disk behind a RAID controller. Only hours at the same level show that 8 to 12 ms is normal."
    phases = (phase(0, 3, provable=False), phase(3, 14))
    return samples_of(14, (DeviceMetadata("sda", model="PERC H730"),), work_at), Truth(story, phases)


def decline(reads_at):
    def work_at(hour, _):
        read_ms = 0.5 * 12 ** min(1, max(0, hour - 1) / 8)
        return {"reads": reads_at(read_ms), "read_ms": read_ms}

    story = "After a healthy hour, an SSD's latency creeps up to 12 times its normal over eight hours."
    phases = (phase(0, 1), phase(7, 10, "slow", "saturated"))
    return samples_of(10, (DeviceMetadata("vda"),), work_at), Truth(story, phases)


@story
def long_decline_at_a_steady_rate():
    return decline(lambda read_ms: 150)


@story
def long_decline_under_four_threads():
    return decline(lambda read_ms: 4000 / read_ms)


def shelf(slowest_ms, *phases):
    def work_at(hour, name):
        number = int(name[4:-2])
        return {"writes": 900, "write_ms": slowest_ms if number == 7 else 0.041 + 0.001 * number}

    metadata = tuple(DeviceMetadata(f"nvme{number}n1") for number in range(12))
    story = f"Eleven NVMe drives write in 41 to 52 microseconds, and the twelfth in {1000 * slowest_ms:.0f}."
    return samples_of(3, metadata, work_at), Truth(story, phases)


@story
def long_shelf_of_healthy_drives():
    return shelf(0.061, phase(0, 3))


@story
def long_shelf_with_an_outlier():
    return shelf(0.12, phase(0, 3, "outlier", devices=("nvme7n1",), grace_s=HOUR_S))


@story
def long_shelf_with_a_slow_drive():
    return shelf(7, phase(0, 3, "slow", "outlier", devices=("nvme7n1",)))
