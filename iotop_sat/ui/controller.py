"""The screen's logic, independent of Textual: it takes keys and clicks, and returns the frame to show."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from iotop_sat.render.verdict import CLASS_CHOICES
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys
from iotop_sat.ui.actions import Actions
from iotop_sat.ui.consent import Consent
from iotop_sat.ui.frame import Frame, Target
from iotop_sat.ui.hints import Mode, mode_of
from iotop_sat.ui.host import Host
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.layout import frame_of
from iotop_sat.ui.notices import Notices
from iotop_sat.ui.pages import page_of
from iotop_sat.ui.view import View


class Controller:
    """Holds the view and applies input to it. The app calls `frame` after each input, resize or source update."""

    def __init__(self, source: Source, host: Host | None = None, theme: str = "") -> None:
        self.source, self._host = source, host or Host()
        themes = self._host.themes
        self.view = View(source.scope, theme if theme in themes else themes[0])
        self._actions = Actions(source, self.view, self._host)
        self._notices = Notices(source, self.view, self._actions.proposals)
        self._consent = Consent(self.view)
        self.playback = self._actions.playback
        self._recorded: Controller | None = None
        if source.controls and source.controls.begins_with_menu:
            self._actions.open_menu()

    def active(self) -> Controller:
        """Return the controller of what is on the screen: this one, or that of a recorded moment that it has opened."""
        shown = self._recorded or self
        opened, shown._actions.moments.opened = shown._actions.moments.opened, None
        if opened or shown._actions.has_gone_back:
            self.close_recorded()
            self.view.theme, self.view.notice = shown.view.theme, ""
        if opened:
            source, device = opened
            self._recorded = recorded = Controller(source, self._host, self.view.theme)
            recorded.view.can_go_back = not self.source.plays
            recorded.view.selected, recorded.view.pinned = device, device is not None
            source.on_change = lambda: self.source.on_change()
            self.source.set_focus_hint(None, "none")
        return self._recorded or self

    def close_recorded(self) -> None:
        recorded, self._recorded = self._recorded, None
        if recorded:
            recorded.source.close()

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

    def show_page(self, name: str) -> None:
        self._actions.show_page(name)

    def scroll(self, steps: int) -> None:
        if mode_of(self.source, self.view) not in (Mode.TYPING, Mode.ASKING):
            self._actions.scroll(steps)

    def commands(self) -> Iterator[tuple[str, Callable[[], None]]]:
        """Yield the title and the action of each command in the palette."""
        actions, controls = self._actions, self.source.controls
        for key, title in keys.commands_for(self.source):
            yield f"{title[0].upper()}{title[1:]}  ({key})", functools.partial(self.press, key)
        for theme in self._host.themes:
            yield f"Theme: {theme}", functools.partial(actions.set_theme, theme)
        for index, title in enumerate(controls.chapters if controls else ()):
            yield f"Chapter {index + 1}: {title}", functools.partial(actions.open_chapter, index)
        if (device := self.view.selected) and not controls:
            for key, (_, name) in CLASS_CHOICES.items():
                yield f"Class of the selected disk: {name}", functools.partial(actions.declare_class, device, key)

    def frame(self, width: int, height: int) -> Frame:
        view = self.view
        self._notices.update()
        self._consent.before_frame(width, height)
        frame = frame_of(self.source, view, self._host, self.playback.snapshot(), width, height)
        # This must come last, because making a frame can change the selected device.
        self.source.set_focus_hint(view.selected, page_of(view).processes)
        return frame

    @property
    def _is_browsing(self) -> bool:
        return mode_of(self.source, self.view) in keys.BROWSING
