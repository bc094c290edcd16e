"""Keeps the lines that come before a log's format is known, and limits the time that is spent on them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from iotop_sat.base.units import MIB
from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.no_header import header_for, shape_of
from iotop_sat.sources.logs.rows import is_title

MAX_LINES, MAX_CHARS = 300_000, 32 * MIB  # high because `sar -A` prints many tables before the table of disks
MAX_LINE_CHARS = 2000
_MAX_KEPT_LINES = 5000  # rows with no header are kept until a later row identifies their layout
_SAMPLE_LINES = 200
# Every format is tried on each of the first lines. After those, only on the lines around a keyword.
_EXAMINED_LINES, _EXAMINED_CHARS, _AROUND_A_KEYWORD = 6000, MIB, 100


class Preamble:
    def __init__(self, line_counts: LineCounts) -> None:
        self.lines: deque[str] = deque()
        self.banner: str | None = None
        self.last = ""  # the last line that was not blank
        self.has_ended = False
        self._first_lines: list[str] = []
        self._line_counts = line_counts
        self._is_in_other_table = False

    @property
    def sample(self) -> list[str]:
        return [*self._first_lines, *list(self.lines)[-_SAMPLE_LINES:]]

    def skimmed(self, lines: Iterator[str]) -> Iterator[str]:
        """Yield the lines that are worth examining, and all of them once `has_ended` is set."""
        count = chars = examined = to_examine = 0
        passed: deque[str] = deque(maxlen=_AROUND_A_KEYWORD)
        for line in lines:
            count, chars = count + 1, chars + len(line)
            if count > MAX_LINES or chars > MAX_CHARS or examined > _EXAMINED_LINES:
                return
            if count > _EXAMINED_LINES or chars > _EXAMINED_CHARS:
                to_examine = _AROUND_A_KEYWORD if _has_keyword(line) else to_examine - 1
                if to_examine < 0:
                    passed.append(line)
                    continue
                examined += len(passed) + 1
                while passed:
                    yield passed.popleft()
            yield line
            if self.has_ended:
                yield from lines

    def add(self, line: str) -> None:
        if len(self.lines) == _MAX_KEPT_LINES:
            oldest = self.lines.popleft()
            self.banner = oldest if "Linux " in oldest else self.banner
            self._line_counts.skipped_lines += not self._is_in_other_table and shape_of(oldest) is not None
        self.lines.append(line if len(line) <= MAX_LINE_CHARS else "\n")
        self.last = self.last if line.isspace() else self.lines[-1]
        if len(self._first_lines) < _SAMPLE_LINES:
            self._first_lines.append(line[:MAX_LINE_CHARS])

    def header_for(self, line: str) -> str | None:
        """Return the inferred header if the line is a disk row that lacks one, or else None.

        The header is also inserted into the buffer, above the first row with the same number of columns.
        """
        if self._is_in_other_table or len(line) > MAX_LINE_CHARS:
            return None
        self._is_in_other_table = "avg-cpu" not in line and sum(map(is_title, line.split())) > 1
        shape = None if self._is_in_other_table else shape_of(line)
        if shape is None or header_for(shape) is None:
            return None
        similar_rows = (
            (at, other)
            for at, other in enumerate(map(shape_of, [*self.lines, line]))
            if other and len(other.numbers) == len(shape.numbers)
        )
        at, first = next(similar_rows)
        header = header_for(shape._replace(lead=first.lead)) or ""
        self.lines.insert(at, header)
        return header


def _has_keyword(line: str) -> bool:
    return "%util" in line or "await" in line or "Linux " in line or "nodename" in line or line.startswith("TS ")
