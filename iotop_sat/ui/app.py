"""The Textual app, which passes input to the controller and draws the controller's output on the active screen."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import os
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.geometry import Size

from iotop_sat.sources.source import Source
from iotop_sat.ui import keys
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.paint import Painter
from iotop_sat.ui.screens import OverviewScreen, PageScreen, PartsScreen
from iotop_sat.ui.terminal import TerminalDriver, TypedKey
from iotop_sat.ui.textual_private import key_name
from iotop_sat.ui.widgets import Lines


class IosatApp(App[None], inherit_bindings=False):
    """Holds the controller and the screens, and redraws after each input, resize or update from the source.

    The source must already be started when the app is run.
    """

    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key_name(key), f"press({key!r})", show=False, priority=True) for key in keys.BOUND
    ]

    def __init__(self, source: Source, ascii_only: bool = False, stop_when_complete: bool = False) -> None:
        painter = Painter(ascii_only=ascii_only, colour=not os.environ.get("NO_COLOR"))
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.source = source
        self.controller = Controller(source, self.copy_to_clipboard)
        self._overview, self._page = OverviewScreen(painter), PageScreen(painter)
        self.shown: PartsScreen = self._overview
        self._stop_when_complete = stop_when_complete
        self._terminal_size: Size | None = None
        self._key_alone_at_s: float | None = None
        self._is_frame_due = False
        self._playback_timer: asyncio.TimerHandle | None = None
        self._redraw_timer: asyncio.TimerHandle | None = None

    def get_default_screen(self) -> OverviewScreen:
        return self._overview

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()
        # Textual looks up the running app in a context variable, which is not set in the source's thread.
        context = contextvars.copy_context()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # raised if the event loop has closed
                loop.call_soon_threadsafe(self._on_change, context=context)

        self.install_screen(self._page, "page")
        self.source.on_change = wake
        self.source.on_imports_done()
        self._drive_source()
        self._on_change()

    def on_unmount(self) -> None:
        self.source.on_change = lambda: None
        for timer in filter(None, (self._playback_timer, self._redraw_timer)):
            timer.cancel()

    def on_resize(self, event: events.Resize) -> None:
        self._terminal_size = event.size
        self._draw()

    async def on_event(self, event: events.Event) -> None:
        """Handle unbound keys and pastes here, so that a bound key typed after them cannot be processed first."""
        if isinstance(event, events.Key):
            is_alone = event.is_alone if isinstance(event, TypedKey) else True
            self._key_alone_at_s = event.time if is_alone else None
            key = event.character if event.is_printable and event.character else event.key
            if key not in keys.BOUND:
                self.action_press(key)
                return
        if isinstance(event, events.Paste):
            self.controller.paste(event.text)
            self._after_input()
        else:
            await super().on_event(event)

    def action_press(self, key: str) -> None:
        if not self.controller.has_quit:
            self.controller.press(key, self._key_alone_at_s)
        self._after_input()

    def on_lines_clicked(self, clicked: Lines.Clicked) -> None:
        self.controller.click(clicked.target)
        self._after_input()

    def on_lines_scrolled(self, scrolled: Lines.Scrolled) -> None:
        self.controller.scroll(scrolled.steps)
        self._after_input()

    def _after_input(self) -> None:
        """Exit, or schedule a redraw. Inputs that arrive together share one redraw."""
        if self.controller.has_quit:
            self.exit()
        elif not self._is_frame_due:
            self._is_frame_due = True
            self.call_later(self._draw)

    def _drive_source(self) -> None:
        """Run the source's periodic work on the event loop, if the source could not start its own thread."""
        if (delay_s := self.source.run_without_thread()) is not None:
            asyncio.get_running_loop().call_later(delay_s, self._drive_source)

    def _on_change(self) -> None:
        if self.source.failure or (self._stop_when_complete and self.source.complete):
            self.exit()
            return
        try:
            self._draw()
        except Exception as error:  # asyncio would only log an error from a callback, leaving the screen frozen
            self.source.failure = error
            self.exit()

    def _draw(self) -> None:
        self._is_frame_due = False
        width, height = self._terminal_size or self.size
        parts = self.controller.parts(width, height)
        self._switch_to(self._page if self.controller.view.page_key else self._overview)
        self.shown.show(parts, width)
        if self._redraw_timer:
            self._redraw_timer.cancel()
        if (delay_s := self.controller.redraw_in_s) is not None:
            self._redraw_timer = asyncio.get_running_loop().call_later(delay_s, self._on_change)
        if self.controller.view.playing and self._playback_timer is None:
            self._playback_timer = asyncio.get_running_loop().call_later(self.controller.playback.period_s, self._play)

    def _switch_to(self, screen: PartsScreen) -> None:
        if screen is self.shown:
            return
        self.shown = screen
        screen.invalidate()
        if screen is self._page:
            self.push_screen(screen)
        else:
            self.pop_screen()

    def _play(self) -> None:
        self._playback_timer = None
        self.controller.playback.advance()
        self._on_change()
