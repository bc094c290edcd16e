"""Handles lines that are not complete disk rows: parts of a wrapped row, other tables, and unreadable text."""

from __future__ import annotations

from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.rows import are_titles, is_number

MIN_ROW_NUMBERS = 4  # a line above the table with fewer numbers is a prompt or a note, and is not counted as skipped
MAX_WIDTH_DIFF = 3  # in words, between a row and its header; allows for a time, or a name with spaces
_DISK_TITLES = frozenset({"await", "r_await", "w_await", "%util", "aqu-sz", "avgqu-sz"})


def is_partial_row(tokens: list[str], number_count: int, name_is_last: bool) -> bool:
    """Return whether the tokens are an incomplete row of a table that has `number_count` numeric columns.

    The tokens start with the device name, unless the name is the last column.
    """
    numbers = tokens if name_is_last else tokens[1:]
    is_short = (
        len(numbers) <= number_count if name_is_last else len(numbers) < number_count and not is_number(tokens[0])
    )
    return is_short and all(map(is_number, numbers))


def _may_be_disk_row(tokens: list[str]) -> bool:
    """Return whether the line has enough fractional numbers to be a disk row.

    The tables of vmstat, free and top, whose titles are plain words, have few fractions.
    """
    return sum(is_number(token) and not token.isdigit() for token in tokens) > MIN_ROW_NUMBERS + 1


class StrayLines:
    """Rejoins wrapped rows, skips the tables of other tools, and counts the remaining lines as unreadable."""

    def __init__(self, line_counts: LineCounts) -> None:
        self._line_counts = line_counts
        self._partial_row: list[str] = []
        self._other_width = 0  # the number of titles of the non-disk table being skipped, or 0
        self._is_surely_a_table = False
        self._skipped_title_lines = 0  # lines counted as skipped that may prove to be that table's header

    @property
    def may_be_in_a_table(self) -> bool:
        return self._other_width > 0

    def joined(self, tokens: list[str], name_is_last: bool) -> list[str]:
        """Return the tokens, appended to the buffered partial row if they continue it. Call this for each line."""
        if not self._partial_row:
            return tokens
        if all(map(is_number, tokens[:-1] if name_is_last else tokens)) and (len(tokens) > 1 or ":" not in tokens[0]):
            partial_row, self._partial_row = self._partial_row, []
            return partial_row + tokens
        self.drop_partial_row()
        return tokens

    def hold(self, tokens: list[str]) -> None:
        self._partial_row = tokens

    def drop_partial_row(self) -> None:
        self._line_counts.skipped_lines += bool(self._partial_row)
        self._partial_row = []

    def is_in_other_table(self, tokens: list[str]) -> bool:
        if not (self._other_width and self._is_surely_a_table):
            return False
        if self._fits_other_table(tokens):
            return True
        self.leave_other_table()
        return False

    def leave_other_table(self) -> None:
        self._other_width = self._skipped_title_lines = 0

    def add(self, tokens: list[str], is_above_the_table: bool, names_a_disk: bool) -> None:
        """Count an unparsed line as skipped, unless it is part of another table or a note above the disk table."""
        number_count = sum(map(is_number, tokens))
        if not number_count and len(tokens) > 1 and _DISK_TITLES.isdisjoint(tokens):
            self._other_width, self._is_surely_a_table = len(tokens), are_titles(tokens)
            if not (self._is_surely_a_table or is_above_the_table):
                self._line_counts.skipped_lines += 1
                self._skipped_title_lines = min(2, self._skipped_title_lines + 1)  # vmstat has 2 header lines
        elif self._other_width and self._fits_other_table(tokens) and not (names_a_disk or _may_be_disk_row(tokens)):
            self._line_counts.skipped_lines -= self._skipped_title_lines
            self._skipped_title_lines = 0
        elif number_count >= MIN_ROW_NUMBERS or not is_above_the_table:
            self._line_counts.skipped_lines += 1

    def _fits_other_table(self, tokens: list[str]) -> bool:
        return abs(len(tokens) - self._other_width) <= MAX_WIDTH_DIFF and 2 * sum(map(is_number, tokens)) >= len(tokens)
