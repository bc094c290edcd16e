"""The lines just above the footer: baseline progress, notices and prompts."""

from __future__ import annotations

from iotop_sat.judge.capture import CaptureStatus
from iotop_sat.render import text
from iotop_sat.render.text import CHART, FAINT, KEY, NOTICE, PLAIN, Line
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.view import Field, View

_PROMPTS = {"filter": "filter", "time": "go to (03:10, or 2h ago)", "directory": "directory"}
PROMPT_WIDTH = 32  # columns for the longest prompt and the cursor; typed text scrolls in the remaining width
PROGRESS_BAR_WIDTH = 20


def message_lines(context: DrawContext) -> list[Line]:
    """Return the lines for every message that is active. While a load is proposed, its dialog has the notice."""
    view, capture = context.view, context.snapshot.capture
    progress = [_progress_line(capture)] if capture and not capture.done else []
    return progress if view.proposal else progress + notice_and_prompt(view, context.width)


def notice_and_prompt(view: View, width: int) -> list[Line]:
    lines = text.wrapped(view.notice, width, NOTICE) if view.notice else []
    return [*lines, _prompt_line(view.typing, view.typed, width)] if view.typing else lines


def _progress_line(capture: CaptureStatus) -> Line:
    done = round(PROGRESS_BAR_WIDTH * capture.progress)
    return [
        (f" capturing a baseline for {capture.device} ", NOTICE),
        (("█" * done).ljust(PROGRESS_BAR_WIDTH, "░"), CHART),
        (f" {capture.progress:.0%}", PLAIN),
    ]


def _prompt_line(field: Field, typed: str, width: int) -> Line:
    free_width = max(1, width - PROMPT_WIDTH)
    return [(f" {_PROMPTS[field]}: ", KEY), (typed[-free_width:], PLAIN), ("█", FAINT)]
