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
from iotop_sat.ui.keyboard import Input, Key
from iotop_sat.ui.terminal import TerminalDriver, Typed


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
        self._reminder: asyncio.TimerHandle | None = None

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()
        context = contextvars.copy_context()  # Textual finds the running app in it; the source's thread has none

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._on_news, context=context)

        self.source.on_change = wake
        self.source.all_is_loaded()
        self._tend()
        self._on_news()

    def on_unmount(self) -> None:
        self.source.on_change = lambda: None
        for timer in filter(None, (self._next_frame, self._reminder)):
            timer.cancel()

    def on_resize(self, event: events.Resize) -> None:
        self._terminal_size = event.size
        self._draw()

    async def on_event(self, event: events.Event) -> None:
        """Keys from another driver are taken here, before Textual would route them through focus and bindings."""
        if not isinstance(event, events.Key):
            await super().on_event(event)
            return
        self._take([Key(event.character if event.is_printable and event.character else event.key)], event.time)

    def on_typed(self, typed: Typed) -> None:
        self._take(typed.inputs, None if typed.is_blind else typed.time)

    def _take(self, inputs: list[Input], at_s: float | None) -> None:
        if self.controller.take(inputs, at_s):
            self._draw()
        else:
            self.exit()

    def _tend(self) -> None:
        if (wait_s := self.source.tend()) is not None:
            asyncio.get_running_loop().call_later(wait_s, self._tend)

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
        if self._reminder:
            self._reminder.cancel()
        if (wait_s := self.controller.redraw_in_s) is not None:
            self._reminder = asyncio.get_running_loop().call_later(wait_s, self._on_news)
        if self.controller.view.playing and self._next_frame is None:
            self._next_frame = asyncio.get_running_loop().call_later(self.controller.playback.period_s, self._play)

    def _play(self) -> None:
        self._next_frame = None
        self.controller.playback.advance()
        self._on_news()
