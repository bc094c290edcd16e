"""Decides when Enter counts as consent to put load on a disk.

Enter counts only if it arrives alone, after the whole plan has been on the screen for a moment with no key pressed.
Pasted or typed-ahead text never contains such a pause, even on a terminal that does not mark pastes.
"""

from __future__ import annotations

import time

from iotop_sat.ui.dialogs import plan_fits
from iotop_sat.ui.view import Proposal, View

MIN_READING_S = 0.6  # required pause: longer than the gap between keystrokes, but too short for a reader to notice
# A short second delay. If iosat could not run during the first one, keys may have arrived that are still unread.
INPUT_DRAIN_S = 0.02


class Consent:
    """Sets `is_ready` on the view's proposal. The controller calls this before each frame and around each input."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._shown: Proposal | None = None
        self._delays_s: list[float] = []  # the delays that must still pass after the current one
        self._due_s = self._ready_s = 0.0

    @property
    def ready_in_s(self) -> float | None:
        return max(0.0, self._due_s - time.monotonic()) if self._shown and not self._shown.is_ready else None

    def before_frame(self, width: int, height: int) -> None:
        proposal, now_s = self._view.proposal, time.monotonic()
        if (
            not (proposal and proposal.offer)
            or self._view.typing
            or not (proposal.is_painted or proposal.offer.is_simulated)
            or not plan_fits(proposal, width, height)
        ):
            self.reset()
            return
        if proposal is not self._shown:
            self._shown, self._due_s = proposal, now_s
            self._delays_s = [] if proposal.offer.is_simulated else [MIN_READING_S, INPUT_DRAIN_S]
        if proposal.is_ready or now_s < self._due_s:
            return
        if self._delays_s:
            self._due_s = now_s + self._delays_s.pop(0)
        else:
            proposal.is_ready, self._ready_s = True, now_s

    def before_input(self, at_s: float | None) -> None:
        """Restart the pause, unless this key arrived alone after the proposal became ready.

        `at_s` is when the key was read, or None if it arrived with other input. On an overloaded host, a key may be
        read long before it is handled.
        """
        if at_s is None or at_s < self._ready_s:
            self.reset()

    def reset(self) -> None:
        if self._shown:
            self._shown.is_ready = False
        self._shown = None
