"""A snapshot as a block of plain text."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.reading import Onset, Reading
from iotop_sat.judge.snapshot import Scope, Snapshot, concern
from iotop_sat.render import times
from iotop_sat.render.columns import COLUMNS, Row, for_combined_await
from iotop_sat.render.explain_page import system_sentence
from iotop_sat.render.headline import blame_for, verdict
from iotop_sat.render.probe import MODE_TITLES, figures
from iotop_sat.render.text import as_text
from iotop_sat.render.timeline import describe_entry
from iotop_sat.render.who import blame_lines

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


def plain_block(snapshot: Snapshot, scope: Scope) -> str:
    origin, found = snapshot.origin, verdict(snapshot, scope.watched(snapshot))
    moment = times.moment_of(snapshot.wall_s, origin.utc_offset_s)
    now = moment.isoformat(" ", "seconds") if moment else times.time_of_day(Onset(snapshot.clock_s, None), origin)
    load = f"io load {units.queue(snapshot.io_load)}"
    heading = (now, origin.host, "SIMULATED" * origin.simulated, load, system_sentence(snapshot))
    lines = ["  ".join(filter(None, heading)), f"{found.state.name}  {found.sentence}"]
    if shown := scope.shown(snapshot):
        lines += _table(sorted(shown, key=concern))
    blamed = blame_for(found.reading, snapshot) if found.reading and found.state.is_alarm else None
    if blamed and snapshot.who:
        lines += as_text(blame_lines(blamed, snapshot.who, most=1)).splitlines()
    lines += [f"event: {describe_entry(entry)}" for entry in snapshot.entries]
    if snapshot.probe and any(entry.text.startswith("fsync probe") for entry in snapshot.entries):
        lines += [f"{MODE_TITLES.get(result.mode)}: {figures(result)}" for result in snapshot.probe.results]
    return "\n".join(map(units.printable, lines)) + "\n\n"
