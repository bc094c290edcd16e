"""The rest of the Processes tab: the selected process, and a device's I/O by unit and by file."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.judge.blame.groups import Group
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import shell, times, who
from iotop_sat.render.actions import Action, best_action, command_lines
from iotop_sat.render.owners import in_owner
from iotop_sat.render.process_table import Process, owner
from iotop_sat.render.text import FAINT, NOTICE, PLAIN, Line, clipped, left, tail_of, wrapped
from iotop_sat.render.wait_sites import waits_for

MAX_NAME_WIDTH = 56
_GROUP_FIGURES = " {:>9} {:>5} {:>5} {:>6} {:>6}"
_GROUP_TITLES = _GROUP_FIGURES.format("DISK TIME", "IOPS", "B/s", "p95", "fsync")
_PRESSURE_TITLE = " pressure"


def _facts(process: Process) -> str:
    program = process.program
    latencies = (("p95", program.latency_p95_ms), ("fsync p95", program.sync_p95_ms))
    facts = (
        who.describe_load(program),
        *(f"{title} {units.latency(ms)}" for title, ms in latencies if ms is not None),
        program.space.file if program.space else who.file_of(program),
        f"waits for: {site}" if (site := waits_for(program.waits_in)) else None,
        f"{units.plural(program.blocked_threads, 'thread')} blocked" if program.blocked_threads else None,
        f"in {owner(program)}" if owner(program) else None,
        f"user {program.user}" if program.user else None,
    )
    return ", ".join(filter(None, facts))


def _action(process: Process, problems: Sequence[Problem], snapshot: Snapshot) -> Action | None:
    """Only a culprit gets a command that changes anything. For any other process, suggest a closer look."""
    program = process.program
    for problem in problems:
        if problem.blame and any(each.key == program.key for each in problem.blame.causing[:1]):
            return best_action(problem, snapshot.origin) or _closer_look(process, snapshot)
    return _closer_look(process, snapshot)


def _closer_look(process: Process, snapshot: Snapshot) -> Action | None:
    program = process.program
    verdict = "It is a victim, so do not stop it. " if process.mark is who.WAITING else ""
    if program.pid is None or program.kernel_thread:
        return Action(verdict.strip()) if verdict else None
    command = shell.as_root([shell.command("ls", "-l", f"/proc/{program.pid}/fd")], snapshot.origin.needs_sudo)
    return Action(f"{verdict}To list its open files:", command)


def process_lines(process: Process, problems: Sequence[Problem], snapshot: Snapshot, width: int) -> list[Line]:
    lines = wrapped(_facts(process), width)
    if process.program.command:
        lines.append([(f" {clipped(process.program.command, width - 1)}", FAINT)])
    if action := _action(process, problems, snapshot):
        lines += [*wrapped(action.text, width, NOTICE), *command_lines(action, width)]
    return lines


def group_lines(title: str, groups: Sequence[Group], width: int) -> list[Line]:
    has_pressure = any(group.pressure_pct is not None for group in groups)
    titles = _GROUP_TITLES + _PRESSURE_TITLE * has_pressure
    name_width = max(len(title), min(MAX_NAME_WIDTH, width - len(titles) - 2))
    lines: list[Line] = [[(f" {title:<{name_width}}{titles}", FAINT)]]
    for group in groups:
        figures = _GROUP_FIGURES.format(
            units.percent(None if group.share is None else 100 * group.share),
            units.count(group.iops),
            units.size(group.bytes_per_s),
            *map(units.latency, (group.latency_p95_ms, group.sync_p95_ms)),
        )
        pressure = units.percent(group.pressure_pct).rjust(len(_PRESSURE_TITLE)) * has_pressure
        lines.append([(f" {left(tail_of(group.name, name_width), name_width)}{figures}{pressure}", PLAIN)])
    return lines


def slowest_fsync_lines(reading: Reading, snapshot: Snapshot) -> list[Line]:
    layers, lines = snapshot.process_data.device_load(reading).devices, list[Line]()
    for program in (each for each in snapshot.slowest_fsyncs if each.device in layers):
        name = left(program.name + in_owner(program.container, None), 22)
        calls = ", ".join(
            f"{units.latency(call.latency_ms)} at {times.time_of_day(call.at, snapshot.origin)}"
            for call in program.slowest[:2]
        )
        lines.append([(f" {name} {units.count(program.calls):>5} {program.long_calls:>9}  {calls}", PLAIN)])
    return [[(f" {'PROCESS':<22} calls   over 1s  slowest", FAINT)], *lines] if lines else []
