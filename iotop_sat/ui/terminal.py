"""A Textual driver that handles the terminal's input, output and signals.

Textual's own driver blocks the event loop when the terminal stops reading, spins when the terminal hangs up, and wakes
10 times a second. This driver never blocks, and sleeps until something happens.
"""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import os
import select
import signal
import termios
import time
import tty
from typing import Any

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size

from iotop_sat.base.isolation import STOP_SIGNALS
from iotop_sat.ui.keyboard import Input, Key, Keyboard, Paste
from iotop_sat.ui.textual_private import key_name

# ENTER switches to the alternate screen, hides the cursor, turns line wrapping off and turns bracketed paste on. LEAVE
# undoes both ENTER and MOUSE_ON.
ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
MOUSE_ON = "\x1b[?1000h\x1b[?1006h"  # buttons and the wheel, but not motion, which would keep iosat busy
LEAVE = "\x1b[0m\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
LEAVE_TIMEOUT_S = 0.3  # time for a slow terminal to accept LEAVE; a stalled one must not keep iosat from exiting
DEFAULT_SIZE = Size(80, 24)  # for a terminal that does not report its size, such as a serial line
_STANDARD_OUTPUT = 1


def _open_terminal() -> int:
    """Open the terminal again, so that non-blocking mode does not affect the shell and stdin can be a pipe."""
    for path in (os.ttyname(_STANDARD_OUTPUT) if os.isatty(_STANDARD_OUTPUT) else "", "/dev/tty"):
        with contextlib.suppress(OSError):  # after `su`, the terminal's device node belongs to another user
            return os.open(path, os.O_RDWR | os.O_NOCTTY)
    return os.dup(_STANDARD_OUTPUT)


class TypedKey(events.Key):
    """A key event whose `time` is when the key was read from the terminal."""

    def __init__(self, name: str, is_alone: bool) -> None:
        super().__init__(key_name(name), name if len(name) == 1 else None)
        self.is_alone = is_alone  # the key arrived with no other input, while the screen was up to date


TypedKey.handler_name = events.Key.handler_name  # Textual names it after the subclass, and no widget has that handler

_MOUSE_EVENTS = {
    "press": events.MouseDown,
    "release": events.MouseUp,
    "wheel up": events.MouseScrollUp,
    "wheel down": events.MouseScrollDown,
}


def _event_of(found: Input, is_alone: bool) -> events.Event:
    if isinstance(found, Key):
        return TypedKey(found.name, is_alone)
    if isinstance(found, Paste):
        return events.Paste(found.text)
    return _MOUSE_EVENTS[found.action](None, found.x, found.y, 0, 0, button=1, shift=False, meta=False, ctrl=False)


class TerminalDriver(Driver):
    """Manages the terminal's mode, input, output and signals. Textual creates it and calls it on the event loop."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._owner, self._event_loop = app, asyncio.get_running_loop()
        self._wants_mouse = options.get("mouse", True)
        self._terminal = _open_terminal()
        self._saved_mode: list[Any] | None = None  # the mode to restore; None while iosat is not using the terminal
        self._unsent = b""
        self._missed_output = False
        self._keyboard = Keyboard()
        self._input_timer: asyncio.TimerHandle | None = None
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="ignore").decode

    def write(self, data: str) -> None:
        """Write without blocking. While the terminal is not reading, drop the output and redraw the screen later."""
        if self._saved_mode is None:
            return
        if self._unsent:
            self._missed_output = True
            return
        self._unsent = data.encode(errors="replace")
        self._send()
        if self._unsent:
            self._event_loop.add_writer(self._terminal, self._on_writable)

    def start_application_mode(self) -> None:
        for number in STOP_SIGNALS:  # includes SIGHUP even under nohup: the screen is useless without a terminal
            self._event_loop.add_signal_handler(number, self._owner.exit)
        self._event_loop.add_signal_handler(signal.SIGWINCH, self._post_size)
        self._event_loop.add_signal_handler(signal.SIGTSTP, self._suspend)
        self._event_loop.add_signal_handler(signal.SIGCONT, self._resume)
        self._configure_terminal()
        self._event_loop.add_reader(self._terminal, self._on_readable)
        self._post_size()

    def disable_input(self) -> None:
        self._event_loop.remove_reader(self._terminal)

    def stop_application_mode(self) -> None:
        self.disable_input()
        self._restore_terminal()

    def _configure_terminal(self) -> None:
        with contextlib.suppress(termios.error):
            self._saved_mode = self._saved_mode or termios.tcgetattr(self._terminal)
            mode = termios.tcgetattr(self._terminal)
            mode[tty.IFLAG] &= ~(termios.IXON | termios.ICRNL)
            mode[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
            mode[tty.CC][termios.VMIN], mode[tty.CC][termios.VTIME] = 1, 0
            termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
        os.set_blocking(self._terminal, False)
        self.write(ENTER + MOUSE_ON if self._wants_mouse else ENTER)

    def _restore_terminal(self) -> None:
        saved, self._saved_mode = self._saved_mode, None
        if saved is None:
            return
        self._event_loop.remove_writer(self._terminal)
        self._unsent += LEAVE.encode()
        deadline_s = time.monotonic() + LEAVE_TIMEOUT_S
        while self._unsent and select.select([], [self._terminal], [], max(0, deadline_s - time.monotonic()))[1]:
            self._send()
        with contextlib.suppress(termios.error):
            if self._unsent:  # discard queued output so that LEAVE, which restores the terminal, can be sent
                termios.tcflush(self._terminal, termios.TCOFLUSH)
                self._unsent = LEAVE.encode()
                self._send()
            termios.tcsetattr(self._terminal, termios.TCSANOW, saved)
        self._unsent = b""
        os.set_blocking(self._terminal, True)

    def _suspend(self) -> None:
        self._restore_terminal()
        # Stop the whole process group, as the terminal's own Ctrl-Z would. The kernel ignores SIGTSTP if there is no
        # shell that could resume the group.
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(0, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._resume()

    def _resume(self) -> None:
        self._configure_terminal()
        self._post_size()
        self._owner.refresh()

    def _post_size(self) -> None:
        try:
            columns, lines = os.get_terminal_size(self._terminal)
        except OSError:
            columns = lines = 0
        size = Size(columns or DEFAULT_SIZE.width, lines or DEFAULT_SIZE.height)
        self._owner.post_message(events.Resize(size, size))

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._terminal, self._unsent) :]
        except BlockingIOError:
            pass
        except OSError:  # the terminal has hung up
            self._unsent = b""
            self._owner.exit()

    def _on_writable(self) -> None:
        self._send()
        if not self._unsent:
            self._event_loop.remove_writer(self._terminal)
            if self._missed_output:
                self._missed_output = False
                self._owner.refresh()

    def _on_readable(self) -> None:
        try:
            data = os.read(self._terminal, 4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.disable_input()
            self._owner.exit()
        else:
            self._post(self._keyboard.feed(self._decode(data)))

    def _post(self, inputs: list[Input]) -> None:
        if self._input_timer:
            self._input_timer.cancel()
        if (timeout_s := self._keyboard.timeout_s) is not None:
            self._input_timer = self._event_loop.call_later(timeout_s, lambda: self._post(self._keyboard.give_up()))
        if Key("ctrl+z") in inputs:
            self._suspend()
            return
        for each in inputs:  # with output unsent, the user cannot have seen the last frame
            self._owner.post_message(_event_of(each, is_alone=len(inputs) == 1 and not self._unsent))
