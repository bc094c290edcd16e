"""The screen without Textual: keys in, lines out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from iotop_sat.render.text import Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys
from iotop_sat.ui.actions import Actions
from iotop_sat.ui.consent import Consent
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.keyboard import Input, Key, Paste
from iotop_sat.ui.layout import screen_lines
from iotop_sat.ui.notices import Notices
from iotop_sat.ui.view import View


class Controller:
    """Owns the view. The app gives it each key, and asks it for lines after a key, a resize or news from the source."""

    def __init__(self, source: Source, copy: Callable[[str], None]) -> None:
        self.source, self.view = source, View(source.scope)
        self._actions = Actions(source, self.view, copy)
        self._notices = Notices(source, self.view)
        self._consent = Consent(self.view)
        self.playback = self._actions.playback

    @property
    def redraw_in_s(self) -> float | None:
        """When the screen will change by itself, with no news from the source."""
        return self._consent.ready_in_s

    def take(self, inputs: Sequence[Input], at_s: float | None) -> bool:
        """What came together, and when; None if the user could not see the screen. False means quit."""
        self._consent.before_input(at_s if len(inputs) == 1 and isinstance(inputs[0], Key) else None)
        for each in inputs:
            if isinstance(each, Paste):
                self._actions.paste(each.text)
            elif not self.press(each.name):
                return False
        self._consent.start_again()
        return True

    def press(self, key: str) -> bool:
        """`key` is a character, or a name such as "enter". False means quit."""
        self.view.notice = ""
        keys.dispatch(key, mode_of(self.source, self.view), self._actions)
        return not self._actions.has_quit

    def lines(self, width: int, height: int) -> list[Line]:
        view = self.view
        self._notices.update()
        self._consent.before_frame(width, height)
        lines = screen_lines(self.source, view, self.playback.snapshot(), width=width, height=height)
        # Afterwards, since drawing settles the selection.
        self.source.attend(view.selected, wants_who=view.page is not None and view.page.needs_process_scans)
        return lines
