"""The main page: the table and the panes, sharing whatever rows there are."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.history import History, Trend
from iotop_sat.judge.reading import Reading, State
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts, detail, probe, sweep, table, who
from iotop_sat.render.headline import Verdict, blame_for
from iotop_sat.render.text import FAINT, Line, rule
from iotop_sat.render.timeline import entry_line
from iotop_sat.ui.view import View

CHARTS = 4
MAX_CHART_ROWS = 4
HEAT_ROWS = 6
MAX_EVENTS = 8


class _Room:
    """Rows, handed out in order of importance."""

    def __init__(self, rows: int) -> None:
        self.left = rows

    def take(self, wanted: int, least: int = 1) -> int:
        granted = min(wanted, self.left) if self.left >= least else 0
        self.left -= granted
        return granted


def _load_pane(view: View, snapshot: Snapshot, width: int) -> list[Line]:
    if view.pane == "sweep" and (run := snapshot.sweep):
        title = f"sweep of {units.size(run.size_bytes)} random {run.operation}s in {run.directory}"
        return [rule(title, width), *sweep.sweep_page(run, width)]
    if update := snapshot.probe:
        calls = sum(result.calls for result in update.results)
        heading = rule(f"fsync probe in {update.directory}", width, f"{calls} calls" if update.done else "running")
        if view.pane != "probe":
            return [heading, *probe.probe_panel(update, snapshot.quiet_probe, width)]
        return [heading, *probe.probe_page(update, width), *probe.comparison(update, snapshot.quiet_probe)]
    return []


def _who_pane(found: Verdict, snapshot: Snapshot, width: int) -> list[Line]:
    in_trouble = found.reading and (
        found.state.is_alarm or (found.state is State.UNKNOWN and found.reading.is_queueing)
    )
    blamed = blame_for(found.reading, snapshot) if found.reading and in_trouble else None
    if blamed is None or snapshot.who is None or found.reading is None:
        return []
    return [rule(f"who, on {found.reading.name}", width), *who.blame_lines(blamed, snapshot.who, most=3)]


def _events_pane(history: History, snapshot: Snapshot, width: int) -> list[Line]:
    entries = history.entries(until_tick=snapshot.tick)[-MAX_EVENTS:]
    entries.sort(key=lambda entry: entry.onset.clock_s)
    return (
        [rule("events", width), *(entry_line(entry, snapshot.origin) for entry in reversed(entries))] if entries else []
    )


def _heat_columns(history: History, reading: Reading, snapshot: Snapshot, view: View, columns: int) -> list[Histogram]:
    traced = history.traced(reading.name, snapshot.tick, columns * view.zoom)
    if view.zoom == 1:
        return traced
    return [Histogram.merged(traced[at : at + view.zoom]) for at in range(0, len(traced), view.zoom)]


def _fold_line(snapshot: Snapshot, unseen: int, idle: int) -> list[Line]:
    parts = [f"{unseen} more"] * bool(unseen) + [f"{idle} idle"] * bool(idle)
    parts += [f"{snapshot.left_out} not kept in the history"] * bool(snapshot.left_out)
    return [[(f" + {', '.join(parts)}", FAINT)]] if parts else []


def overview(history: History, view: View, snapshot: Snapshot, found: Verdict, width: int, height: int) -> list[Line]:
    def trend_of(name: str, points: int) -> Trend:
        trend = history.trend(name, snapshot.tick, points * view.zoom)
        return trend if view.zoom == 1 else Trend(*(charts.condensed(series, view.zoom) for series in trend))

    rows, folded = view.devices(snapshot)
    selected = view.settle_selection(rows, folded)
    if selected is None:
        return [
            [
                (
                    f" no device matches '{view.filter}'; Esc clears the filter"
                    if view.filter
                    else " no device is listed",
                    FAINT,
                )
            ]
        ]
    if any(reading is selected for reading in folded):
        rows, folded = [*rows, selected], [reading for reading in folded if reading is not selected]
    load, blamed, events = (
        _load_pane(view, snapshot, width),
        _who_pane(found, snapshot, width),
        _events_pane(history, snapshot, width),
    )
    notes = detail.notes(selected, snapshot, width)

    room = _Room(height - 2)  # less the table's heading and its last line
    table_rows = room.take(min(len(rows), max(3, height // 5)))
    load_rows = room.take(len(load) if view.pane else 0, least=2)
    who_rows = room.take(min(3, len(blamed)), least=2)
    has_detail = room.take(1 + CHARTS, least=1 + CHARTS) > 0
    note_rows = room.take(min(2, len(notes)) * has_detail)
    load_rows = load_rows or room.take(len(load), least=2)
    event_rows = room.take(min(3, len(events)), least=2)
    table_rows += room.take(min(len(rows) - table_rows, max(0, room.left - 2)))
    note_rows += room.take((len(notes) - note_rows) * has_detail)
    table_rows += room.take(len(rows) - table_rows)
    heat_rows = room.take(HEAT_ROWS * bool(selected.measured and has_detail), least=3)
    who_rows += room.take((len(blamed) - who_rows) * bool(who_rows))
    # Their height follows the terminal's, and so does not change whenever a pane comes or goes.
    taller_by = CHARTS * max(0, min(MAX_CHART_ROWS, (height - 16) // 8) - 1)
    chart_rows = 1 + room.take(taller_by, least=taller_by) // CHARTS
    event_rows += room.take((len(events) - event_rows) * bool(event_rows))

    at = next(index for index, reading in enumerate(rows) if reading is selected)
    first = max(0, min(at - table_rows // 2, len(rows) - table_rows))
    lines = table.table(rows[first : first + table_rows], snapshot, selected.name, trend_of, width)
    lines += _fold_line(snapshot, len(rows) - table_rows, len(folded)) or [[]]
    if has_detail:
        columns = detail.chart_width(width)
        span = f"last {units.duration(columns * view.zoom * history.usual_interval_s)}" if snapshot.interval_s else ""
        lines += [
            detail.heading(selected, width, span),
            *detail.trend_charts(selected, trend_of(selected.name, columns), chart_rows),
        ]
        if heat_rows:
            lines += detail.heat_map(_heat_columns(history, selected, snapshot, view, columns), heat_rows)
        lines += notes[:note_rows]
    return lines + load[:load_rows] + blamed[:who_rows] + events[:event_rows]
