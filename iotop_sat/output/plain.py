"""A snapshot as a block of plain text."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.loads import ProbeUpdate
from iotop_sat.judge.assessment import assess
from iotop_sat.judge.reading import Reading, concern
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import times
from iotop_sat.render.columns import COLUMNS, Row, for_combined_await
from iotop_sat.render.figures import system_sentence
from iotop_sat.render.headline import headline
from iotop_sat.render.probe import MODE_TITLES, figures
from iotop_sat.render.problems import problem_line
from iotop_sat.render.text import as_text
from iotop_sat.render.timeline import describe_entry
from iotop_sat.render.who import blame_lines

LINE_WIDTH = 165  # as wide as the table
_COLUMNS = [column for column in COLUMNS if column.title and column.key]
_COMBINED_COLUMNS = for_combined_await(_COLUMNS)


def _table(readings: list[Reading]) -> list[str]:
    columns = _COMBINED_COLUMNS if any(reading.mixed for reading in readings) else _COLUMNS
    name_width = max(8, *(len(reading.name) for reading in readings))
    titles = " ".join(f"{column.title:>{column.width}}" for column in columns)
    lines = [f"{'DEVICE':<{name_width}} {'STATE':<9} {titles} MOUNT"]
    for reading in readings:
        row = Row(reading)
        cells = " ".join(column.cell(row) for column in columns)
        mounts = " ".join(reading.facts.mounts[:3]) or units.UNKNOWN
        lines.append(f"{reading.name:<{name_width}} {reading.state.word:<9} {cells} {mounts}")
    return lines


def _heading(snapshot: Snapshot) -> str:
    origin = snapshot.origin
    moment = times.moment_of(snapshot.wall_s, origin.utc_offset_s)
    parts = (
        moment.isoformat(" ", "seconds") if moment else times.time_of_day(snapshot.now, origin),
        origin.host,
        "SIMULATED" if origin.simulated else None,
        f"io load {units.queue(snapshot.io_load)}",
        system_sentence(snapshot),
    )
    return "  ".join(filter(None, parts))


def plain_block(snapshot: Snapshot, scope: Scope) -> str:
    assessment = assess(snapshot, scope)
    lines = [_heading(snapshot), f"{assessment.state.name}  {headline(assessment, snapshot)}"]
    if shown := scope.shown(snapshot):
        lines += _table(sorted(shown, key=concern))
    if assessment.problems and assessment.blame:
        lines += as_text(blame_lines(assessment.blame, most=1, width=LINE_WIDTH)).splitlines()
    lines += [f"also: {problem_line(problem)}" for problem in assessment.problems[1:]]
    for entry in scope.entries_of(snapshot.entries, snapshot):
        lines.append(f"event: {describe_entry(entry)}")
        if isinstance(entry.news, ProbeUpdate):
            lines += [f"{MODE_TITLES.get(result.mode)}: {figures(result)}" for result in entry.news.results]
    return "\n".join(map(units.printable, lines)) + "\n\n"
