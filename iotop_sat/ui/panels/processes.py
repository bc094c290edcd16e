"""The processes, units and files that use the selected device."""

from __future__ import annotations

import functools

from iotop_sat.base import units
from iotop_sat.judge.blame import groups
from iotop_sat.judge.blame.program import Program
from iotop_sat.judge.reading import Reading
from iotop_sat.policy import WINDOW_S
from iotop_sat.render import process_details, process_table, shell, table, who
from iotop_sat.render.owners import cgroup_title
from iotop_sat.render.process_table import Process, ProcessLayout
from iotop_sat.render.text import FAINT, NOTICE, PLAIN, STRONG, Line, width_of, wrapped
from iotop_sat.render.unseen import lacks_root
from iotop_sat.ui.frame import BORDER, ColumnTarget, Drawing, Panel, ProcessTarget, Target, first_visible
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.view import SHRINK_TICKS, LastUsers

OVERHEAD = BORDER + 1  # rows that hold no process: the border and the column titles
_AS_ROOT = " To see every user's processes, and their files: "


def _source_notes(programs: list[Program]) -> list[str]:
    with_shares = [each for each in programs if each.share is not None]
    if not with_shares:
        return []
    return ["measured by tracing" if with_shares[0].is_traced else "~ is an estimate from /proc"]


class Processes:
    """Finds the processes for one frame, and makes their panels."""

    def __init__(self, context: DrawContext, device: Reading) -> None:
        snapshot, assessment = context.snapshot, context.assessment
        if device.problems:  # use the device that has the problem, so that users of a disk's other partitions appear
            device = snapshot.readings.get(device.problems[0].device or "", device)
        self._context, self._device, self._data = context, device, snapshot.process_data
        self.problems, self._title = device.problems, f"Processes on {device.name}"
        # A problem such as a frozen filesystem or memory pressure may have no disk, and then has no other place.
        if assessment.blame and assessment.problems and not (assessment.reading or device.problems):
            self.problems, self._title = assessment.problems[:1], f"Processes in the problem, and on {device.name}"
        self._blames = [problem.blame for problem in self.problems if problem.blame]
        programs, before_stall = self._data.programs(device), self._users_before_a_stall()
        self._source_notes = _source_notes(programs)
        if not programs:  # the trace sees a request only when it completes, and asynchronous I/O blocks no thread
            programs, self._source_notes = before_stall, ["its users when it stalled"] if before_stall else []
        elif any(each.share for each in programs):
            context.view.last_users = LastUsers(device.name, snapshot.clock_s, programs)
        self.listed = process_table.sorted_by(
            context.view.process_sort, process_table.processes(programs, self._blames)
        )
        self._remarks = self._remarks_within(context.width - BORDER)
        self.rows = self._steady("processes", max(1, len(self.listed)) + len(self._remarks))
        self.least_rows = min(self.rows, max(2, 1 + len(self._remarks)))  # a culprit and a victim, or the whole remark

    @property
    def selected(self) -> Process | None:
        wanted = self._context.view.process
        return next((each for each in self.listed if each.program.key == wanted), next(iter(self.listed), None))

    def table(self, height: int, is_selectable: bool) -> Panel:
        unlisted = len(self.listed) - max(1, height - OVERHEAD - len(self._remarks))
        notes = [*self._source_notes, *([f"{unlisted} more"] if unlisted > 0 else [])]
        return Panel("processes", functools.partial(self._draw, is_selectable), self._title, " · ".join(notes))

    def groups(self) -> tuple[int, list[Panel]]:
        """Return the height that the tables by file and by unit could fill, and those that have any rows."""
        found = (
            ("files", "FILE", "Files", groups.by_file(self._data, self._device)),
            ("units", "CONTAINER/UNIT", "Containers and services", groups.by_unit(self._data, self._device)),
        )
        panels = [
            Panel(name, functools.partial(_draw_groups, heading, each), f"{title} on {self._device.name}")
            for name, heading, title, each in found
            if self._steady(name, len(each))
        ]
        rows = self._steady("groups", max(len(each) for *_, each in found))
        return OVERHEAD + rows if panels else 0, panels

    def _steady(self, name: str, rows: int) -> int:
        return self._context.view.steady(name, rows, (self._device.name, self._context.snapshot.tick // SHRINK_TICKS))

    def _users_before_a_stall(self) -> list[Program]:
        last, device = self._context.view.last_users, self._device
        if not (last and last.device == device.name and device.has_stuck_requests):
            return []
        is_current = abs(last.clock_s - device.onset.clock_s) <= WINDOW_S
        identities = (
            Program(each.name, each.pid, each.role, each.parent, each.user, each.unit, each.container, file=each.file)
            for each in last.programs
        )
        return list(identities) if is_current else []

    def _remarks_within(self, width: int) -> list[Line]:
        """Return the lines that go below the table: what it leaves out, and how to see that."""
        snapshot, sudo_command, lines = self._context.snapshot, self._context.host.sudo_command, list[Line]()
        is_sudo_shown = sudo_command is not None and lacks_root(snapshot.origin)
        for blame in self._blames[:1]:
            if blame.cgroup:
                title = cgroup_title(blame.cgroup.path, blame.cgroup.container)
                lines.append([who.CAUSING, (f" {title}, {units.throughput(blame.cgroup.moved_bytes_per_s)}", PLAIN)])
            if (why := who.why_no_culprit(blame)) and not (blame.hidden and is_sudo_shown):
                lines += wrapped(f"{why[0].upper()}{why[1:]}.", width, FAINT)
        if missed := sum(span.traced.unnamed + span.traced.lost for span in snapshot.traced_intervals):
            lines += wrapped(f"{units.plural(missed, 'request')} did not fit in the trace.", width, NOTICE)
        if sudo_command and is_sudo_shown:
            if width_of(_AS_ROOT + sudo_command) <= width:
                return [*lines, [(_AS_ROOT, NOTICE), (sudo_command, STRONG)]]
            lines += [
                [(_AS_ROOT, NOTICE)],
                *([(row, STRONG)] for row in shell.continued_rows(f" {sudo_command}", width)),
            ]
        return lines

    def _why_empty(self) -> str:
        source, snapshot = self._context.source, self._context.snapshot
        if snapshot.who or snapshot.traced_intervals:
            return f"No process that iosat can see has used {self._device.name} in the last few seconds."
        if source.opens_at_s:
            return "The recorder keeps processes only around an incident."
        if source.loads is None:
            return "The input has no processes for this moment."
        return "Looking for processes…" if self._context.view.cursor is None else "They were not kept for this moment."

    def _draw(self, is_selectable: bool, width: int, height: int) -> Drawing:
        view, layout, selected = self._context.view, ProcessLayout(self.listed, width), self.selected
        remarks = self._remarks_within(width)[: max(0, height - 2)]
        rows = max(1, height - 1 - len(remarks))
        index = self.listed.index(selected) if selected and is_selectable else 0
        shown = self.listed[first_visible(index, len(self.listed), rows) :][:rows]
        if is_selectable:
            view.titles = tuple(title for title, _ in layout.titles if title)
            view.processes = tuple(each.program.key for each in self.listed)
        lines = [
            table.titles_line(layout.titles, None if view.process_sort == process_table.BY_ROLE else view.process_sort)
        ]
        lines += [layout.line(each, is_selectable and each is selected) for each in shown]
        lines += [] if shown else [[(f" {self._why_empty()}", FAINT)]]

        def target_at(x: int, y: int) -> Target | None:
            if y == 0:
                title = table.title_at(layout.titles, x)
                return ColumnTarget(title, is_of_processes=True) if title else None
            return ProcessTarget(shown[y - 1].program.key) if y <= len(shown) else None

        return Drawing([*lines, *[[]] * (1 + rows - len(lines)), *remarks], target_at)


def _draw_groups(heading: str, found: list[groups.Group], width: int, height: int) -> Drawing:
    return Drawing(process_details.group_lines(heading, found[:height], width))
