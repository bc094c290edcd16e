"""`sar -d` and `sadf -d`. Neither has a since-boot block, nor rates or waits by direction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from iotop_sat.data.frames import Interval
from iotop_sat.sources.logs.reports import Reports, Tally
from iotop_sat.sources.logs.rows import is_cut, is_number, parse_row
from iotop_sat.sources.logs.stamps import starts_with_time
from iotop_sat.sources.logs.text import PAUSE


def is_sar_header(line: str) -> bool:
    return "DEV" in line and {"DEV", "tps", "%util"} <= set(line.split())


def is_sadf_header(line: str) -> bool:
    return ";DEV;tps;" in line


class _Rows:
    """Rows that share a time are one interval."""

    def __init__(self, tally: Tally) -> None:
        self.reports = Reports(tally, keep_first=True)
        self.names: set[str] = set()
        self._time: str | None = None
        self._elapsed_s: float | None = None

    def end(self) -> Iterator[Interval]:
        self.names = set(self.reports.rows) or self.names
        return self.reports.end(self._elapsed_s)

    def end_if_complete(self) -> Iterator[Interval]:
        if len(self.reports.rows) >= len(self.names):
            yield from self.end()

    def add(self, time: str, name: str, row: dict[str, float], elapsed_s: float | None = None) -> Iterator[Interval]:
        if time != self._time or name in self.reports.rows or not self.reports.is_open:
            yield from self.end()
            self._time, self._elapsed_s = time, elapsed_s
            self.reports.stamp(self.reports.clock.read(time))
        self.reports.add(name, row)


def sar_intervals(lines: Iterable[str], tally: Tally) -> Iterator[Interval]:
    rows, titles, name_is_last = _Rows(tally), None, False
    reports = rows.reports
    for line in lines:
        tokens = line.split()
        if line == PAUSE:
            yield from rows.end_if_complete()
        elif (ended := reports.end_at_banner(line)) is not None:
            yield from ended
        elif not tokens or (not starts_with_time(line) and ":" in line[:24] and len(tokens) > 4):
            continue  # "Average:", in any language
        elif is_sar_header(line):
            yield from rows.end()
            name_is_last = tokens[-1] == "DEV"
            titles = [token for token in tokens[tokens.index("tps") :] if token != "DEV"]
            # A header's time is the start of the interval after it.
            began = reports.clock.read(" ".join(tokens[: min(tokens.index("DEV"), tokens.index("tps"))]))
            reports.start_at(began[0] if began else None)
        elif not starts_with_time(line):
            tally.skipped_lines += 1
        elif "RESTART" in tokens or "COM" in tokens:
            yield from rows.end()
        elif not any(map(is_number, tokens)) and line.endswith("\n"):
            titles = None  # another of sar's tables begins
        elif titles and len(tokens) > len(titles) + 1:
            time, fields = tokens[: -len(titles) - 1], tokens[-len(titles) - 1 :]
            name, numbers = (fields[-1], fields[:-1]) if name_is_last else (fields[0], fields[1:])
            row = parse_row(titles, numbers)
            cut = not line.endswith("\n") and name not in rows.names if name_is_last else is_cut(line, numbers)
            if row is None or cut or is_number(name):
                tally.skipped_lines += 1
            else:
                yield from rows.add(" ".join(time), name, row)
        elif titles:
            tally.skipped_lines += 1
    yield from rows.end()


def sadf_intervals(lines: Iterable[str], tally: Tally) -> Iterator[Interval]:
    """Lines are `host;interval;time;device;` and then the figures."""
    rows, titles, host = _Rows(tally), None, None
    for line in lines:
        fields = line.strip().split(";")
        if line == PAUSE:
            yield from rows.end_if_complete()
        elif line.lstrip().startswith("#") and len(fields) > 3:
            titles = fields[4:] if is_sadf_header(line) else None
        elif titles and line.strip() and "RESTART" not in line:
            row = parse_row(titles, fields[4:])
            if row is None or is_cut(line, fields) or not (fields[1].isdecimal() and len(fields[1]) < 9):
                tally.skipped_lines += 1
                continue
            if fields[0] != host:
                yield from rows.end()
                host = fields[0]
                rows.reports.begin_run(host, None)
            yield from rows.add(fields[2], fields[3], row, int(fields[1]))
    yield from rows.end()
