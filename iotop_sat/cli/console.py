"""Printing, progress lines, prompts and stop signals, for commands that do not use the full-screen interface."""

from __future__ import annotations

import locale
import os
import shutil
import signal
import sys
import termios
from collections.abc import Iterable
from typing import NoReturn

from iotop_sat.base import units
from iotop_sat.base.isolation import STOP_SIGNALS
from iotop_sat.render import text


class Interrupted(BaseException):
    """Raised by SIGINT, SIGTERM or SIGHUP. The exit status is 128 plus the signal number, as in a shell."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


def _interrupt(number: int, _: object) -> NoReturn:
    for each in STOP_SIGNALS:  # a second signal must not interrupt the cleanup
        signal.signal(each, signal.SIG_IGN)
    raise Interrupted(number)


def was_interrupted() -> bool:
    """Return whether a stop signal has arrived. The handler leaves SIGTERM ignored, which is what this tests."""
    return signal.getsignal(signal.SIGTERM) is signal.SIG_IGN


def raise_on_stop_signals() -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # keep nohup working
            signal.signal(number, _interrupt)


def is_unicode() -> bool:
    """Return whether both the locale and stdout use UTF-8."""
    return all(
        "UTF8" in name.upper().replace("-", "") for name in (locale.nl_langinfo(locale.CODESET), sys.stdout.encoding)
    )


def has_screen() -> bool:
    """Return whether stdout and stderr are a terminal that can show the full-screen interface."""
    return sys.stdout.isatty() and sys.stderr.isatty() and os.environ.get("TERM", "dumb") not in ("", "dumb", "unknown")


_HANGING_INDENT = "   "
MAX_WIDTH = 120  # longer lines of prose are hard to read


def width() -> int:
    return min(MAX_WIDTH, shutil.get_terminal_size(fallback=(100, 24)).columns)


def _encodable(message: str) -> str:
    return message if is_unicode() else text.to_ascii(message)


def print_result(message: str) -> None:
    """Print a result on stdout. The caller must first pass any untrusted text through `units.printable`."""
    print(_encodable(message), flush=True)


def print_wrapped(lines: Iterable[str]) -> None:
    """Print untrusted text in ASCII, wrapped with a hanging indent if it goes to a terminal."""
    columns = width() if sys.stdout.isatty() else None
    for line in lines:
        indent = line[: len(line) - len(line.lstrip())] or _HANGING_INDENT
        first, *rest = text.wrapped_rows(line, columns - len(_HANGING_INDENT)) if columns else [units.printable(line)]
        print_result(text.to_ascii("\n".join([first, *(indent + row for row in rest)])))


def print_lines(lines: Iterable[text.Line]) -> None:
    print_result(text.as_text(lines))


def print_status(message: str) -> None:
    """Print a status message on stderr, so that stdout contains only results."""
    print(_encodable(units.printable(message)), file=sys.stderr, flush=True)


class Progress:
    """Shows progress on stderr. A terminal gets one line that is rewritten, and a pipe gets a line for each stage."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._last = ""

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal and self._last:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def update(self, message: str, is_stage: bool = False) -> None:
        if message == self._last:
            return
        self._last = message
        if self._is_terminal:
            line = text.clipped(message, width() - 1)
            print(f"\r{_encodable(line)}\x1b[K", end="", file=sys.stderr, flush=True)
        elif is_stage:
            print_status(message)


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. Return False without asking if stdin or stderr is not a terminal."""
    if not can_ask():
        return False
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # discard keys that were typed before the question appeared
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
