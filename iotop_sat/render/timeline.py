"""The timeline of state changes."""

from __future__ import annotations

from iotop_sat.data.facts import Origin
from iotop_sat.judge.reading import Finding, State
from iotop_sat.judge.snapshot import Entry
from iotop_sat.render import times
from iotop_sat.render.device_reason import reason
from iotop_sat.render.text import FAINT, PLAIN, STATE_ROLES, Line


def describe_entry(entry: Entry) -> str:
    if entry.state is None or entry.reading is None:
        return entry.text
    if entry.reading.finding is Finding.STALL_ENDED and not entry.state.is_alarm:
        return f"{entry.device} completes requests again"
    if entry.state is State.UNKNOWN:
        return f"{entry.device} can no longer be judged: {reason(entry.reading)}"
    if not entry.state.is_alarm:
        return f"{entry.device} recovered, and is {entry.state.word}"
    launch = " (already so at launch)" if entry.onset.at_launch else ""
    return f"{entry.device} {entry.state.word}{launch}: {reason(entry.reading)}"


def entry_line(entry: Entry, origin: Origin) -> Line:
    role = STATE_ROLES[entry.state] if entry.state and entry.state.is_alarm else PLAIN
    head, colon, tail = describe_entry(entry).partition(": ")
    return [(f" {times.time_of_day(entry.onset, origin)} ", FAINT), (head, role), (colon + tail, PLAIN)]
