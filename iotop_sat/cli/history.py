"""`iosat history [TARGET ...]`: list the incidents that the recorder has seen."""

from __future__ import annotations

import contextlib
import datetime
import functools
import json
import os
import shlex
import time
from argparse import Namespace
from typing import Any, NamedTuple

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import UsageError
from iotop_sat.cli import console
from iotop_sat.data.history import Incident
from iotop_sat.judge.recurrence import Recurrence, recurrences
from iotop_sat.measure.instants import Span
from iotop_sat.output.as_json import SCHEMA
from iotop_sat.output.stream import warn
from iotop_sat.render.earlier import describe_gaps, local_time
from iotop_sat.render.history import describe_recurrence, history_lines
from iotop_sat.sources.analysis import TimeRange
from iotop_sat.sources.history_targets import HistoryTargets
from iotop_sat.sources.recorded_history import describe_damage, not_recorded_error
from iotop_sat.storage.flight.catalog import best_catalog, gaps_in, has_history, within
from iotop_sat.storage.flight.location import folders_to_read

READ_TIMEOUT_S = 120  # without its index, the whole history has to be read


class _Found(NamedTuple):
    incidents: list[Incident]
    recorded: Span
    gaps: list[Span]
    is_recording: bool
    remarks: list[str]
    folder: str | None  # if the user named it
    targets: str | None


def time_range(options: Namespace) -> TimeRange:
    return TimeRange(options.since, options.until, time.time())


def span_before_now(options: Namespace) -> Span:
    span = time_range(options).before_now()
    if span.since_s > span.until_s:
        raise UsageError("--since is later than --until; swap them")
    return span


def _is_history(path: str) -> bool:
    return os.access(path, os.R_OK) and has_history(path)


def _read(options: Namespace, span: Span) -> _Found:
    # `replay` takes the folder as an argument, so people give it here too. As a TARGET it would hide incidents.
    folder = options.dir or next(filter(_is_history, options.targets), None)
    wanted = [each for each in options.targets if options.dir or each != folder]
    catalog = best_catalog([folder] if folder else folders_to_read())
    targets = HistoryTargets(wanted, catalog) if wanted else None
    chosen = within(span, catalog.files)
    if not chosen:
        raise not_recorded_error(catalog, span)
    incidents = catalog.incidents(span)
    first_s, last_s = min(each.name.began_s for each in chosen), max(each.ended_s or 0 for each in chosen)
    damaged = [each.name.text for each in catalog.damaged if not each.ended_s or within(span, [each])]
    return _Found(
        targets.incidents_among(incidents) if targets else incidents,
        Span(max(span.since_s, first_s), min(span.until_s, last_s)),
        gaps_in(span, chosen),
        catalog.is_recording,
        [f"{catalog.folder}: {describe_damage(damaged)}"] if damaged else [],
        folder,
        targets.title if targets else None,
    )


def _iso(wall_s: float) -> str:
    return datetime.datetime.fromtimestamp(wall_s).astimezone().isoformat(timespec="milliseconds")


def _incident_object(incident: Incident) -> dict[str, Any]:
    problem: dict[str, Any] = {"kind": incident.kind}
    with contextlib.suppress(ValueError, TypeError):
        problem.update(json.loads(incident.problem_json))
    return problem | {
        "since": _iso(incident.began_s),
        "until": None if incident.is_ongoing else _iso(incident.last_s),
        "worst_at": _iso(incident.worst_s),
        "duration_s": incident.seconds,
        "impact": incident.impact,
        "count": incident.occurrences,
        "start_known": not incident.began_unseen,
        "end_known": incident.is_over,
    }


def _recurrence_object(recurrence: Recurrence) -> dict[str, Any]:
    latest = recurrence.incidents[0]
    return {
        "text": describe_recurrence(recurrence),
        "kind": latest.kind,
        "device": next(iter(latest.devices), None),
        "culprit": next((each.name for each in latest.culprits), None),
        "period_s": recurrence.period_s,
        "count": len(recurrence.incidents),
    }


def _as_json(found: _Found) -> str:
    def span_object(span: Span) -> dict[str, str]:
        return {"since": _iso(span.since_s), "until": _iso(span.until_s)}

    return json.dumps(
        {
            "schema": SCHEMA,
            "incidents": list(map(_incident_object, found.incidents)),
            "recurring": list(map(_recurrence_object, recurrences(found.incidents))),
            "recorded": span_object(found.recorded),
            "gaps": list(map(span_object, found.gaps)),
            "recording": found.is_recording,
        }
    )


def _closing_lines(found: _Found) -> list[str]:
    notes = [*found.remarks, describe_gaps(found.gaps), None if found.is_recording else "the recorder is not running"]
    lines = [f"Note: {note}" for note in notes if note]
    if found.incidents:
        folder = ["--dir", found.folder] if found.folder else []
        command = ["iosat", "--at", local_time(found.incidents[0].worst_s, "%Y-%m-%dT%H:%M:%S"), *folder]
        lines.append(f"To see the latest on the screen: {shlex.join(command)}")
    return ["", *lines] if lines else []


def run(options: Namespace) -> int:
    read = functools.partial(_read, options, span_before_now(options))
    found = timed_calls.call(read, READ_TIMEOUT_S, "reading the history", kill_when_done=True)
    if options.json:
        print(_as_json(found))
        for remark in found.remarks:
            warn(remark)
    else:
        lines = history_lines(found.incidents, recurrences(found.incidents), found.recorded, found.targets)
        console.print_wrapped([*lines, *_closing_lines(found)])
    return 0
