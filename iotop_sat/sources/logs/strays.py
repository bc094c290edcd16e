"""Lines that are no whole row of a table of disks: pieces of a wrapped row, other tables, and what cannot be read."""

from __future__ import annotations

from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.rows import are_titles, is_number

LEAST_ROW_FIGURES = 4  # a line above the table with fewer is a prompt or a note, and no loss
TABLE_SLACK = 3  # words by which a row may differ from its titles, as by a time or a name with spaces
_DISK_TITLES = frozenset({"await", "r_await", "w_await", "%util", "aqu-sz", "avgqu-sz"})


def begins_a_row(tokens: list[str], figures: int, name_is_last: bool) -> bool:
    """`tokens` begin with the name, unless that comes last."""
    numbers = tokens if name_is_last else tokens[1:]
    is_short = len(numbers) <= figures if name_is_last else len(numbers) < figures and not is_number(tokens[0])
    return is_short and all(map(is_number, numbers))


def _may_be_a_disks(tokens: list[str]) -> bool:
    """The tables of vmstat, free and top, whose titles are plain words, have few fractions."""
    return sum(is_number(token) and not token.isdigit() for token in tokens) > LEAST_ROW_FIGURES + 1


class Strays:
    """Owns the piece of a row that has come so far, and the width of any other table that is going by."""

    def __init__(self, tally: LineCounts) -> None:
        self._tally = tally
        self._piece: list[str] = []
        self._titles = 0  # of the other table
        self._is_surely_a_table = False
        self._counted_titles = 0  # lines that were counted as unread, and may turn out to be its titles

    @property
    def may_be_in_a_table(self) -> bool:
        return self._titles > 0

    def joined(self, tokens: list[str], name_is_last: bool) -> list[str]:
        """With the piece before, if they go on from it. Call it for each line."""
        if not self._piece:
            return tokens
        if all(map(is_number, tokens[:-1] if name_is_last else tokens)) and (len(tokens) > 1 or ":" not in tokens[0]):
            piece, self._piece = self._piece, []
            return piece + tokens
        self.drop_piece()
        return tokens

    def hold(self, tokens: list[str]) -> None:
        self._piece = tokens

    def drop_piece(self) -> None:
        self._tally.skipped_lines += bool(self._piece)
        self._piece = []

    def is_in_other_table(self, tokens: list[str]) -> bool:
        if not (self._titles and self._is_surely_a_table):
            return False
        if self._fits_other_table(tokens):
            return True
        self.leave_other_table()
        return False

    def leave_other_table(self) -> None:
        self._titles = self._counted_titles = 0

    def add(self, tokens: list[str], is_above_the_table: bool, names_a_disk: bool) -> None:
        figures = sum(map(is_number, tokens))
        if not figures and len(tokens) > 1 and _DISK_TITLES.isdisjoint(tokens):
            self._titles, self._is_surely_a_table = len(tokens), are_titles(tokens)
            if not (self._is_surely_a_table or is_above_the_table):
                self._tally.skipped_lines += 1
                self._counted_titles = min(2, self._counted_titles + 1)  # vmstat has two lines of them
        elif self._titles and self._fits_other_table(tokens) and not (names_a_disk or _may_be_a_disks(tokens)):
            self._tally.skipped_lines -= self._counted_titles
            self._counted_titles = 0
        elif figures >= LEAST_ROW_FIGURES or not is_above_the_table:
            self._tally.skipped_lines += 1

    def _fits_other_table(self, tokens: list[str]) -> bool:
        return abs(len(tokens) - self._titles) <= TABLE_SLACK and 2 * sum(map(is_number, tokens)) >= len(tokens)
