"""A short plain-text summary to paste into a ticket. It names processes, but leaves out their arguments."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.bench.probe.findings import MODE_TITLES
from iotop_sat.bench.probe.text import summary_line
from iotop_sat.history.store import History
from iotop_sat.judge.assessment import assess
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.render import earlier, times, who
from iotop_sat.render.actions import current_undos, plain_action_lines, specific_actions, undo_actions
from iotop_sat.render.device_notes import direction_sentence, system_sentence
from iotop_sat.render.elsewhere import LABEL, describe_lead
from iotop_sat.render.headline import headline
from iotop_sat.render.impact import notable_fsync_lines
from iotop_sat.render.problems import problem_line
from iotop_sat.render.text import to_ascii
from iotop_sat.render.timeline import describe_entry
from iotop_sat.render.unseen import unseen_sentence

# These keep the summary to one screen.
MAX_ENTRIES = 6
MAX_ACTIONS = 1
MAX_OTHER_PROBLEMS = 5


def _device_lines(reading: Reading, snapshot: Snapshot) -> list[str]:
    first = (
        f"{reading.name}: util {units.percent(reading.util_pct)}, queue depth {units.queue_depth(reading.queue_depth)}"
    )
    if reading.state.is_alarm:
        first += f", {reading.state.word} since {times.utc(reading.onset, snapshot.origin)}"
    working = (direction for direction in reading.directions if direction.iops)
    return [first, *(f"  {direction_sentence(direction, reading, snapshot)}" for direction in working)]


def summary(snapshot: Snapshot, scope: Scope, entries: Sequence[Entry]) -> str:
    origin, assessment = snapshot.origin, assess(snapshot, scope)
    simulated = " (SIMULATED)" if origin.simulated else ""
    lines = [
        f"iosat on {origin.host or 'an unnamed host'}{simulated}, {times.utc(snapshot.now, origin)}",
        f"{assessment.state.name}: {headline(assessment, snapshot)}",
    ]
    if assessment.reading:
        lines += _device_lines(assessment.reading, snapshot)
    if assessment.blame:
        lines += who.plain_blame_lines(assessment.blame)
    for problem in assessment.problems[:1]:
        lines += plain_action_lines(specific_actions(problem.remedies[:MAX_ACTIONS], origin))
    lines += plain_action_lines(current_undos(assessment, origin), "Undo")
    lines += [f"{LABEL}: {describe_lead(lead, origin)}" for lead in assessment.leads]
    lines += [f"{earlier.LABEL}: {each.text}" for each in earlier.earlier_notes(snapshot, scope)]
    lines += notable_fsync_lines(scope.slowest_fsyncs(snapshot), origin)
    lines += [f"Also: {problem_line(problem)}" for problem in assessment.problems[1 : 1 + MAX_OTHER_PROBLEMS]]
    if system := system_sentence(snapshot):
        lines.append(f"System: {system}")
    lines += filter(None, [unseen_sentence(origin)])
    if probe := snapshot.probe:
        lines += [
            f"{MODE_TITLES.get(each.mode)} probe in {probe.directory}: {summary_line(each)}" for each in probe.results
        ]
        if probe.blocked_s:
            lines.append(f"A probe call has been blocked for {units.duration(probe.blocked_s)}")
    changes = [entry for entry in scope.entries_of(entries, snapshot) if entry.problem][-MAX_ENTRIES:]
    lines += [f"{times.utc(entry.onset, origin)}  {describe_entry(entry)}" for entry in changes]
    return "\n".join(to_ascii(units.printable(line)) for line in lines)


def incident_summary(history: History, scope: Scope) -> str | None:
    """Return the summary of the last moment that had a problem, or None if there never was one."""
    troubled, latest = history.last_problem_snapshot(scope), history.latest
    if troubled is None or latest is None:
        return None
    if not scope.covered(latest.problems, latest):  # the commands are no longer needed, and their pids may be stale
        troubled = troubled._replace(problems=tuple(each._replace(remedies=()) for each in troubled.problems))
    text = summary(troubled._replace(probe=latest.probe), scope, history.entries())
    now = assess(latest, scope)
    lines = [f"Now: {headline(now, latest)}"] if now.recovery or now.held else []
    lines += plain_action_lines(undo_actions(now, latest.origin), "Undo")
    return "\n".join([text, *(to_ascii(units.printable(line)) for line in lines)])
