"""Chooses what a device's charts show: which rate, which direction's latency, and the usual latency to compare with."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from iotop_sat.base import units
from iotop_sat.history.trends import Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.policy import SATURATED_MULTIPLE
from iotop_sat.render import charts
from iotop_sat.render.scales import rounded_up

Measure = Literal["iops", "bytes"]
LARGE_REQUEST_BYTES = 64 * units.KIB  # above this mean request size, throughput is more informative than IOPS
MIN_DEPTH_SCALE = 4.0  # the queue depth chart's scale reaches at least this, so a depth of 1 does not fill it
_AWAIT_TITLES = {"read": "r_await", "write": "w_await", "mixed": "await"}


class Rate(NamedTuple):
    measure: Measure
    title: str
    values: Sequence[float]
    now: float | None
    unit: Callable[[float | None], str]

    def top_for(self, value: float) -> float:
        return rounded_up(value, units.KIB if self.measure == "bytes" else 1000)


def measure_for(trend: Trend) -> Measure:
    is_large = sum(charts.known(trend.bytes_per_s)) > LARGE_REQUEST_BYTES * sum(charts.known(trend.iops))
    return "bytes" if is_large else "iops"


def rate_of(reading: Reading, trend: Trend, chosen: Measure) -> Rate:
    if chosen == "bytes":
        return Rate(chosen, "bytes/s", trend.bytes_per_s, reading.known_bytes_per_s, units.size)
    return Rate(chosen, "IOPS", trend.iops, reading.iops, units.count)


class Usual(NamedTuple):
    """The usual latency, which a chart draws as a horizontal line."""

    ms: float
    label: str


class Latencies(NamedTuple):
    direction: DirectionReading
    values_ms: Sequence[float]
    usual: Usual | None

    @property
    def title(self) -> str:
        return _AWAIT_TITLES[self.direction.name]


def _usual(direction: DirectionReading, reading: Reading) -> Usual | None:
    comparison = reading.comparison
    if comparison and comparison.reference.is_archived and (usual_ms := comparison.reference.usual_ms):
        return Usual(usual_ms, f"sysstat {units.latency(usual_ms)}")
    if baseline := direction.baseline:
        suffix = "?" if baseline.source == "since-boot" else ""
        return Usual(baseline.await_ms, f"baseline {units.latency(baseline.await_ms)}{suffix}")
    if comparison and comparison.workload.operation == direction.name and (usual_ms := comparison.reference.usual_ms):
        return Usual(usual_ms, f"{comparison.reference.basis} {units.latency(usual_ms)}")
    return None


def latencies_of(direction: DirectionReading, reading: Reading, trend: Trend) -> Latencies:
    values_ms = trend.write_await_ms if direction.name == "write" else trend.read_await_ms
    return Latencies(direction, values_ms, _usual(direction, reading))


def _writes_dominate(trend: Trend) -> bool:
    """Return True if writes account for more total latency than reads.

    The whole chart is summed, so that the read and write charts do not swap places every second.
    """
    reads = (
        latency_ms * (iops - writes)
        for latency_ms, iops, writes in zip(trend.read_await_ms, trend.iops, trend.write_iops)
    )
    writes = (latency_ms * iops for latency_ms, iops in zip(trend.write_await_ms, trend.write_iops))
    return sum(charts.known(list(writes))) > sum(charts.known(list(reads)))


def latencies_in_use(reading: Reading, trend: Trend) -> list[Latencies]:
    """Return each direction's latency series, most important first. Directions with no data are left out."""
    all_directions = [latencies_of(direction, reading, trend) for direction in reading.directions]
    used = [latencies for latencies in all_directions if not all(map(math.isnan, latencies.values_ms))]
    if len(used) < 2:
        return used or [latencies_of(reading.main_direction, reading, trend)]
    writes_first = reading.main_direction.name == "write" if reading.state.is_alarm else _writes_dominate(trend)
    return used[::-1] if writes_first else used


def top_of_latency(latencies: Latencies) -> float:
    """Return the top of a latency sparkline's scale, high enough that healthy latency is drawn as a low bar."""
    return max(
        charts.peak(latencies.values_ms), (SATURATED_MULTIPLE + 1) * latencies.usual.ms if latencies.usual else 0
    )


def top_of_queue_depth(trend: Trend) -> float:
    return rounded_up(max(MIN_DEPTH_SCALE, charts.peak(trend.queue_depth)))
