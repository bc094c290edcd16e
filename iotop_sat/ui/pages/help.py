"""The help page, which explains the keys, columns, states and symbols."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.render.columns import COLUMNS
from iotop_sat.render.explain_page import glossary
from iotop_sat.render.text import KEY, PLAIN, STRONG, Line, wrapped_rows
from iotop_sat.ui.hints import Mode, essential_hint
from iotop_sat.ui.page import DrawContext, Page

_TERM_WIDTH = 12


class _Term(NamedTuple):
    name: str
    meaning: str
    role: str = KEY


_MOUSE = [
    _Term("click", "a device, a column title, the time axis, a tab or a key hint"),
    _Term("wheel", "select a device, or scroll a page"),
    _Term("Shift", "hold it to select text, or start iosat with --no-mouse"),
]
_MARKS = [
    _Term("-", "no value, such as r_await with no reads (a dot in the charts)"),
    _Term("~", "an estimate"),
    _Term("?", "after a baseline: the baseline is only the average since boot"),
    _Term("┄ ▲ ░", "in charts: ┄ baseline, ▲ event, ░ stall (latency is unknown)"),
    _Term("io load", "total queue depth of all disks, counting each request once"),
    _Term("pressure", "share of the time in which some task waited for I/O"),
]


def _term_lines(term: _Term, width: int) -> list[Line]:
    first, *rest = wrapped_rows(term.meaning, width - _TERM_WIDTH)
    return [
        [(f" {term.name} ".ljust(_TERM_WIDTH), term.role), (first, PLAIN)],
        *([(" " * _TERM_WIDTH + row, PLAIN)] for row in rest),
    ]


def _lines(context: DrawContext) -> list[Line]:
    columns = sorted(COLUMNS, key=lambda column: column.from_width)
    sections = {
        "Keys": [_Term(label, meaning) for label, meaning in context.key_help],
        "Mouse": _MOUSE,
        "Columns": [_Term(each.title, each.meaning) for each in columns if each.title and each.from_width == 0],
        "States and problems": [_Term(word, meaning, role) for word, role, meaning in glossary()],
        "Marks and headline figures": _MARKS,
        "On wider screens": [_Term(each.title, each.meaning) for each in columns if each.title and each.from_width > 0],
    }
    lines: list[Line] = []
    for heading, terms in sections.items():
        if lines:
            lines.append([])
        lines.append([(f" {heading}", STRONG)])
        for term in terms:
            lines += _term_lines(term, context.width)
    return lines


PAGE = Page(
    key="?",
    title="help",
    help="this help",
    lines=_lines,
    hint=essential_hint("help", position=10, unless=(Mode.ASKING,)),
    is_tab=False,
)
