"""The help, which lists the keys that work with this source, and defines the terms and the states."""

from __future__ import annotations

from iotop_sat.render.explain_page import glossary
from iotop_sat.render.text import KEY, PLAIN, STRONG, WARNING, Line, wrapped_rows
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys

_TERM_WIDTH = 14
_TERMS = {
    "latency": "how long a request takes, queue included. r_await and w_await are its mean for reads and writes",
    "baseline": "the disk's normal latency, at low load. With ? after it, it is only the average since boot",
    "sat": "latency divided by the baseline, for the worse of reads and writes. From about 3x, it is a problem",
    "p95": "95% of the requests of the last 10 s were faster than this",
    "IOPS": "requests completed per second. r/s and w/s are reads and writes, and B/s is bytes",
    "avgqu-sz": "queue depth: the mean number of requests that are issued but not completed",
    "util": "the share of time with any request in flight. An SSD at 100% may be far from its limit",
    "fsync": "the call that waits until data is safe on the disk, as a commit does. The column has its p95",
    "disk time": "a process's share of the time that all requests spent in the disk",
    "CAUSING": "marks the culprit. WAITING marks a victim, and USING a heavy user that may be either",
    "pressure": "the share of time in which some process waited for I/O",
    "- ~ ▲": "a dash is unknown, never zero. ~ marks an estimate, and ▲ an event under a chart",
}


def help_lines(source: Source, width: int) -> list[Line]:
    sections = {
        "Keys": [
            *((label, KEY, meaning) for label, meaning in keys.help_for(source)),
            ("mouse", KEY, "click a tab, a row, a column title or a chart. Hold Shift to select text"),
        ],
        "Terms": [(term, KEY, meaning) for term, meaning in _TERMS.items()],
        "States": [*glossary(), ("other words", WARNING, "are warnings, such as FILLING. Details explains each")],
    }
    lines: list[Line] = []
    for heading, terms in sections.items():
        lines += [[], [(f" {heading}", STRONG)]]
        for term, role, meaning in terms:
            first, *rest = wrapped_rows(meaning, width - _TERM_WIDTH)
            lines.append([(f" {term} ", role), (" " * (_TERM_WIDTH - len(term) - 2) + first, PLAIN)])
            lines += [[(" " * _TERM_WIDTH + row, PLAIN)] for row in rest]
    return lines[1:]
