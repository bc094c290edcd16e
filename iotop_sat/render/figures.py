"""Figures as phrases, for the outputs that have no table."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.render.columns import tail_text
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.words.latency import SUBJECTS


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
