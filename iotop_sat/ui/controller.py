"""The screen without Textual: keys in, lines out."""

from __future__ import annotations

from collections.abc import Callable

from iotop_sat.render.text import Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys
from iotop_sat.ui.actions import Actions
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.layout import screen_lines
from iotop_sat.ui.notices import Notices
from iotop_sat.ui.view import View


class Controller:
    """Owns the view. The app gives it each key, and asks it for lines after a key, a resize or news from the source."""

    def __init__(self, source: Source, copy: Callable[[str], None]) -> None:
        self.source, self.view = source, View(source.scope)
        self._actions = Actions(source, self.view, copy)
        self._notices = Notices(source, self.view)
        self.playback = self._actions.playback

    def press(self, key: str) -> bool:
        """`key` is a character, or a name such as "enter". False means quit."""
        self.view.notice = ""
        keys.dispatch(key, mode_of(self.source, self.view), self._actions)
        return not self._actions.has_quit

    def lines(self, width: int, height: int) -> list[Line]:
        view = self.view
        self._notices.update()
        lines = screen_lines(self.source, view, self.playback.snapshot(), width=width, height=height)
        # Afterwards, since drawing settles the selection.
        self.source.attend(view.selected, wants_who=view.page is not None and view.page.needs_process_scans)
        return lines
