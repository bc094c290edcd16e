"""The reference that a wait was compared with, and the rule that it gives."""

from __future__ import annotations

import math

from iotop_sat.base import units
from iotop_sat.judge.ladder import Comparison
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.baseline import Fit
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.words.latency import CLASSES, SUBJECTS, describe_peers, usual_range


def _reference(comparison: Comparison, reading: Reading, snapshot: Snapshot) -> str:
    reference, baseline = comparison.reference, comparison.reference.baseline
    if reference.basis == "baseline" and baseline:
        text = f"their low-load baseline, {describe_baseline(baseline, snapshot.wall_s)}"
    elif reference.is_archived:
        text = f"similar work in this server's healthy hours, by sysstat's archive: {units.latency(reference.usual_ms)}"
    elif reference.source == "since-boot":
        text = f"their average since boot, {units.latency(reference.usual_ms)}"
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
    reference = comparison.reference
    parts = [f"healthy up to {units.latency(reference.expected_ms)}"] if reference.basis == "limits" else []
    if reference.saturated_ms < reference.slow_ms:
        parts.append(f"a problem from {units.latency(reference.saturated_ms)} if there is a queue")
    if not math.isinf(reference.slow_ms):
        parts.append(f"a problem from {units.latency(reference.slow_ms)} in any case")
    return "; ".join(parts)


def reference_points(reading: Reading, snapshot: Snapshot) -> list[str]:
    comparison = reading.comparison
    if comparison is None:
        return []
    subject = SUBJECTS[comparison.work.operation]
    return [
        f"reference: {subject} are compared with {_reference(comparison, reading, snapshot)}",
        f"rule: {_rule(comparison)}",
    ]
