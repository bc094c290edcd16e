"""The Textual app: keys go to the controller, and its lines go to the canvas."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import os

from textual import events
from textual.app import App, ComposeResult
from textual.geometry import Size

from iotop_sat.sources.source import Source
from iotop_sat.ui.canvas import Canvas
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.terminal import TerminalDriver


class IosatApp(App[None], inherit_bindings=False):
    """Owns the controller and the canvas, and draws a frame after each key, resize or piece of news from the source.

    A command runs it, on a source that is already started.
    """

    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None

    def __init__(self, source: Source, ascii_only: bool = False, stop_when_complete: bool = False) -> None:
        colour = not os.environ.get("NO_COLOR")
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.source = source
        self.controller = Controller(source, self.copy_to_clipboard)
        self.canvas = Canvas(ascii_only=ascii_only, colour=colour)
        self._stop_when_complete = stop_when_complete
        self._terminal_size: Size | None = None
        self._next_frame: asyncio.TimerHandle | None = None

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()
        context = contextvars.copy_context()  # Textual finds the running app in it; the source's thread has none

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._on_news, context=context)

        self.source.on_change = wake
        self._on_news()

    def on_unmount(self) -> None:
        self.source.on_change = lambda: None
        if self._next_frame:
            self._next_frame.cancel()

    def on_resize(self, event: events.Resize) -> None:
        self._terminal_size = event.size
        self._draw()

    async def on_event(self, event: events.Event) -> None:
        """Keys are taken here, before Textual would route them through focus and bindings."""
        if not isinstance(event, events.Key):
            await super().on_event(event)
            return
        key = event.character if event.is_printable and event.character else event.key
        if self.controller.press(key):
            self._draw()
        else:
            self.exit()

    def _on_news(self) -> None:
        if self.source.failure or (self._stop_when_complete and self.source.complete):
            self.exit()
            return
        try:
            self._draw()
        except Exception as error:  # in a bare callback, asyncio would only log it and leave the screen frozen
            self.source.failure = error
            self.exit()

    def _draw(self) -> None:
        width, height = self._terminal_size or self.size
        self.canvas.show(self.controller.lines(width, height), width)
        if self.controller.view.playing and self._next_frame is None:
            self._next_frame = asyncio.get_running_loop().call_later(self.controller.playback.period_s, self._play)

    def _play(self) -> None:
        self._next_frame = None
        self.controller.playback.advance()
        self._on_news()
