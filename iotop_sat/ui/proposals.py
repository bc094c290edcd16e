"""Asking before loading a disk."""

from __future__ import annotations

import threading

from iotop_sat.base.errors import IosatError
from iotop_sat.render.probe import MODE_TITLES
from iotop_sat.sources.source import Source
from iotop_sat.ui.view import Proposal, View

PROMPT_ANSWER_S = 0.3  # a healthy disk answers in this time, and the question then appears whole
_MODE_CHOICES = [*((mode,) for mode in MODE_TITLES), tuple(MODE_TITLES)]


def propose(source: Source, view: View, proposal: Proposal) -> None:
    loads = source.loads
    if loads is None:
        view.notice = "This is not a live disk, so it cannot be loaded."
        return
    if loads.running:
        view.notice = f"A {loads.running} is running; Esc stops it."
        return

    def look() -> None:
        try:
            proposal.offer = loads.offer(proposal.kind, proposal.target, proposal.modes)
        except (IosatError, OSError) as error:
            proposal.error = str(error)
        source.on_change()

    view.proposal, view.page = proposal, None
    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    thread.join(PROMPT_ANSWER_S)


def answer(source: Source, view: View, proposal: Proposal, key: str) -> None:
    if key == "enter" and proposal.offer:
        proposal.offer.start()
        view.proposal = view.cursor = None
        view.pane = None if proposal.kind == "baseline" else proposal.kind
    elif key == "escape":
        view.proposal = None
    elif key == "d" and source.controls is None:
        view.typing, view.typed = "directory", ""
    elif key == "m" and proposal.kind == "probe" and source.controls is None:
        modes = _MODE_CHOICES[(_MODE_CHOICES.index(proposal.modes) + 1) % len(_MODE_CHOICES)]
        propose(source, view, Proposal(proposal.kind, proposal.target, modes))
