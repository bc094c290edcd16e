"""The reference that a wait was compared with, and the rule that it gives."""

from __future__ import annotations

import math

from iotop_sat.base import units
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.waits.comparison import Comparison
from iotop_sat.measure.baseline import Fit
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.words.latency import CLASSES, SUBJECTS, describe_peers, usual_range


def _reference(comparison: Comparison, reading: Reading, snapshot: Snapshot) -> str:
    reference, baseline = comparison.reference, comparison.direction.baseline
    if reference.basis == "baseline" and baseline:
        text = f"their low-load baseline, {describe_baseline(baseline, snapshot.wall_s)}"
    elif reference.is_archived:
        text = f"similar work in this server's healthy hours, by sysstat's archive: {units.latency(reference.usual_ms)}"
    elif reference.basis == "earlier":
        text = f"an earlier steady period of this run, when they waited {units.latency(reference.usual_ms)}"
    elif reference.basis == "peers":
        text = f"{describe_peers(reference.peers)}, which wait {units.latency(reference.usual_ms)} for similar work"
    else:
        name = reading.device_class.name
        hardware = "a disk of unknown kind" if name == "unknown" else f"any {CLASSES[name]}"
        text = f"the limits for {hardware}, as nothing better decides; {usual_range(name)} for a small request"
    return f"{text}, allowing for heavier requests" if reference.fit is Fit.HEAVIER else text


def _rule(comparison: Comparison) -> str:
    reference, parts = comparison.reference, []
    if reference.well_ms:
        parts.append(f"well up to {units.latency(reference.well_ms)}")
    if reference.queued_ms == reference.slow_ms:
        parts.append(f"from {units.latency(reference.slow_ms)}, saturated if a queue explains it and slow if not")
        return "; ".join(parts)
    if not math.isinf(reference.queued_ms):
        parts.append(f"saturated from {units.latency(reference.queued_ms)} if a queue explains it")
    return "; ".join([*parts, f"slow from {units.latency(reference.slow_ms)}"])


def reference_points(reading: Reading, snapshot: Snapshot) -> list[str]:
    comparison = reading.comparison
    if comparison is None:
        return []
    subject = SUBJECTS[comparison.direction.name]
    return [
        f"reference: {subject} are compared with {_reference(comparison, reading, snapshot)}",
        f"rule: {_rule(comparison)}",
    ]
