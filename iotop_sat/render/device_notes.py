"""Sentences about a device that go beyond its figures: baselines, its stack, its odd member out.

Figures as phrases, for the outputs that have no table.
"""

from __future__ import annotations

from collections.abc import Mapping

from iotop_sat.base import units
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure import stack
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.render import times
from iotop_sat.render.columns import tail_text
from iotop_sat.render.words.latency import SUBJECTS, describe_size_change

MAX_LAYERS = 8  # more than a line can hold, and an end to a damaged file's stack that loops


def describe_baseline(baseline: Baseline, now_s: float | None) -> str:
    size = f" at {units.size(baseline.size_bytes)}" if baseline.size_bytes is not None else ""
    flushes = " with flushes" if baseline.flushing else ""
    if baseline.source == "since-boot":
        origin = "provisional: the average since boot"
    else:
        origin = f"{baseline.source} {times.age(baseline.taken_s, now_s)}".rstrip()
    return f"{units.latency(baseline.await_ms)}{size}{flushes}, {origin}"


def baseline_lines(reading: Reading, snapshot: Snapshot) -> list[str]:
    lines, main = [], reading.main_direction
    for direction in sorted(reading.directions, key=lambda each: each is not main):
        if direction.baseline:
            line = f"baseline for {SUBJECTS[direction.name]} {describe_baseline(direction.baseline, snapshot.wall_s)}"
            change = describe_size_change(direction.name, direction.size_changed_from_bytes, direction.size_bytes)
            lines.append(f"{line}; {change}" if change else line)
    return lines or ["no baseline yet: it is learned at low load, or press b"]


def _layers_through(reading: Reading, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """From the mount down to the disks."""
    above = stack.Stacks(metadata).above(reading.name)
    top = max(
        above, key=lambda name: (bool(metadata[name].mounts), len(stack.below(name, metadata))), default=reading.name
    )
    layers, names = list(metadata.get(top, reading.metadata).mounts[:1]), [top]
    while names and len(layers) < MAX_LAYERS:
        labels = [
            f"{name} ({metadata[name].label})" if name in metadata and metadata[name].label else name for name in names
        ]
        layers.append(" + ".join(labels))
        names = list(dict.fromkeys(member for name in names if name in metadata for member in metadata[name].members))
    return layers


def stack_line(reading: Reading, snapshot: Snapshot) -> str | None:
    metadata = snapshot.metadata
    layers = _layers_through(reading, metadata)
    disk = metadata.get(next(iter(stack.disks_of(reading.name, metadata)), reading.name), reading.metadata)
    parts = []
    if len(layers) > 1:
        parts.append(" > ".join(layers))
    if disk.scheduler:
        parts.append(f"scheduler {disk.scheduler}")
    if disk.write_cache:
        parts.append(f"cache {disk.write_cache}")
    return "; ".join(parts) or None


def stages_line(reading: Reading, snapshot: Snapshot) -> str | None:
    stages = snapshot.stages_of(reading)
    if not stages.requests:
        return None
    before, scheduler, device = (units.latency(total_ns / stages.requests / 1e6) for total_ns in stages[1:])
    return f"a request waits {before} for a free slot, {scheduler} in the kernel, {device} in the device"


def describe_capacity(capacity: Capacity) -> str:
    what = f"{units.size(capacity.size_bytes)} {SUBJECTS[capacity.direction]}"
    return f"capacity {units.count(capacity.iops)} IOPS of {what}, knee at depth {capacity.depth}"


def headroom_line(reading: Reading) -> str | None:
    left = "" if reading.headroom_pct is None else f"; headroom {units.percent(reading.headroom_pct)}"
    return describe_capacity(reading.capacity) + left if reading.capacity else None


def direction_sentence(direction: DirectionReading, reading: Reading, snapshot: Snapshot) -> str:
    text = f"{SUBJECTS[direction.name]}: {units.count(direction.iops)}/s of {units.size(direction.size_bytes)}"
    text += f", await {units.latency(direction.await_ms)}"
    if direction.saturation is not None:
        text += f" = {units.multiple(direction.saturation)}"
    baseline = describe_baseline(direction.baseline, snapshot.wall_s) if direction.baseline else "none"
    return f"{text}, p95 {tail_text(reading.tail(direction))}; baseline {baseline}"


def system_figures(snapshot: Snapshot) -> list[str]:
    """Those that the kernel has, the most telling first."""
    system = snapshot.system
    figures = (
        ("pressure", system.pressure_pct, units.percent),
        ("iowait", system.iowait_pct, units.percent),
        ("blocked", system.blocked_tasks, units.count),
        ("dirty", system.dirty_bytes, units.size),
        ("writeback", system.writeback_bytes, units.size),
    )
    return [f"{name} {unit(value)}" for name, value, unit in figures if value is not None]


def system_sentence(snapshot: Snapshot) -> str:
    return ", ".join(system_figures(snapshot))
