"""The help page."""

from __future__ import annotations

from iotop_sat.render.columns import COLUMNS
from iotop_sat.render.explain_page import MEANINGS
from iotop_sat.render.text import KEY, PLAIN, STATE_ROLES, STRONG, Line, wrapped

KEYS = (
    ("↑ ↓ j k", "select a device, or scroll a page"),
    ("/", "filter by name, mount or state"),
    ("a", "show all devices: idle ones, partitions, hidden paths"),
    ("e", "explain the selected verdict"),
    ("w", "who: processes and cgroups by I/O"),
    ("l", "the whole timeline"),
    ("c", "copy a summary through the terminal, and show it"),
    ("b", "capture a baseline; in a replay, from the stretch under the cursor"),
    ("f", "fsync probe; it says what it will write, then Enter starts it"),
    ("s", "concurrency sweep, to find the knee"),
    ("t", "trace each request, for a measured p95"),
    ("space", "pause or resume; sampling goes on"),
    ("← →", "step through history; PgUp and PgDn take 60 steps, Home and End all"),
    ("n p", "jump to the next or previous event"),
    ("g", "go to a time of day"),
    ("z", "zoom the charts out"),
    ("+ -", "replay speed; in the demo, the number of threads"),
    ("d Enter", "in the demo: the next device, and the next step"),
    ("Esc", "close, cancel or stop"),
    ("q", "quit; Ctrl-C does too"),
)
_MARKS = (
    ("-", "unknown, such as the await of a second with no reads; a dot in a chart"),
    ("~", "an estimate"),
    ("?", "after a baseline: provisional, from the average since boot"),
    ("io load", "requests waiting on all disks, each counted once"),
    ("pressure", "share of the time in which some task waited for I/O"),
)
_TERM_WIDTH = 12


def _entry(term: str, role: str, meaning: str, width: int) -> list[Line]:
    (first,), *rest = wrapped(meaning, width, indent=" " * _TERM_WIDTH)
    return [[(f" {term}".ljust(_TERM_WIDTH), role), (first[0][_TERM_WIDTH:], PLAIN)], *rest]


def help_page(width: int) -> list[Line]:
    on_screen = sorted((column for column in COLUMNS if column.title), key=lambda column: column.from_width)
    parts = {
        "Columns": [(column.title or "", KEY, column.meaning) for column in on_screen if column.from_width == 0],
        "States": [(state.word, STATE_ROLES[state], meaning) for state, meaning in MEANINGS.items()],
        "Keys": [(keys, KEY, meaning) for keys, meaning in KEYS],
        "Marks and headline figures": [(mark, KEY, meaning) for mark, meaning in _MARKS],
        "On wider screens": [(column.title or "", KEY, column.meaning) for column in on_screen if column.from_width],
    }
    lines: list[Line] = []
    for heading, entries in parts.items():
        lines += [[(f" {heading}", STRONG)], *(line for entry in entries for line in _entry(*entry, width)), []]
    return lines[:-1]
