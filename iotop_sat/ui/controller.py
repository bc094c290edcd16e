"""The screen without Textual: keys and clicks in, lines out."""

from __future__ import annotations

from collections.abc import Callable

from iotop_sat.render.text import Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys
from iotop_sat.ui.actions import Actions
from iotop_sat.ui.consent import Consent
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.layout import screen_parts
from iotop_sat.ui.notices import Notices
from iotop_sat.ui.pages import page_of
from iotop_sat.ui.screen_parts import ScreenParts, Target
from iotop_sat.ui.view import View


class Controller:
    """Owns the view. The app gives it each input, and asks for the parts after that, a resize or the source's news."""

    def __init__(self, source: Source, copy: Callable[[str], None]) -> None:
        self.source, self.view = source, View(source.scope)
        self._actions = Actions(source, self.view, copy)
        self._notices = Notices(source, self.view)
        self._consent = Consent(self.view)
        self.playback = self._actions.playback

    @property
    def has_quit(self) -> bool:
        return self._actions.has_quit

    @property
    def redraw_in_s(self) -> float | None:
        """When the screen will change by itself, with no news from the source."""
        return self._consent.ready_in_s

    def press(self, key: str, alone_at_s: float | None = None) -> None:
        """`key` is a character, or a name such as "enter". Only one that came by itself can be consent."""
        self._consent.before_input(alone_at_s)
        self.view.notice = ""
        keys.dispatch(key, mode_of(self.source, self.view), self._actions)
        self._consent.start_again()

    def paste(self, pasted: str) -> None:
        self._consent.start_again()
        self._actions.paste(pasted)

    def click(self, target: Target | None) -> None:
        if isinstance(target, Key):
            self.press(target.name)
        elif target and self._is_browsing:
            self.view.notice = ""
            self._actions.point_at(target)

    def scroll(self, steps: int) -> None:
        if self._is_browsing:
            self._actions.scroll(steps)

    def parts(self, width: int, height: int) -> ScreenParts:
        view = self.view
        self._notices.update()
        self._consent.before_frame(width, height)
        parts = screen_parts(self.source, view, self.playback.snapshot(), width=width, height=height)
        # Afterwards, since drawing settles the selection.
        page = page_of(view)
        self.source.attend(view.selected, wants_who=page is not None and page.needs_process_scans)
        return parts

    def lines(self, width: int, height: int) -> list[Line]:
        return [line for part in self.parts(width, height) for line in part.lines]

    @property
    def _is_browsing(self) -> bool:
        return mode_of(self.source, self.view) in keys.BROWSING
