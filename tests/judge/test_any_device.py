"""On any simulated device and load, there is no alert when it is healthy, and no all-clear at 10x the latency."""

import math
import random
from typing import NamedTuple

from hypothesis import example, given, settings
from hypothesis import strategies as st

from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.judge.assessment import Conclusion, assess
from iotop_sat.judge.references import from_class
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.states import State
from tests.support.synthetic import Rig


class Hardware(NamedTuple):
    metadata: DeviceMetadata
    service_ms: tuple[float, float]
    flush_ms: tuple[float, float]
    slots: tuple[int, int]
    stream_mb_s: tuple[float, float]


HARDWARE = [
    Hardware(DeviceMetadata("nvme0n1", model="Flash 9000"), (0.02, 0.3), (0.02, 6), (8, 64), (400, 3000)),
    Hardware(DeviceMetadata("sda", model="Flash 500", rotational=False), (0.1, 1), (0.1, 9), (2, 16), (150, 500)),
    Hardware(DeviceMetadata("sda", model="Platter 4", rotational=True), (4, 20), (8, 25), (1, 1), (60, 250)),
    Hardware(DeviceMetadata("nvme1n1", model="Amazon Elastic Block Store"), (0.4, 8), (0.02, 1), (4, 64), (60, 250)),
    Hardware(DeviceMetadata("vda", model="virtio"), (0.1, 20), (0.1, 20), (1, 32), (50, 1000)),
]


class Load(NamedTuple):
    operation: str
    size_bytes: int
    depth_share: float  # of the device's slots, so that the load never saturates it
    duty: float  # the share of the time that the load runs


class Device:
    """A closed loop: each of `depth` threads makes one request after another, for a share of the time."""

    def __init__(self, hardware, rng):
        self.metadata, self._rng = hardware.metadata, rng
        self._service_ms, self._flush_ms, self._stream_mb_s = (
            low * (high / low) ** rng.random()
            for low, high in (hardware.service_ms, hardware.flush_ms, hardware.stream_mb_s)
        )
        self._slots = rng.randint(*hardware.slots)
        self.rig = Rig(self.metadata.name)

    def run(self, seconds, load, slowdown=1):
        """Run the load, and yield the assessment of each second."""
        depth = 1 if load.operation == "commit" else max(1, round(load.depth_share * self._slots))
        for _ in range(seconds):
            multiple = slowdown * self._rng.uniform(0.85, 1.15)
            latency_ms, flush_ms = (
                multiple * (self._service_ms + load.size_bytes / self._stream_mb_s / 1000),
                multiple * self._flush_ms,
            )
            if load.operation == "commit":  # the kernel counts each flush as a write of no bytes too
                commits = math.ceil(1000 * load.duty / (latency_ms + flush_ms))
                work = {"writes": 2 * commits, "write_ms": (latency_ms + flush_ms) / 2, "size": load.size_bytes / 2}
                work |= {"flushes": commits, "flush_ms": flush_ms}
            else:
                requests = math.ceil(1000 * load.duty * depth / latency_ms)
                work = {f"{load.operation}s": requests, f"{load.operation}_ms": latency_ms, "size": load.size_bytes}
            self.rig.work(self.metadata.name, busy_ms=1000 * load.duty, in_flight=0, **work)
            yield assess(self.rig.tick(events=(DevicesSeen((self.metadata,)),)), Scope())


devices = st.builds(Device, st.sampled_from(HARDWARE), st.integers(0, 10**6).map(random.Random))


def loads(min_duty):
    return st.builds(
        Load,
        st.sampled_from(["read", "write", "commit"]),
        st.sampled_from([4096, 8192, 16384, 65536, 131072, 524288, 1048576]),
        st.sampled_from([0, 0, 0.25, 0.5, 1]),
        st.sampled_from([duty for duty in (0.01, 0.1, 0.3, 0.6, 1) if duty >= min_duty]),
    )


@settings(max_examples=300)
@given(devices, st.lists(st.tuples(st.integers(1, 12), loads(0)), min_size=1, max_size=5))
def test_a_healthy_device_raises_no_alert(device, phases):
    for seconds, load in phases:
        for assessment in device.run(seconds, load):
            assert assessment.problems == ()


@settings(max_examples=300)
@given(devices, loads(0.6))
@example(Device(HARDWARE[2], random.Random(520655)), Load("read", 524288, 0, 0.6))  # two requests a second
@example(Device(HARDWARE[2], random.Random(1000000)), Load("commit", 131072, 0, 0.6))
def test_ten_times_the_latency_is_never_ok_and_is_soon_reported_as_slow(device, load):
    assert not any(assessment.problems for assessment in device.run(10, load))
    states = [assessment.state for assessment in device.run(30, load, slowdown=10)]
    assert State.OK not in states[1:]  # in its first second it may be a burst, which raises no alert
    assert set(states[4:]) == {State.SLOW}


@settings(max_examples=300)
@given(devices, loads(0.1), st.sampled_from([0, 10]))
@example(Device(HARDWARE[1], random.Random(0)), Load("commit", 4096, 0, 0.1), 0)  # flushes count twice in queue depth
def test_ten_times_the_latency_gets_no_all_clear_under_a_light_load_or_with_no_history(device, load, healthy_s):
    """The exceptions: the device is still as fast as a healthy one of its class, or almost nothing waits for it."""
    list(device.run(healthy_s, load))
    for assessment in device.run(15, load, slowdown=10):
        if assessment.conclusion is Conclusion.CLEAR:
            reading = assessment.reading
            assert (reading.main_direction.saturation or 0) < 3
            assert (
                reading.comparison.workload.latency_ms
                <= from_class(reading.comparison.workload, reading.device_class).expected_ms
            )
