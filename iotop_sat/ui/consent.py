"""Deciding when Enter means yes: only by itself, after the whole plan has stood on the screen with no key pressed.

Text that is pasted or typed ahead never has such a pause, whether or not the terminal marks a paste as one.
"""

from __future__ import annotations

import time

from iotop_sat.ui.messages import proposal_lines
from iotop_sat.ui.view import Proposal, View

FRAME_ROWS = 2  # the status line and the keys
READING_S = 0.6  # longer than the gap between two keys of one command, and too short to notice when reading
LAST_LOOK_S = 0.02  # for keys that came while iosat could not run, and so made that time pass unwatched


class Consent:
    """Owns the `is_ready` of the view's proposal. The controller calls it around each frame and each input."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._shown: Proposal | None = None
        self._waits_s: list[float] = []  # that must still follow the present one
        self._due_s = self._ready_s = 0.0

    @property
    def ready_in_s(self) -> float | None:
        return max(0.0, self._due_s - time.monotonic()) if self._shown and not self._shown.is_ready else None

    def before_frame(self, width: int, height: int) -> None:
        proposal, now_s = self._view.proposal, time.monotonic()
        if (
            not (proposal and proposal.offer)
            or self._view.typing
            or len(proposal_lines(proposal, width)) > height - FRAME_ROWS
        ):
            self.start_again()
            return
        if proposal is not self._shown:
            self._shown, self._due_s = proposal, now_s
            self._waits_s = [] if proposal.offer.is_simulated else [READING_S, LAST_LOOK_S]
        if proposal.is_ready or now_s < self._due_s:
            return
        if self._waits_s:
            self._due_s = now_s + self._waits_s.pop(0)
        else:
            proposal.is_ready, self._ready_s = True, now_s

    def before_input(self, at_s: float | None) -> None:
        """`at_s` is when a lone key was read, which on a sick host may be long before it is handled."""
        if at_s is None or at_s < self._ready_s:
            self.start_again()

    def start_again(self) -> None:
        if self._shown:
            self._shown.is_ready = False
        self._shown = None
