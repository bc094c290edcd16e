"""Text about the time before launch: the recorder's incidents, or else what the kernel still remembers."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import Literal, NamedTuple

from iotop_sat.base import units
from iotop_sat.data.health import KERNEL_LOG
from iotop_sat.data.history import Culprit, HistoryRead, Incident
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.instants import Span
from iotop_sat.render import times
from iotop_sat.render.owners import in_owner
from iotop_sat.render.who import name_with_role

LABEL = "Earlier"
WITH_ZONE = "%Y-%m-%d %H:%M:%S %Z"
RECENT_S = units.HOUR_S  # an incident or a kernel log line is mentioned beside the verdict for this long
PRESSURE_SHOWN_S = 60  # after launch; by then iosat has seen more than the kernel's shorter average
MIN_PRESSURE_PCT = 1  # a hang of 6 s leaves this much in the 300 s average for three minutes
PRESSURE_MULTIPLE = 2  # pressure that is no higher than now is not news


class EarlierNote(NamedTuple):
    kind: Literal["incident", "kernel-log", "pressure"]
    text: str


def local_time(wall_s: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """Format a time in this machine's time zone, which is also how --at, --since and --until read one."""
    try:
        return f"{datetime.datetime.fromtimestamp(wall_s).astimezone():{form}}"
    except (OverflowError, OSError, ValueError):
        return units.UNKNOWN


def describe_gaps(gaps: Sequence[Span]) -> str | None:
    if not gaps:
        return None
    longest = max(gaps, key=lambda gap: gap.until_s - gap.since_s)
    others = f", or in {units.plural(len(gaps) - 1, 'shorter gap')}" if len(gaps) > 1 else ""
    return (
        f"nothing was recorded from {local_time(longest.since_s)} to {local_time(longest.until_s, WITH_ZONE)}{others}"
    )


def recorded_name(culprit: Culprit) -> str:
    name = name_with_role(culprit)
    return name + (in_owner(culprit.container, culprit.unit) if name not in (culprit.container, culprit.unit) else "")


def what_happened(incident: Incident) -> str:
    """Return a sentence such as "sdb (/data) was saturated for 14m", without a full stop."""
    length = units.duration(max(1, incident.seconds))
    length += " or more" if incident.began_unseen or incident.is_cut_short else ""
    repeats = f", {incident.occurrences} times" if incident.occurrences > 1 else ""
    is_renamed = incident.devices_now and incident.devices_now[:1] != incident.devices[:1]
    title = f"{incident.title}, now {incident.devices_now[0]}," if is_renamed else incident.title
    return f"{title} {'has been' if incident.is_ongoing else 'was'} {incident.what} for {length}{repeats}"


def one_line(incident: Incident) -> str:
    culprit = f", caused by {recorded_name(incident.culprits[0])}" if incident.culprits else ""
    victim = f"; it delayed {incident.victims[0]}" if incident.victims else ""
    return what_happened(incident) + culprit + victim


def _describe_pressure(pressure_pct: tuple[float, float]) -> str:
    minute, five = (f"{each:.1f}%" for each in pressure_pct)
    return f"I/O pressure averaged {minute} over the minute before iosat started, and {five} over 5 minutes"


def describe_missing_history(read: HistoryRead, now_s: float | None) -> str:
    if read.is_denied:
        why = "the recorder's history needs sudo"
    elif read.recorded_until_s is not None:
        why = f"the recorder stopped {times.age(read.recorded_until_s, now_s) or 'earlier'}; `iosat record` starts it"
    else:
        why = "no history is kept; `iosat record` would keep it"
    return f"{_describe_pressure(read.pressure_pct)}. {why[0].upper()}{why[1:]}" if read.pressure_pct else why


def past_incidents(snapshot: Snapshot, scope: Scope) -> list[Incident]:
    """Return the recorded incidents in scope, newest first.

    The history is read only at launch, so the end of an incident that was under way then is unknown.
    """
    incidents = scope.earlier_incidents(snapshot)
    return [each._replace(is_cut_short=True) if each.is_ongoing else each for each in incidents]


def _from_the_kernel(read: HistoryRead, snapshot: Snapshot, scope: Scope) -> list[EarlierNote]:
    lines = [each for each in KERNEL_LOG.get(snapshot.records) or () if snapshot.clock_s < each.age_s <= RECENT_S]
    lines = [*scope.on_devices(lines, lambda each: each.device, snapshot), *(each for each in lines if not each.device)]
    found = [
        EarlierNote("kernel-log", f'{units.duration(each.age_s)} ago the kernel logged "{each.text.rstrip(".")}"')
        for each in sorted(set(lines), key=lambda each: each.age_s)[:1]
    ]
    least_pct = max(MIN_PRESSURE_PCT, PRESSURE_MULTIPLE * (snapshot.system.pressure_pct or 0))
    if read.pressure_pct and max(read.pressure_pct) >= least_pct and snapshot.clock_s < PRESSURE_SHOWN_S:
        found.append(EarlierNote("pressure", _describe_pressure(read.pressure_pct)))
    return found


def earlier_notes(snapshot: Snapshot, scope: Scope) -> list[EarlierNote]:
    """Return what happened in the last hour, unless a disk is slow or stalled now, which matters more."""
    read, now_s = snapshot.earlier, snapshot.wall_s
    problems = scope.covered((*snapshot.problems, *snapshot.pending), snapshot) if read else ()
    if read is None or now_s is None or any(each.kind.propagates_up for each in problems):
        return []
    recent = [each for each in past_incidents(snapshot, scope) if 0 <= now_s - each.last_s <= RECENT_S]
    found = []
    if worst := max(recent, key=lambda each: (each.is_critical, each.impact or 0, each.last_s), default=None):
        others = f" (the worst of {len(recent)} incidents in the last hour)" if len(recent) > 1 else ""
        found.append(
            EarlierNote("incident", f"{units.duration(max(1, now_s - worst.began_s))} ago, {one_line(worst)}{others}")
        )
    return found if read.is_recording or problems else found + _from_the_kernel(read, snapshot, scope)
