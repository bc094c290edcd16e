"""The text prompt for entering a filter, a time or a directory."""

from __future__ import annotations

from iotop_sat.ui.moments import Moments
from iotop_sat.ui.playback import Playback
from iotop_sat.ui.proposals import Proposals
from iotop_sat.ui.view import OVERVIEW, Field, View


class Prompt:
    """Edits the view's `typing` and `typed` fields while a prompt is open, and applies the answer on Enter."""

    def __init__(self, view: View, playback: Playback, proposals: Proposals, moments: Moments) -> None:
        self._view, self._playback, self._proposals, self._moments = view, playback, proposals, moments

    def ask(self, field: Field) -> None:
        view = self._view
        view.typing, view.page = field, OVERVIEW
        view.typed = view.filter if field == "filter" else ""

    def edit(self, key: str) -> None:
        if key == "backspace":
            self._change_to(self._view.typed[:-1])
        elif len(key) == 1:  # a character, and not the name of a key
            self._change_to(self._view.typed + key)

    def paste(self, pasted: str) -> None:
        """Append only the first line of the pasted text, so that a pasted newline never submits the prompt."""
        line = next(iter(pasted.strip().splitlines()), "")
        self._change_to(self._view.typed + "".join(filter(str.isprintable, line)))

    def cancel(self) -> None:
        self._change_to("")
        self._view.typing = None

    def accept(self) -> None:
        view = self._view
        field, view.typing = view.typing, None
        if field == "time":
            if recorded_s := self._playback.to_time(view.typed):
                self._moments.open(recorded_s)
        elif field == "directory":
            self._proposals.change_directory(view.typed)

    def _change_to(self, typed: str) -> None:
        self._view.typed = typed
        if self._view.typing == "filter":  # the filter is applied on every keystroke
            self._view.filter = typed
