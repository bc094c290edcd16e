"""Formats a snapshot as one line of JSON, for --json. Unknown values are null."""

from __future__ import annotations

import json
from operator import attrgetter
from typing import Any

from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.data.metadata import Origin
from iotop_sat.data.published import published_name
from iotop_sat.data.traced_io import Stages
from iotop_sat.judge.assessment import assess
from iotop_sat.judge.blame.harm import who_is_hurt
from iotop_sat.judge.blame.program import Blame, Harm, Program
from iotop_sat.judge.elsewhere import Lead
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.recovery import Recovery
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.slowest_fsyncs import ProgramFsyncs
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.traces import TracedLatencies
from iotop_sat.output.evidence import as_plain_data
from iotop_sat.render import times
from iotop_sat.render.actions import actions_for, undo_actions
from iotop_sat.render.columns import COLUMNS, MIXED_COLUMNS, TableRow
from iotop_sat.render.earlier import earlier_notes
from iotop_sat.render.elsewhere import describe_lead
from iotop_sat.render.headline import headline
from iotop_sat.render.impact import OPERATIONS, describe_held, describe_recovery
from iotop_sat.render.problems import describe_problem
from iotop_sat.render.timeline import describe_entry
from iotop_sat.render.wait_sites import waits_for
from iotop_sat.render.who import name_with_role

SCHEMA = 1  # the version of the JSON format, which is documented in docs/reference.md
_KEYS = [column.key for column in COLUMNS if column.key]
_values_of = attrgetter(*(column.path for column in COLUMNS if column.key))
_PROCESS_KEYS = (
    "pid",
    "name",
    "user",
    "unit",
    "container",
    "thread",
    "read_bytes_per_s",
    "write_bytes_per_s",
    "blocked_threads",
    "devices",
    "inferred",
)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def histogram_buckets(histogram: Histogram) -> list[tuple[float, float, int]]:
    """Return a histogram's buckets as (from_ms, to_ms, requests)."""
    return [(lower_edge_ms(bucket), lower_edge_ms(bucket + 1), requests) for bucket, requests in histogram.buckets]


def _traced(measured: TracedLatencies) -> dict[str, Any]:
    """Return a device's traced latencies. Statistics cover the last 10 s, and the histogram only this interval."""
    found: dict[str, Any] = {"disks": measured.disks}
    for operation, latest, recent in zip(measured.latest._fields, measured.latest, measured.recent):
        found[operation] = {
            "count": recent.requests,
            "mean_ms": recent.mean_ms,
            **{f"p{percent:g}_ms".replace(".", ""): recent.percentile_ms(percent) for percent in (50, 95, 99, 99.9)},
            "histogram": histogram_buckets(latest),
        }
    return found


def _stages(stages: Stages) -> dict[str, float] | None:
    """Return the mean time that a request spent in each stage, or None if there were no requests."""
    if not stages.requests:
        return None
    names = ("before_ms", "scheduler_ms", "device_ms")
    return {name: total_ns / stages.requests / 1e6 for name, total_ns in zip(names, stages[1:])}


def _device(reading: Reading, snapshot: Snapshot) -> dict[str, Any]:
    row = TableRow(reading)
    figures = dict(zip(_KEYS, _values_of(row)))
    if reading.mixed:
        figures.update((column.key, attrgetter(column.path)(row)) for column in MIXED_COLUMNS if column.key)
    if reading.measured:
        figures["traced"] = {**_traced(reading.measured), "stages": _stages(snapshot.stages_of(reading))}
    return figures


def _program(program: Program, **extra_fields: object) -> dict[str, object]:
    return {
        "name": name_with_role(program),
        "pid": program.pid,
        "unit": program.unit,
        "container": program.container,
        "thread": program.thread,
        **extra_fields,
        "parent": program.parent,
        "wait_p95_ms": program.latency_p95_ms,
        "sync_p95_ms": program.sync_p95_ms,
    }


def _user(program: Program) -> dict[str, object]:
    found = _program(program, file=program.file, share=program.share)
    if user := program.space:
        found |= {"file_bytes": user.size_bytes, "grown_bytes": user.grown_bytes or None, "deleted": user.is_deleted}
    return found


def _harm(harm: Harm) -> dict[str, object]:
    return {**as_plain_data(harm), "operation": OPERATIONS.get(harm.operation or "")}


def _recovery(recovery: Recovery, origin: Origin) -> dict[str, object]:
    return {
        "text": describe_recovery(recovery),
        "device": recovery.problem.device,
        "since": times.iso(recovery.at.wall_s, origin),
        "victim": _harm(recovery.victim),
        "now_ms": recovery.now_ms,
    }


def _lead(lead: Lead, origin: Origin) -> dict[str, object]:
    subject = {key: getattr(lead.evidence, key, None) for key in ("name", "pid", "container")}
    return {"kind": lead.kind, "text": describe_lead(lead, origin), **subject}


def _fsyncs(program: ProgramFsyncs, origin: Origin) -> dict[str, object]:
    slowest = [{"ms": call.latency_ms, "time": times.iso(call.at.wall_s, origin)} for call in program.slowest]
    return {**program._asdict(), "slowest": slowest}


def problem_object(problem: Problem, origin: Origin) -> dict[str, Any]:
    blame = problem.blame or Blame([], [])
    return {
        "kind": problem.kind.name,
        "severity": problem.kind.severity.word,
        "device": problem.device,
        "mount": problem.mount,
        "since": times.iso(problem.began.wall_s, origin),
        "since_source": "recorder" if problem.recorded else "sysstat" if problem.archived_since else "iosat",
        "text": describe_problem(problem),
        "basis": problem.basis,
        "cause": problem.cause,
        "cause_evidence": as_plain_data(problem.cause_evidence),
        "kernel_line": problem.kernel_line.text if problem.kernel_line else None,
        "causing": list(map(_user, blame.causing)),
        "using": list(map(_user, blame.users)),
        "waiting": [
            _program(each, waits_for=waits_for(each.waits_in), device_known=not each.is_device_unknown)
            for each in blame.waiting
        ],
        "hurt": list(map(_harm, who_is_hurt(problem.blame))),
        "actions": [action._asdict() for action in actions_for(problem, origin)],
        "blame_source": None if problem.blame is None else "measured" if blame.is_traced else "estimated",
        "commit_ms": blame.commit_ms,
        "felt_on": problem.felt_on,
        "together": problem.together,
        "impact": problem.impact,
        "count": problem.occurrences,
        "easing": problem.is_resolving,
        "evidence": as_plain_data(problem.evidence),
    }


def json_line(snapshot: Snapshot, scope: Scope) -> str:
    assessment, processes = assess(snapshot, scope), None
    if snapshot.who:
        processes = [
            {published_name(key): getattr(each, key) for key in _PROCESS_KEYS} for each in snapshot.who.processes
        ]
    line = {
        "schema": SCHEMA,
        "time": times.iso(snapshot.wall_s, snapshot.origin),
        "interval_s": snapshot.interval_s,
        "host": snapshot.origin.host,
        "simulated": snapshot.origin.simulated,
        "since_boot": snapshot.origin.is_since_boot,
        "state": assessment.state.word,
        "verdict": headline(assessment, snapshot),
        "problems": [problem_object(problem, snapshot.origin) for problem in assessment.problems],
        "held": [{"text": describe_held(use), **as_plain_data(use)} for use in assessment.held],
        "recovered": assessment.recovery and _recovery(assessment.recovery, snapshot.origin),
        "undo": [{"text": each.text, "command": each.command} for each in undo_actions(assessment, snapshot.origin)],
        "elsewhere": [_lead(lead, snapshot.origin) for lead in assessment.leads],
        "earlier": [each._asdict() for each in earlier_notes(snapshot, scope)],
        "slowest_fsyncs": [_fsyncs(each, snapshot.origin) for each in scope.slowest_fsyncs(snapshot)],
        "unseen": snapshot.origin.unseen,
        "io_load": snapshot.io_load,
        **snapshot.system._asdict(),
        "events": [describe_entry(entry) for entry in scope.entries_of(snapshot.entries, snapshot)],
        "processes": processes,
        "untraced_requests": traced_intervals[-1].traced.unnamed + traced_intervals[-1].traced.lost
        if (traced_intervals := snapshot.traced_intervals)
        else None,
        "devices": [_device(reading, snapshot) for reading in scope.shown(snapshot)],
    }
    return _encode(line) + "\n"
