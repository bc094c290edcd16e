"""The Textual app, which passes input to the controller and shows the controller's frames."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from rich.cells import cell_len
from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.filter import LineFilter
from textual.geometry import Size
from textual.screen import Screen
from textual.system_commands import SystemCommandsProvider
from textual.widgets import Tabs

from iotop_sat.base.resource_limits import start_thread
from iotop_sat.data.settings import THEMES
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys, themes
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.frame import Frame
from iotop_sat.ui.host import Host
from iotop_sat.ui.screens import DialogScreen, MonitorScreen
from iotop_sat.ui.terminal import TerminalDriver, TypedKey
from iotop_sat.ui.textual_private import key_name
from iotop_sat.ui.view import Proposal
from iotop_sat.ui.widgets import AsciiFilter, Lines


class IosatApp(App[None], inherit_bindings=False):
    """Holds the controller and the screens, and redraws after each input, resize or update from the source.

    The source must already be started when the app is run.
    """

    CSS_PATH = "iosat.tcss"
    COMMANDS: ClassVar = {SystemCommandsProvider}  # the default too, but Textual would import it on first use
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key_name(key), f"press({key!r})", show=False, priority=True) for key in keys.BOUND
    ]

    def __init__(
        self,
        source: Source,
        host: Host | None = None,
        theme: str = THEMES[0],
        ascii_only: bool = False,
        stop_when_complete: bool = False,
    ) -> None:
        self._extra_filters = [AsciiFilter()] if ascii_only else []
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.animation_level = "none"
        for each in themes.textual_themes():
            self.register_theme(each)
        host = (host or Host())._replace(
            copy=self.copy_to_clipboard, in_background=self._in_background, open_palette=self.action_command_palette
        )
        self.source = source
        self._first_controller = Controller(
            source, host._replace(themes=[themes.NO_COLOUR]) if self.no_color else host, theme
        )
        self.theme = self.controller.view.theme
        self._monitor, self._dialog = MonitorScreen(), DialogScreen()
        self._stop_when_complete = stop_when_complete
        self._terminal_size: Size | None = None
        self._key_alone_at_s: float | None = None
        self._is_frame_due = self._are_tabs_ready = False
        self._playback_timer: asyncio.TimerHandle | None = None
        self._redraw_timer: asyncio.TimerHandle | None = None

    @property
    def controller(self) -> Controller:
        return self._first_controller.active()

    def get_default_screen(self) -> MonitorScreen:
        return self._monitor

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._extra_filters]

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for title, action in self.controller.commands():
            yield SystemCommand(title, "", functools.partial(self._run_command, action))

    def on_mount(self) -> None:
        self.install_screen(self._dialog, "dialog")
        self.source.on_change = self._from_any_thread(self._on_change)
        cell_len("日")  # Rich loads its table of widths on first use, and by then the disk may hang
        self.source.on_imports_done()
        self._drive_source()
        self._on_change()

    def on_unmount(self) -> None:
        self.source.on_change = lambda: None
        self._first_controller.close_recorded()
        for timer in filter(None, (self._playback_timer, self._redraw_timer)):
            timer.cancel()

    def on_resize(self, event: events.Resize) -> None:
        self._terminal_size = event.size
        self._draw()

    async def on_event(self, event: events.Event) -> None:
        """Handle unbound keys and pastes here, so that a bound key typed after them cannot be processed first."""
        if isinstance(event, events.Key) and not self._is_palette_open:
            if event.is_forwarded:  # the palette has closed, and did not use it
                return
            is_alone = event.is_alone if isinstance(event, TypedKey) else True
            self._key_alone_at_s = event.time if is_alone else None
            key = event.character if event.is_printable and event.character else event.key
            if key not in keys.BOUND:
                self.action_press(key)
                return
        if isinstance(event, events.Paste) and not self._is_palette_open:
            self.controller.paste(event.text)
            self._after_input()
        else:
            await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "press" or parameters == ("ctrl+c",) or not self._is_palette_open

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

    def on_tabs_tab_activated(self, activated: Tabs.TabActivated) -> None:
        if self._are_tabs_ready and activated.tab.id:
            self.controller.show_page(activated.tab.id)
        self._are_tabs_ready = True  # Tabs activates the first tab itself, perhaps after a key has chosen another
        self._after_input()

    @property
    def _is_palette_open(self) -> bool:
        return any(isinstance(screen, CommandPalette) for screen in self.screen_stack)

    def _run_command(self, action: Callable[[], None]) -> None:
        action()
        self._after_input()

    def _from_any_thread(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Return a function that runs `callback` on the event loop, without waiting for it."""
        # Textual looks up the running app in a context variable, which is not set in other threads.
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()

        def call() -> None:
            with contextlib.suppress(RuntimeError):  # raised if the event loop has closed
                loop.call_soon_threadsafe(callback, context=context)

        return call

    def _in_background(self, job: Callable[[], None]) -> None:
        """Run the job, and redraw when it ends. A thread worker would not do: iosat could not exit while it hung."""
        is_done = asyncio.Event()
        report = self._from_any_thread(is_done.set)

        def run() -> None:
            try:
                job()
            finally:
                report()

        async def redraw_when_done() -> None:
            await is_done.wait()
            self._on_change()

        start_thread(run, "screen job")
        self.run_worker(redraw_when_done())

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
        controller, (width, height) = self.controller, self._terminal_size or self.size
        view, frame = controller.view, controller.frame(width, height)
        self.theme = view.theme
        self._monitor.show(frame, view.page, width)
        if not self._is_palette_open:
            self._show_dialog(frame)
        if self._redraw_timer:
            self._redraw_timer.cancel()
        if (delay_s := self.controller.redraw_in_s) is not None:
            self._redraw_timer = asyncio.get_running_loop().call_later(delay_s, self._on_change)
        if view.playing and self._playback_timer is None:
            self._playback_timer = asyncio.get_running_loop().call_later(self.controller.playback.period_s, self._play)

    def _show_dialog(self, frame: Frame) -> None:
        is_open, proposal = self._dialog in self.screen_stack, self.controller.view.proposal
        if frame.dialog:
            self._dialog.show(frame.dialog, frame.keys)
        if frame.dialog and not is_open:
            self.push_screen(self._dialog)
        elif is_open and not frame.dialog:
            self.pop_screen()
        if proposal and proposal.offer and not proposal.is_painted:
            self._dialog.call_after_refresh(self._on_plan_painted, proposal)

    def _on_plan_painted(self, proposal: Proposal) -> None:
        proposal.is_painted = True
        self._after_input()

    def _play(self) -> None:
        self._playback_timer = None
        self.controller.playback.advance()
        self._on_change()
