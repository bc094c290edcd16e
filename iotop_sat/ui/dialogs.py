"""The content of the dialogs: the plan of a test load, help, the copied summary, and the lesson's chapters."""

from __future__ import annotations

from iotop_sat.render.text import FAINT, KEY, PLAIN, SELECTED, WARNING, Line, wrapped
from iotop_sat.sources.source import DemoControls, Source
from iotop_sat.ui.frame import BORDER, Dialog, Drawing, Panel, Target, fixed
from iotop_sat.ui.help import help_lines
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.messages import notice_and_prompt
from iotop_sat.ui.page import scrolling
from iotop_sat.ui.view import Proposal, View

PLAN_WIDTH, HELP_WIDTH, MENU_WIDTH = 76, 96, 44
KEY_ROWS = 1  # below any dialog
_LOAD_TITLES = {"probe": "Run the fsync probe", "sweep": "Run a sweep", "baseline": "Measure a baseline"}


def _plan_lines(proposal: Proposal, screen_width: int) -> list[Line]:
    width = min(screen_width, PLAN_WIDTH) - BORDER
    lines = wrapped(proposal.preface, width) if proposal.preface else []
    if proposal.offer:
        return lines + wrapped(proposal.offer.description, width)
    if proposal.error:
        return lines + wrapped(proposal.error, width, WARNING)
    return lines + wrapped("Checking the disk…", width, FAINT)


def plan_fits(proposal: Proposal, width: int, height: int) -> bool:
    return BORDER + len(_plan_lines(proposal, width)) + KEY_ROWS <= height


def _plan(proposal: Proposal, view: View, screen_width: int) -> Dialog:
    width = min(screen_width, PLAN_WIDTH)
    lines = _plan_lines(proposal, screen_width) + notice_and_prompt(view, width - BORDER)
    title = f"{_LOAD_TITLES[proposal.kind]} on {proposal.target}?"
    return Dialog(Panel("dialog", fixed(lines), title), width, BORDER + len(lines))


def _menu(controls: DemoControls, view: View) -> Dialog:
    numbered = list(enumerate(controls.chapters, 1))
    lines = [
        [(f">{number:>2}  {title}".ljust(MENU_WIDTH - BORDER), SELECTED)]
        if number == view.chapter + 1
        else [(f" {number:>2}", KEY), (f"  {title}", PLAIN)]
        for number, title in numbered
    ]

    def target_at(x: int, y: int) -> Target | None:
        return Key(str(y + 1)[-1]) if y < len(numbered) else None

    panel = Panel("dialog", lambda *_: Drawing(lines, target_at), "What is disk saturation?", "Enter starts a chapter")
    return Dialog(panel, MENU_WIDTH, BORDER + len(lines))


def _text(title: str, lines: list[Line], view: View, width: int, max_height: int) -> Dialog:
    height = min(max_height, BORDER + len(lines))
    return Dialog(scrolling("dialog", title, lines, view, height), width, height)


def dialog_of(source: Source, view: View, width: int, height: int) -> Dialog | None:
    if view.proposal:
        return _plan(view.proposal, view, width)
    if view.dialog == "chapters" and source.controls:
        return _menu(source.controls, view)
    if view.dialog == "help":
        width = min(width, HELP_WIDTH)
        return _text("Help", help_lines(source, width - BORDER), view, width, height - KEY_ROWS)
    if view.dialog == "summary":
        lines = [line for row in view.copied.splitlines() for line in wrapped(row, width - BORDER)]
        return _text("This summary was sent to the clipboard", lines, view, width, height - KEY_ROWS)
    return None
