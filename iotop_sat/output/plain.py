"""Formats a snapshot as a block of plain text, for a pipe. Scripts parse this output, so keep its layout stable."""

from __future__ import annotations

from typing import Literal, NamedTuple

from iotop_sat.base import units
from iotop_sat.bench.probe.findings import MODE_TITLES
from iotop_sat.bench.probe.text import summary_line
from iotop_sat.data.bench_results import ProbeUpdate
from iotop_sat.judge.assessment import assess
from iotop_sat.judge.reading import Reading, worst_device_first
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import times
from iotop_sat.render.actions import current_undos, plain_action_lines, specific_actions
from iotop_sat.render.columns import COLUMNS, Column, TableRow, for_combined_await
from iotop_sat.render.device_notes import system_sentence
from iotop_sat.render.earlier import earlier_notes
from iotop_sat.render.elsewhere import describe_lead
from iotop_sat.render.headline import headline
from iotop_sat.render.problems import problem_line
from iotop_sat.render.text import as_text
from iotop_sat.render.timeline import describe_entry
from iotop_sat.render.who import blame_lines

LINE_WIDTH = 165  # limits the lines that name processes to the width of the table
RATE_WIDTH = 8  # minimum width of a throughput column with -k or -m
_COLUMNS = [column for column in COLUMNS if column.title and column.key]
_COMBINED_COLUMNS = for_combined_await(_COLUMNS)


class Style(NamedTuple):
    """The formatting options set by iostat's flags."""

    rate_unit: Literal["k", "M"] | None = None
    mapper_names: bool = False
    as_iostat: bool = False  # any of those flags was given

    def named(self, reading: Reading) -> Reading:
        """Return the reading under its LVM or LUKS name if -N was given, and otherwise unchanged."""
        return (
            reading._replace(name=reading.metadata.label) if self.mapper_names and reading.metadata.label else reading
        )

    def column(self, column: Column) -> Column:
        """Return a throughput column in the fixed unit of -k or -m. Return any other column unchanged."""
        if not (self.rate_unit and column.title and column.title.endswith("B/s")):
            return column
        unit_bytes, digits = (units.KIB, 0) if self.rate_unit == "k" else (units.MIB, 2)
        return column._replace(
            title=column.title.replace("B/s", f"{self.rate_unit}B/s"),
            unit=lambda bytes_per_s: units.UNKNOWN if bytes_per_s is None else f"{bytes_per_s / unit_bytes:.{digits}f}",
            min_width=RATE_WIDTH,
        )


def _table(readings: list[Reading], style: Style) -> list[str]:
    columns = list(map(style.column, _COMBINED_COLUMNS if any(reading.mixed for reading in readings) else _COLUMNS))
    name_width = max(8, *(len(reading.name) for reading in readings))
    titles = " ".join(f"{column.title:>{column.width}}" for column in columns)
    lines = [f"{'DEVICE':<{name_width}} {'STATE':<9} {titles} MOUNT"]
    for reading in readings:
        row = TableRow(reading)
        cells = " ".join(column.cell(row) for column in columns)
        mounts = " ".join(reading.metadata.mounts[:3]) or units.UNKNOWN
        lines.append(f"{reading.name:<{name_width}} {reading.state.word:<9} {cells} {mounts}")
    return lines


def heading(snapshot: Snapshot) -> str:
    origin = snapshot.origin
    moment = times.moment_of(snapshot.wall_s, origin.utc_offset_s)
    parts = (
        moment.isoformat(" ", "seconds") if moment and origin.has_dates else times.time_of_day(snapshot.now, origin),
        origin.host,
        "SIMULATED" if origin.simulated else None,
        f"io load {units.queue_depth(snapshot.io_load)}",
        system_sentence(snapshot),
    )
    return "  ".join(filter(None, parts))


def event_lines(snapshot: Snapshot, scope: Scope) -> list[str]:
    lines = []
    for entry in scope.entries_of(snapshot.entries, snapshot):
        lines.append(f"event: {describe_entry(entry)}")
        if isinstance(entry.news, ProbeUpdate):
            lines += [f"{MODE_TITLES.get(result.mode)}: {summary_line(result)}" for result in entry.news.results]
    return lines


def plain_block(snapshot: Snapshot, scope: Scope, style: Style | None = None) -> str:
    style = style or Style()
    assessment = assess(snapshot, scope)
    lines = [heading(snapshot), f"{assessment.state.name}  {headline(assessment, snapshot)}"]
    if shown := scope.shown(snapshot):
        lines += _table([style.named(reading) for reading in sorted(shown, key=worst_device_first)], style)
    if assessment.problems and assessment.blame:
        lines += as_text(blame_lines(assessment.blame, most=1, width=LINE_WIDTH)).splitlines()
    for problem in assessment.problems[:1]:
        lines += plain_action_lines(specific_actions(problem.remedies[:1], snapshot.origin), "fix")
    lines += plain_action_lines(current_undos(assessment, snapshot.origin), "undo")
    lines += [f"elsewhere: {describe_lead(lead, snapshot.origin)}" for lead in assessment.leads]
    lines += [f"earlier: {each.text}" for each in earlier_notes(snapshot, scope)]
    lines += [f"also: {problem_line(problem)}" for problem in assessment.problems[1:]]
    lines += event_lines(snapshot, scope)
    return "\n".join(map(units.printable, lines)) + "\n\n"
