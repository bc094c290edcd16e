"""The screen's logic, independent of Textual: it takes keys and clicks, and returns the lines to draw."""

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
    """Holds the view and applies input to it. The app calls `parts` after each input, resize or source update."""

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
        """Return the seconds until a redraw is needed even without input or a source update, or None."""
        return self._consent.ready_in_s

    def press(self, key: str, alone_at_s: float | None = None) -> None:
        """Handle a key, given as a character or as a name such as "enter".

        `alone_at_s` is when the key was read, if it arrived with no other input. Only such a key can confirm a load.
        """
        self._consent.before_input(alone_at_s)
        self.view.notice = ""
        keys.dispatch(key, mode_of(self.source, self.view), self._actions)
        self._consent.reset()

    def paste(self, pasted: str) -> None:
        self._consent.reset()
        self._actions.paste(pasted)

    def click(self, target: Target | None) -> None:
        if isinstance(target, Key):
            self.press(target.name)
        elif target and self._is_browsing:
            self.view.notice = ""
            self._actions.click_on(target)

    def scroll(self, steps: int) -> None:
        if self._is_browsing:
            self._actions.scroll(steps)

    def parts(self, width: int, height: int) -> ScreenParts:
        view = self.view
        self._notices.update()
        self._consent.before_frame(width, height)
        parts = screen_parts(self.source, view, self.playback.snapshot(), width=width, height=height)
        # This must follow drawing, because drawing can change the selected device.
        page = page_of(view)
        self.source.set_focus_hint(view.selected, wants_process_scans=page is not None and page.needs_process_scans)
        return parts

    def lines(self, width: int, height: int) -> list[Line]:
        return [line for part in self.parts(width, height) for line in part.lines]

    @property
    def _is_browsing(self) -> bool:
        return mode_of(self.source, self.view) in keys.BROWSING
