"""Finds the headers and rows of iostat's and sar's tables of disks in any text.

A row is a device's name beside as many numbers as the header has titles. It may be wrapped over several lines, and have
any words before and after it. A line counts as lost only if it has the figures of such a row and cannot be read, so
prose costs nothing.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Union

from iotop_sat.sources.logs.log import MAX_DEVICES, LineCounts
from iotop_sat.sources.logs.rows import (
    NAME_TITLES,
    Row,
    are_titles,
    count_fractions,
    is_number,
    is_title,
    is_truncated,
    parse_row,
)
from iotop_sat.sources.logs.stamps import starts_with_time

MIN_ROW_FRACTIONS = 4  # prose, and tools such as uptime and vmstat, seldom have this many decimal numbers
MAX_WIDTH_DIFF = 3  # in words, between another table's row and its header; allows for a time, or a name with spaces
MAX_ROW_WORDS = 200


class Header(NamedTuple):
    lead: list[str]  # the words before the titles, such as a time
    titles: list[str]  # of the numeric columns
    name_is_last: bool
    is_sar: bool


class DiskRow(NamedTuple):
    lead: list[str]
    name: str
    values: Row
    indent: int | None  # of the name, if the line starts with it


class Iowait(NamedTuple):
    pct: float


Item = Union[Header, DiskRow, Iowait, str]  # a str is a line of text, which may be a timestamp


def header_of(line: str) -> Header | None:
    if "await" not in line and "%util" not in line:
        return None
    words = line.split()
    first = next((at for at, word in enumerate(words) if word in NAME_TITLES or is_title(word)), len(words))
    lead, rest = words[:first], words[first:]
    name = next((word for word in (*rest[:1], *rest[-1:]) if word in NAME_TITLES), None)
    titles = [word for word in rest if word != name]
    while titles and not is_title(titles[-1]):  # a note beside the header
        titles.pop()
    known = sum(map(is_title, titles))
    # A later sysstat may add a column, but a sentence has many other words.
    if name is None or known < 2 or 4 * known < 3 * len(titles) or count_fractions(rest) > 1:
        return None
    return Header(lead, titles, name_is_last=rest[-1] == name, is_sar=name == "DEV")


def is_header(line: str) -> bool:
    return header_of(line) is not None


def _runs_of_numbers(words: list[str]) -> Iterator[range]:
    for are_numbers, group in itertools.groupby(range(len(words)), key=lambda at: is_number(words[at])):
        if are_numbers:
            indexes = list(group)
            yield range(indexes[0], indexes[-1] + 1)


def _is_other_header(words: list[str]) -> bool:
    """Return whether the line may head a table that is not of disks, such as sar's table of network interfaces."""
    has_label = words[0].endswith(":") or starts_with_time(" ".join(words[:2]))
    has_titles = are_titles(words) or (has_label and sum(map(is_title, words)) > 1)
    return has_titles and not any(is_number(word) or "await" in word or word == "%util" for word in words)


class TableReader:
    """Turns lines into items, and counts the rows that it could not read."""

    def __init__(self, line_counts: LineCounts) -> None:
        self._line_counts = line_counts
        self._header: Header | None = None
        self._other: list[str] = []  # the header of the other table that the lines are under
        self._cpu_titles: list[str] = []  # of avg-cpu, whose values are still to come
        self._unfinished: list[str] = []  # the words of what may be the start of a wrapped row
        self._names: set[str] = set()

    def read(self, line: str) -> Iterator[Item]:
        if not (words := line.split()):
            return
        if header := header_of(line):
            self.finish()
            self._header, self._other, self._cpu_titles = header, [], []
            yield header
        elif row := self._row_in(words, line):
            self.finish()
            yield row
        elif "avg-cpu:" in words:
            self.finish()
            self._cpu_titles = words[words.index("avg-cpu:") + 1 :]
        elif self._cpu_titles and is_number(words[-1]):
            values = list(filter(is_number, words))[-len(self._cpu_titles) :]
            titles, self._cpu_titles = self._cpu_titles[: len(values)], self._cpu_titles[len(values) :]
            if (pct := (parse_row(titles, values) or {}).get("%iowait")) is not None:
                yield Iowait(pct)
        else:
            yield from self._read_other(words, line)

    def finish(self) -> None:
        """Give up on any unfinished row."""
        if self._unfinished:
            words, self._unfinished = self._unfinished, []
            self._line_counts.skipped_lines += self._is_lost_row(words)

    def _read_other(self, words: list[str], line: str) -> Iterator[Item]:
        """Read a line that is not a row by itself."""
        is_last_name = len(words) == 1 and self._is_name(words[0]) and self._header and self._header.name_is_last
        if not ((is_number(words[0]) or is_last_name) and len(self._unfinished) < MAX_ROW_WORDS):
            self.finish()
        joined = self._unfinished + words
        if self._unfinished and (row := self._row_in(joined, line)):
            self._unfinished = []
            yield row._replace(indent=None)
            return
        self._unfinished = joined
        if _is_other_header(words):
            self._other, self._unfinished = words, []
        elif not self._has_figures(words):
            yield " ".join(words)

    def _row_in(self, words: list[str], line: str) -> DiskRow | None:
        row = self._parsed(words, line)
        # Under another table's header, a new name may be that table's, unless the line is too wide for it.
        if row is None or (row.name not in self._names and len(words) <= len(self._other) and are_titles(self._other)):
            return None
        self._other, self._cpu_titles = [], []
        if len(self._names) < MAX_DEVICES:
            self._names.add(row.name)
        return row

    def _parsed(self, words: list[str], line: str) -> DiskRow | None:
        header = self._header
        if header is None or not len(header.titles) < len(words) <= MAX_ROW_WORDS:
            return None
        count, side = len(header.titles), int(header.name_is_last)
        last = range(len(words) - count - side, len(words) - side)  # where nearly every row has its numbers
        for run in itertools.chain([last], _runs_of_numbers(words)):
            name_at = run.stop if header.name_is_last else run.start - 1
            if len(run) != count or not 0 <= name_at < len(words):
                continue
            name, numbers, lead = words[name_at], words[run.start : run.stop], words[: min(name_at, run.start)]
            values = parse_row(header.titles, numbers) if name in self._names or self._is_name(name) else None
            if values is None or count_fractions(lead + words[max(name_at + 1, run.stop) :]) >= MIN_ROW_FRACTIONS:
                continue
            if header.name_is_last:
                has_extra_number = len(lead) > len(header.lead) and is_number(lead[-1])
                is_damaged = has_extra_number or not (line.endswith("\n") or name in self._names)
            else:
                is_damaged = run.stop == len(words) and is_truncated(line, numbers)
            # With neither sysstat's decimals nor its header's layout, it is another tool's row.
            is_foreign = lead and not (header.lead or header.is_sar or count_fractions(numbers))
            indent = len(line) - len(line.lstrip()) if name_at == 0 else None
            return None if is_damaged or is_foreign else DiskRow(lead, name.rstrip(":"), values, indent)
        return None

    def _has_figures(self, words: list[str]) -> bool:
        """Return whether the words have the figures of a disk's row, or of a part of one."""
        numbers, fractions = sum(map(is_number, words)), count_fractions(words)
        first = 1 + (len(self._header.lead) if self._header else 0)  # where a row's numbers begin
        if count_fractions(words[first : first + 2]) == 2:
            return True
        if 0 < numbers >= len(words) - first:
            return fractions > 1 or not self._names.isdisjoint(words)
        longest = max(map(len, _runs_of_numbers(words)), default=0)
        return fractions >= MIN_ROW_FRACTIONS and (2 * numbers > len(words) or longest > MIN_ROW_FRACTIONS)

    def _is_lost_row(self, words: list[str]) -> bool:
        if self._other and len(words) == len(self._other):
            return False
        if self._parsed(words, "\n"):  # it was held back, in case it continued as a row of the other table
            return True
        is_near_other = self._other and abs(len(words) - len(self._other)) <= MAX_WIDTH_DIFF
        may_be_a_disk = any(map(self._is_name, words)) or bool(self._header and self._header.name_is_last)
        return not is_near_other and may_be_a_disk and self._has_figures(words)

    def _is_name(self, word: str) -> bool:
        is_time = word in ("AM", "PM") or starts_with_time(word)
        is_average = word.endswith(":") and self._header is not None and self._header.is_sar
        return (word[0].isalnum() or word[0] == "/") and not (is_time or is_average or is_number(word))
