"""Short notes on a device: its figures, baselines, stack and capacity, and the whole system's figures."""

from __future__ import annotations

from collections.abc import Mapping

from iotop_sat.base import units
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.health import STACKS
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure import stack
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.render import times
from iotop_sat.render.causes import describe_sync
from iotop_sat.render.columns import tail_text
from iotop_sat.render.words.latency import SUBJECTS, describe_size_change

MAX_LAYERS = 8  # more than fit on a line. It also ends the loop if a damaged recording stacks a device on itself


def describe_baseline(baseline: Baseline, now_s: float | None) -> str:
    size = f" at {units.size(baseline.size_bytes)}" if baseline.size_bytes is not None else ""
    flushes = " with flushes" if baseline.flushing else ""
    if baseline.source == "since-boot":
        origin = "the average since boot"
    else:
        origin = f"{baseline.source} {times.age(baseline.taken_s, now_s)}".rstrip()
    return f"{units.latency(baseline.await_ms)}{size}{flushes}, {origin}"


def baseline_lines(reading: Reading, snapshot: Snapshot) -> list[str]:
    lines, main = [], reading.main_direction
    for direction in sorted(reading.directions, key=lambda each: each is not main):
        if direction.baseline:
            line = f"baseline for {SUBJECTS[direction.name]}: {describe_baseline(direction.baseline, snapshot.wall_s)}"
            change = describe_size_change(direction.name, direction.size_changed_from_bytes, direction.size_bytes)
            lines.append(f"{line} ({change})" if change else line)
    return lines or ["no baseline yet: iosat learns one at low load, or press b to capture one"]


def _layers_through(reading: Reading, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """Return the names of the layers in the device's stack, from the mount down to the disks."""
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
    return ", ".join(parts) or None


def pool_line(reading: Reading, snapshot: Snapshot) -> str | None:
    """Return the state of the ZFS pool that the device or one of its partitions belongs to, if any."""
    pools = [each for each in STACKS.get(snapshot.records) or () if each.pool]
    names = {reading.name, *stack.Stacks(snapshot.metadata).above(reading.name)} if pools else set()
    pool = next((each for each in pools if not names.isdisjoint((*each.members, *each.lost))), None)
    if pool is None:
        return None
    states = (("suspended", pool.halt), ("faulted", pool.is_broken), ("degraded", pool.is_degraded))
    parts = [f"ZFS pool {pool.pool} is {next((word for word, holds in states if holds), 'online')}"]
    parts += [f"a {describe_sync(pool.sync)}"] if pool.sync else []
    parts += [] if pool.txg_s is None else [f"a transaction group syncs in {pool.txg_s:.1f}s"]
    return "; ".join(parts)


def stages_line(reading: Reading, snapshot: Snapshot) -> str | None:
    stages = snapshot.stages_of(reading)
    if not stages.requests:
        return None
    before, scheduler, device = (units.latency(max(1, total_ns) / stages.requests / 1e6) for total_ns in stages[1:])
    return f"time per request: {before} for a free tag, {scheduler} in the kernel, {device} in the device"


def describe_capacity(capacity: Capacity) -> str:
    what = f"{units.size(capacity.size_bytes)} {SUBJECTS[capacity.direction]}"
    return f"capacity {units.count(capacity.iops)} IOPS of {what}, with the knee at queue depth {capacity.depth}"


def headroom_line(reading: Reading) -> str | None:
    left = "" if reading.headroom_pct is None else f", headroom {units.percent(reading.headroom_pct)}"
    return describe_capacity(reading.capacity) + left if reading.capacity else None


def direction_sentence(direction: DirectionReading, reading: Reading, snapshot: Snapshot) -> str:
    text = f"{SUBJECTS[direction.name]}: {units.count(direction.iops)}/s of {units.size(direction.size_bytes)}"
    text += f", await {units.latency(direction.await_ms)}"
    if direction.saturation is not None:
        text += f" ({units.multiple(direction.saturation)} baseline)"
    baseline = describe_baseline(direction.baseline, snapshot.wall_s) if direction.baseline else "none"
    return f"{text}, p95 {tail_text(reading.tail(direction))}. Baseline: {baseline}"


def system_figures(snapshot: Snapshot) -> list[str]:
    """Return the system-wide figures that this kernel provides, the most useful first."""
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
