"""The list of recorded incidents, as `iosat history` prints it."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.data.history import Incident
from iotop_sat.judge.recurrence import Recurrence
from iotop_sat.measure.instants import Span
from iotop_sat.render.earlier import WITH_ZONE, local_time, one_line, recorded_name, what_happened

MAX_DESCRIBED = 20  # each older incident gets a single line
INDENT = "  "
_NIGHT_HOURS = (*range(6), 22, 23)


def describe_recurrence(recurrence: Recurrence) -> str:
    """Return a sentence such as "every night at about 03:10, pg_dump: sdb was saturated (5 times)"."""
    latest, period_s = recurrence.incidents[0], recurrence.period_s
    clock = local_time(5 * units.MINUTE_S * round(recurrence.typical_s / (5 * units.MINUTE_S)), "%H:%M")
    unit = "night" if int(clock[:2]) in _NIGHT_HOURS else "day"
    if period_s == 7 * units.DAY_S:
        when = f"every {local_time(recurrence.typical_s, '%A')} at about {clock}"
    elif period_s != units.DAY_S:
        when = f"about every {units.duration(period_s)}" if period_s else "again and again"
    elif recurrence.periods > len(recurrence.incidents):
        when = f"on {len(recurrence.incidents)} of {recurrence.periods} {unit}s at about {clock}"
    else:
        when = f"every {unit} at about {clock}"
    who = f", {recorded_name(latest.culprits[0])}" if latest.culprits else ""
    last = f"{len(recurrence.incidents)} times, last on {local_time(latest.began_s, '%Y-%m-%d')}"
    return f"{when}{who}: {latest.title} was {latest.what} ({last})"


def detail_lines(incident: Incident) -> list[str]:
    labelled = (("Cause", incident.cause), ("Impact", incident.harm))
    return [
        f"At its worst, at {local_time(incident.worst_s, '%H:%M:%S')}: {incident.at_worst}",
        *(f"{label}: {words}" for label, words in labelled if words),
    ]


def _described(incident: Incident) -> list[str]:
    cut_short = ["Recording stopped before it ended, so its end is unknown."] if incident.is_cut_short else []
    heading = (
        f"{local_time(incident.began_s)}  {what_happened(incident)}{', and still is' if incident.is_ongoing else ''}"
    )
    return ["", heading, *(INDENT + line for line in (*detail_lines(incident), *cut_short))]


def history_lines(
    incidents: Sequence[Incident], recurring: Sequence[Recurrence], recorded: Span, targets: str | None
) -> list[str]:
    count = units.plural(len(incidents), "incident") if incidents else "No incident"
    count += f" on {targets}" if targets else ""
    span = f"from {local_time(recorded.since_s)} to {local_time(recorded.until_s, WITH_ZONE)}"
    lines = [f"{count} recorded {span}{', newest first' if len(incidents) > 1 else ''}."]
    if recurring:
        lines += ["", *(f"Recurring: {describe_recurrence(each)}" for each in recurring)]
    for incident in incidents[:MAX_DESCRIBED]:
        lines += _described(incident)
    if older := incidents[MAX_DESCRIBED:]:
        lines += ["", *(f"{local_time(each.began_s)}  {one_line(each)}" for each in older)]
    return lines
