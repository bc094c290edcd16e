"""The terminal and its signals.

Textual's own driver blocks the event loop when the terminal stops reading, spins when it hangs
up, and wakes ten times a second. This one never blocks, and sleeps until something happens.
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

# Alternate screen, cursor hidden, no wrapping, pastes marked as such; and back.
ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
MOUSE_ON = "\x1b[?1000h\x1b[?1006h"  # buttons and the wheel, but not motion, which would keep iosat busy
LEAVE = "\x1b[0m\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
LEAVE_WAIT_S = 0.3  # for a slow terminal to take LEAVE; a stalled one must not keep iosat from ending
USUAL_SIZE = Size(80, 24)  # for a terminal that does not say, such as a serial line
_STANDARD_OUTPUT = 1


def _open_terminal() -> int:
    """Opened afresh, so that being non-blocking does not affect the shell, and stdin may be a pipe."""
    for path in (os.ttyname(_STANDARD_OUTPUT) if os.isatty(_STANDARD_OUTPUT) else "", "/dev/tty"):
        with contextlib.suppress(OSError):  # after `su`, the terminal's own node belongs to someone else
            return os.open(path, os.O_RDWR | os.O_NOCTTY)
    return os.dup(_STANDARD_OUTPUT)


class TypedKey(events.Key):
    """Its `time` is when it was read."""

    def __init__(self, name: str, is_alone: bool) -> None:
        super().__init__(key_name(name), name if len(name) == 1 else None)
        self.is_alone = is_alone  # it came by itself, while the user could see the screen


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
    """Owns the terminal's mode, its input and output, and the signals. Textual makes and calls it, on its loop."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._owner, self._event_loop = app, asyncio.get_running_loop()
        self._wants_mouse = options.get("mouse", True)
        self._terminal = _open_terminal()
        self._saved_mode: list[Any] | None = None  # the mode to restore; None while the terminal is not ours
        self._unsent = b""
        self._missed_output = False
        self._keyboard = Keyboard()
        self._silence: asyncio.TimerHandle | None = None
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="ignore").decode

    def write(self, data: str) -> None:
        """While the terminal is not reading, output is dropped, and the screen is redrawn afterwards."""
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
        for number in STOP_SIGNALS:  # SIGHUP too, even under nohup: a screen is no use without its terminal
            self._event_loop.add_signal_handler(number, self._owner.exit)
        self._event_loop.add_signal_handler(signal.SIGWINCH, self._announce_size)
        self._event_loop.add_signal_handler(signal.SIGTSTP, self._suspend)
        self._event_loop.add_signal_handler(signal.SIGCONT, self._resume)
        self._take_terminal()
        self._event_loop.add_reader(self._terminal, self._on_readable)
        self._announce_size()

    def disable_input(self) -> None:
        self._event_loop.remove_reader(self._terminal)

    def stop_application_mode(self) -> None:
        self.disable_input()
        self._give_back_terminal()

    def _take_terminal(self) -> None:
        with contextlib.suppress(termios.error):
            self._saved_mode = self._saved_mode or termios.tcgetattr(self._terminal)
            mode = termios.tcgetattr(self._terminal)
            mode[tty.IFLAG] &= ~(termios.IXON | termios.ICRNL)
            mode[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
            mode[tty.CC][termios.VMIN], mode[tty.CC][termios.VTIME] = 1, 0
            termios.tcsetattr(self._terminal, termios.TCSANOW, mode)
        os.set_blocking(self._terminal, False)
        self.write(ENTER + MOUSE_ON if self._wants_mouse else ENTER)

    def _give_back_terminal(self) -> None:
        saved, self._saved_mode = self._saved_mode, None
        if saved is None:
            return
        self._event_loop.remove_writer(self._terminal)
        self._unsent += LEAVE.encode()
        deadline_s = time.monotonic() + LEAVE_WAIT_S
        while self._unsent and select.select([], [self._terminal], [], max(0, deadline_s - time.monotonic()))[1]:
            self._send()
        with contextlib.suppress(termios.error):
            if self._unsent:  # make room for the one sequence that matters
                termios.tcflush(self._terminal, termios.TCOFLUSH)
                self._unsent = LEAVE.encode()
                self._send()
            termios.tcsetattr(self._terminal, termios.TCSANOW, saved)
        self._unsent = b""
        os.set_blocking(self._terminal, True)

    def _suspend(self) -> None:
        self._give_back_terminal()
        # The whole job stops, as it would for the terminal's own Ctrl-Z, and only if a shell can resume it.
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(0, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._resume()

    def _resume(self) -> None:
        self._take_terminal()
        self._announce_size()
        self._owner.refresh()

    def _announce_size(self) -> None:
        try:
            columns, lines = os.get_terminal_size(self._terminal)
        except OSError:
            columns = lines = 0
        size = Size(columns or USUAL_SIZE.width, lines or USUAL_SIZE.height)
        self._owner.post_message(events.Resize(size, size))

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._terminal, self._unsent) :]
        except BlockingIOError:
            pass
        except OSError:  # it has hung up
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
        if self._silence:
            self._silence.cancel()
        if (wait_s := self._keyboard.wait_s) is not None:
            self._silence = self._event_loop.call_later(wait_s, lambda: self._post(self._keyboard.give_up()))
        if Key("ctrl+z") in inputs:
            self._suspend()
            return
        for each in inputs:  # with output unsent, the user cannot have seen the last frame
            self._owner.post_message(_event_of(each, is_alone=len(inputs) == 1 and not self._unsent))
