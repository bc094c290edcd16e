"""Compares a sweep's baseline and capacity with the saved ones that they would replace."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.data.events import BaselinesSet
from iotop_sat.measure.baseline import are_similar_sizes, with_baseline
from iotop_sat.measure.knee import WORSE_MULTIPLE
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.words.latency import SUBJECTS
from iotop_sat.storage.baselines import SavedDevice


class Replacement(NamedTuple):
    changes: list[str]  # a line for each figure, with the saved one beside it
    is_worse: bool  # the sweep was disturbed, or the disk has become slower; the user must decide which


def replacement_of(saved: SavedDevice | None, found: BaselinesSet, now_s: float) -> Replacement:
    changes, is_worse = [], False
    for new in found.baselines:
        before = saved.baselines if saved else ()
        *unaffected, _ = with_baseline(before, new)
        replaced = [old for old in before if old not in unaffected]
        was = " and ".join(describe_baseline(old, now_s) for old in replaced) or "none"
        changes.append(f"Baseline for {SUBJECTS[new.direction]}: {units.latency(new.await_ms)} (saved: {was})")
        is_worse |= any(new.await_ms > WORSE_MULTIPLE * old.await_ms for old in replaced)
    if capacity := found.capacity:
        old = saved.capacity if saved else None
        was = f"{units.count(old.iops)} of {units.size(old.size_bytes)} {SUBJECTS[old.direction]}" if old else "none"
        changes.append(f"Capacity: {units.count(capacity.iops)} IOPS (saved: {was})")
        if old and old.direction == capacity.direction and are_similar_sizes(old.size_bytes, capacity.size_bytes):
            is_worse |= old.iops > WORSE_MULTIPLE * capacity.iops
    return Replacement(changes, is_worse)


def worse_than_saved(device: str) -> str:
    return f"Not kept: it is worse than what is saved. If the disk has changed, run `iosat baseline clear {device}`."
