"""Sentences about a device that go beyond its figures: baselines, its stack, its odd member out."""

from __future__ import annotations

import statistics

from iotop_sat.base import units
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.judge.reading import DirectionReading, Reading, State
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure import stack
from iotop_sat.render import times
from iotop_sat.render.device_reason import SUBJECTS, size_change

LAGGARD_MULTIPLE = 3.0
LAGGARD_REQUESTS = 20


def describe_baseline(baseline: Baseline, now_s: float | None) -> str:
    size = f" at {units.size(baseline.size_bytes)}" if baseline.size_bytes is not None else ""
    if baseline.source == "since-boot":
        origin = "provisional: the average since boot"
    else:
        origin = f"{baseline.source} {times.age(baseline.taken_s, now_s)}".rstrip()
    return f"{units.latency(baseline.await_ms)}{size}{' with flushes' * baseline.flushing}, {origin}"


def baseline_lines(reading: Reading, snapshot: Snapshot) -> list[str]:
    sides = sorted(reading.directions, key=lambda side: side is not reading.main_direction)
    lines = [
        f"baseline for {SUBJECTS[side.direction]} {describe_baseline(side.baseline, snapshot.wall_s)}"
        + (f"; {change}" if (change := size_change(side)) else "")
        for side in sides
        if side.baseline
    ]
    return lines or ["no baseline yet: it is learned at low load, or press b"]


def stack_line(reading: Reading, snapshot: Snapshot) -> str | None:
    facts = snapshot.facts
    above = stack.above(reading.name, facts)
    top = max(above, key=lambda name: (bool(facts[name].mounts), len(stack.below(name, facts))), default=reading.name)
    layers, names = list(facts.get(top, reading.facts).mounts[:1]), [top]
    while names and len(layers) < 8:
        labels = [f"{name} ({facts[name].label})" if name in facts and facts[name].label else name for name in names]
        layers.append(" + ".join(labels))
        names = list(dict.fromkeys(member for name in names if name in facts for member in facts[name].members))
    disk = facts.get((stack.disks_of(reading.name, facts) or [reading.name])[0], reading.facts)
    parts = [" > ".join(layers)] * (len(layers) > 1)
    parts += [f"scheduler {disk.scheduler}"] * bool(disk.scheduler) + [f"cache {disk.write_cache}"] * bool(
        disk.write_cache
    )
    return "; ".join(parts) or None


def _recent_await_ms(side: DirectionReading) -> float | None:
    requests = sum(part[1] for part in side.recent)
    return sum(part[2] for part in side.recent) / requests if requests >= LAGGARD_REQUESTS else None


def _laggard_among(members: list[Reading]) -> str | None:
    stalled = [member.name for member in members if member.state is State.STALLED]
    if 0 < len(stalled) < len(members):
        return f"{', '.join(stalled)} is stalled while its siblings are not"
    for direction in ("read", "write"):
        waits = {member.name: ms for member in members if (ms := _recent_await_ms(getattr(member, direction)))}
        if len(waits) > 1:
            slowest = max(waits, key=waits.__getitem__)
            usual_ms = statistics.median(ms for name, ms in waits.items() if name != slowest)
            if waits[slowest] >= LAGGARD_MULTIPLE * usual_ms:
                return (
                    f"{slowest} is {units.multiple(waits[slowest] / usual_ms)} slower than its siblings: "
                    f"{SUBJECTS[direction]} wait {units.latency(waits[slowest])} against {units.latency(usual_ms)}"
                )
    return None


def laggard_line(reading: Reading, snapshot: Snapshot) -> str | None:
    """One member much slower than the others, in any array that this device is part of or built on."""
    facts = snapshot.facts
    for name in stack.sharing_disks(reading.name, facts):
        array = facts.get(name)
        if array and len(array.members) > 1:
            members = [snapshot.readings[member] for member in array.members if member in snapshot.readings]
            if found := _laggard_among(members):
                return f"in {name}, {found}"
    return None


def describe_capacity(capacity: Capacity) -> str:
    what = f"{units.size(capacity.size_bytes)} {SUBJECTS[capacity.direction]}"
    return f"capacity {units.count(capacity.iops)} IOPS of {what}, knee at depth {capacity.depth}"


def headroom_line(reading: Reading) -> str | None:
    left = "" if reading.headroom_pct is None else f"; headroom {units.percent(reading.headroom_pct)}"
    return describe_capacity(reading.capacity) + left if reading.capacity else None
