"""Draws the demo's large diagrams, meant to be legible on a projector: the disk's queue and the table of results."""

from __future__ import annotations

import math
from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.data.slides import Experiment, ExperimentResult, QueueState
from iotop_sat.render.charts import horizontal_bar
from iotop_sat.render.text import ALARMING, CHART, FAINT, GOOD, NOTICE, PLAIN, STRONG, WARNING, Line, left

_ARROW = " ──▶ "
DONE_WIDTH = 16
MAX_SLOT_WIDTH = 6
MIN_SLOTS_WIDTH, MIN_DOTS_WIDTH = 29, 12  # wide enough for the titles above the two areas
MAX_BAR_WIDTH = 60


def _dots(count: int, width: int, rows: int) -> list[str]:
    """Draw waiting requests as dots, aligned right, next to the disk. Dots that do not fit are left out."""
    spaced = count <= rows * (width // 2)
    in_each_row = (count // rows + (row < count % rows) for row in range(rows))
    return [((" ●" if spaced else "●") * dots)[-width:].rjust(width) for dots in in_each_row]


def _slots(queue: QueueState, busy: int, width: int, rows: int) -> list[Line]:
    """Draw the disk's slots. A few slots are drawn at full height, and many are spread over the rows."""
    tiers = 1 if 3 * queue.slots <= width else rows
    across = math.ceil(queue.slots / tiers)
    slot_width = max(1, min(MAX_SLOT_WIDTH, width // across))
    full, empty = ((glyph * max(1, slot_width - 1)).ljust(slot_width) for glyph in ("█" if tiers == 1 else "▇", "░"))
    role = GOOD if queue.done_per_s and not queue.failed_per_s else ALARMING
    lines = []
    for row in range(rows):
        tier = row % tiers
        slots, taken = (count // tiers + (tier < count % tiers) for count in (queue.slots, busy))
        used = (full * taken)[:width]
        lines.append([(used, role), ((empty * (slots - taken)).ljust(width)[: width - len(used)], FAINT)])
    return lines


def queue_picture(queue: QueueState, width: int, rows: int) -> list[Line]:
    """Draw the waiting requests, the disk's slots and the completion rate, under one row of titles."""
    waiting, busy, rows = round(queue.waiting), round(queue.busy), max(1, rows - 1)
    available_width = max(2, width - 1 - 2 * len(_ARROW) - DONE_WIDTH)
    slots_width = min(available_width * 3 // 5, max(MIN_SLOTS_WIDTH, MAX_SLOT_WIDTH * queue.slots))
    slots_width = max(slots_width, min(available_width - MIN_DOTS_WIDTH, math.ceil(queue.slots / rows)))
    dots_width = available_width - slots_width
    why = " for the quota" if queue.is_at_quota and dots_width >= len("999 waiting for the quota") else ""
    slot_state = "stuck" if busy and not queue.done_per_s else "busy"
    lines = [
        [
            (f" {f'{waiting} waiting{why}':>{dots_width}}{'':{len(_ARROW)}}", STRONG),
            (
                left(
                    f"the disk: {busy} of {units.plural(queue.slots, 'slot')} {slot_state}", slots_width + len(_ARROW)
                ),
                STRONG,
            ),
            (f"{units.count(queue.failed_per_s)} fail", WARNING) if queue.failed_per_s else ("done", STRONG),
        ]
    ]
    for row, (dots, slots) in enumerate(zip(_dots(waiting, dots_width, rows), _slots(queue, busy, slots_width, rows))):
        is_middle = row == (rows - 1) // 2
        arrow = (_ARROW if is_middle else " " * len(_ARROW), PLAIN)
        done = f"{'of ' if queue.failed_per_s else ''}{units.count(queue.done_per_s)} a second" if is_middle else ""
        lines.append([(f" {dots}", NOTICE), arrow, *slots, arrow, (done, STRONG)])
    return lines


# The column titles for each experiment: the label, the first bar and the second bar.
_TITLES: dict[Experiment, tuple[str, str, str]] = {
    "threads": ("threads util", "throughput", "latency"),
    "tail": ("threads", "mean latency", "p95"),
    "commits": ("device", "commits a second", "latency"),
}
_KNEE = " ◀ the knee"
_FIGURE_WIDTH = 8


def _bars_of(
    result: ExperimentResult, results: Sequence[ExperimentResult], experiment: Experiment
) -> list[tuple[float, str]]:
    """Return (share of the full bar width, label) for each of a result's two bars."""
    longest_ms = max(max(each.latency_ms, (experiment == "tail" and each.p95_ms) or 0) for each in results)
    latency_bar = (result.latency_ms / longest_ms, units.latency(result.latency_ms))
    if experiment == "tail":
        return [latency_bar, ((result.p95_ms or 0) / longest_ms, units.latency(result.p95_ms))]
    return [(result.per_s / max(each.per_s for each in results), f"{units.count(result.per_s)}/s"), latency_bar]


def _label_of(result: ExperimentResult, experiment: Experiment) -> str:
    return f"{result.label} {units.percent(result.util_pct):>4}" if experiment == "threads" else result.label


def results_table(experiment: Experiment, results: Sequence[ExperimentResult], width: int) -> list[Line]:
    label_title, *titles = _TITLES[experiment]
    label_width = max([len(label_title), *(len(_label_of(each, experiment)) for each in results)])
    column_width = max(_FIGURE_WIDTH + 1, (width - label_width - 3 - len(_KNEE)) // 2)
    bar_width = min(MAX_BAR_WIDTH, column_width - _FIGURE_WIDTH)
    lines: list[Line] = [
        [(f" {label_title:>{label_width}}  {titles[0]:<{bar_width + _FIGURE_WIDTH}}{titles[1]}", FAINT)]
    ]
    for result in results:
        role = STRONG if result.is_current else PLAIN
        line = [(f" {_label_of(result, experiment):>{label_width}}  ", role)]
        for (share, figure), bar_role in zip(_bars_of(result, results, experiment), (CHART, NOTICE)):
            bar = horizontal_bar(share, bar_width).rstrip()
            line += [(bar, bar_role), (f" {figure}".ljust(bar_width + _FIGURE_WIDTH - len(bar)), role)]
        lines.append([*line, (_KNEE if result.is_knee and experiment == "threads" else "", STRONG)])
    return lines
