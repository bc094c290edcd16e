"""The lines just above the footer: baseline progress, notices, confirmations and prompts."""

from __future__ import annotations

from iotop_sat.judge.capture import CaptureStatus
from iotop_sat.render import text
from iotop_sat.render.text import CHART, FAINT, KEY, NOTICE, PLAIN, WARNING, Line
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.view import Field, Proposal

_LOAD_TITLES = {"probe": "fsync probe", "sweep": "sweep", "baseline": "baseline"}
_PROMPTS = {"filter": "filter", "time": "go to (HH:MM or HH:MM:SS)", "directory": "directory"}
PROMPT_WIDTH = 32  # columns for the longest prompt and the cursor; typed text scrolls in the remaining width
PROGRESS_BAR_WIDTH = 20


def message_lines(context: DrawContext) -> list[Line]:
    """Return the lines for every message that is currently active."""
    view, capture, width = context.view, context.snapshot.capture, context.width
    lines = []
    if capture and not capture.done:
        lines.append(_progress_line(capture))
    if view.notice:
        lines += text.wrapped(view.notice, width, NOTICE)
    if view.proposal:
        lines += proposal_lines(view.proposal, width)
    if view.typing:
        lines.append(_prompt_line(view.typing, view.typed, width))
    return lines


def proposal_lines(proposal: Proposal, width: int) -> list[Line]:
    lines = [text.rule(f"{_LOAD_TITLES[proposal.kind]} on {proposal.target}", width)]
    if proposal.preface:
        lines += text.wrapped(proposal.preface, width)
    if proposal.offer:
        return lines + text.wrapped(proposal.offer.description, width, NOTICE)
    if proposal.error:
        return lines + text.wrapped(proposal.error, width, WARNING)
    return lines + text.wrapped("Looking for a writable directory…", width, FAINT)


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
