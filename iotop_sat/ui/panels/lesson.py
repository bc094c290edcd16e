"""The demo's panels: the caption, the picture of the queue, and the results so far."""

from __future__ import annotations

from iotop_sat.data.slides import QueueState, Slide
from iotop_sat.render import demo_diagrams, text
from iotop_sat.render.text import KEY, NOTICE, PLAIN, STRONG, Line
from iotop_sat.ui.frame import BORDER, Drawing, Panel, Row, Target, fixed, target_among
from iotop_sat.ui.keyboard import Key


def caption_row(slide: Slide, width: int) -> Row:
    lines = text.wrapped(slide.narration, width - BORDER, STRONG)
    choices: Line = []
    spots: list[tuple[int, Target]] = []
    for number, choice in enumerate(slide.choices, 1):
        choices += [(f" {number}", KEY), (f" {choice}  ", PLAIN)]
        spots.append((len(f" {number} {choice}  "), Key(str(number))))
    drawing = Drawing([*lines, choices], lambda x, y: target_among(spots, x) if y == len(lines) else None)
    return Row(BORDER + len(lines) + bool(choices), [Panel("caption", lambda *_: drawing, slide.title, role=NOTICE)])


def picture(queue: QueueState) -> Panel:
    return Panel(
        "picture",
        lambda width, height: Drawing(demo_diagrams.queue_picture(queue, width, height)),
        "The disk's queue",
        "● a waiting request · █ a busy slot · ░ a free slot",
    )


def results_row(slide: Slide, width: int) -> Row | None:
    """Return the table of results so far or, in the quiz, the last line of the kernel log."""
    if slide.kernel_log:
        return Row(BORDER + 1, [Panel("results", fixed([[(f" {slide.kernel_log}", PLAIN)]]), "Kernel log (dmesg)")])
    if slide.experiment and slide.results:
        lines = demo_diagrams.results_table(slide.experiment, slide.results, width - BORDER)
        return Row(BORDER + len(lines), [Panel("results", fixed(lines), "Results so far")])
    return None
