"""A short plain-text account to paste into a ticket. It names processes, but never their arguments."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.judge.history import History
from iotop_sat.judge.reading import Onset, Reading
from iotop_sat.judge.snapshot import Entry, Scope, Snapshot
from iotop_sat.render import times, who
from iotop_sat.render.explain_page import side_sentence, system_sentence
from iotop_sat.render.headline import blame_for, verdict
from iotop_sat.render.probe import MODE_TITLES, figures
from iotop_sat.render.text import to_ascii
from iotop_sat.render.timeline import describe_entry

MAX_ENTRIES = 6
MAX_PROCESSES = 3
LOOK_BACK = 60


def _device_lines(reading: Reading, snapshot: Snapshot) -> list[str]:
    lines = [f"{reading.name}: util {units.percent(reading.util_pct)}, queue {units.queue(reading.queue)}"]
    if reading.state.is_alarm:
        lines[0] += f", {reading.state.word} since {times.utc(reading.onset, snapshot.origin)}"
    lines += [f"  {side_sentence(side, reading, snapshot)}" for side in reading.directions if side.iops]
    if found := blame_for(reading, snapshot):
        causing = [f"{who.process_name(p)} {who.moved(p)}" for p in found.causing[:MAX_PROCESSES]]
        waiting = [who.process_name(p) for p in found.waiting if p not in found.causing][:MAX_PROCESSES]
        inferred = " (device inferred)" * any(process.inferred for process in found.causing[:MAX_PROCESSES])
        lines += [f"Causing: {'; '.join(causing)}{inferred}"] * bool(causing)
        lines += [f"Waiting: {', '.join(waiting)}"] * bool(waiting)
    return lines


def summary(snapshot: Snapshot, scope: Scope, entries: Sequence[Entry]) -> str:
    origin, found = snapshot.origin, verdict(snapshot, scope.watched(snapshot))
    now = times.utc(Onset(snapshot.clock_s, snapshot.wall_s), origin)
    lines = [
        f"iosat on {origin.host or 'an unnamed host'}{' (SIMULATED)' * origin.simulated}, {now}",
        f"{found.state.name}: {found.sentence}",
        *(_device_lines(found.reading, snapshot) if found.reading else ()),
    ]
    if system := system_sentence(snapshot):
        lines.append(f"System: {system}")
    if probe := snapshot.probe:
        lines += [f"{MODE_TITLES.get(r.mode)} probe in {probe.directory}: {figures(r)}" for r in probe.results]
        lines += [f"A probe call has been blocked for {units.duration(probe.blocked_s)}"] if probe.blocked_s else []
    changes = [entry for entry in entries if entry.state is not None][-MAX_ENTRIES:]
    lines += [f"{times.utc(entry.onset, origin)}  {describe_entry(entry)}" for entry in changes]
    return "\n".join(to_ascii(units.printable(line)) for line in lines)


def incident_summary(history: History, scope: Scope) -> str | None:
    """The summary as of the last moment at which something was wrong, or None if nothing ever was."""
    latest = history.latest
    entries = [
        entry for entry in history.entries() if entry.reading and (not scope.named or scope.named(entry.reading.facts))
    ]
    if latest is None or not entries:
        return None
    at = latest
    if not any(reading.state.is_alarm and reading.is_bad_now for reading in scope.watched(latest)):
        # A state outlasts its evidence by a few intervals.
        end = latest.tick if entries[-1].state and entries[-1].state.is_alarm else entries[-1].tick
        earlier = (history.at(tick) or latest for tick in range(end, max(-1, end - LOOK_BACK), -1))
        at = next(
            (each for each in earlier if any(r.state.is_alarm and r.is_bad_now for r in scope.watched(each))), latest
        )
    return summary(at._replace(probe=latest.probe), scope, entries)
