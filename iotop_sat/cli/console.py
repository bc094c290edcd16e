"""The standard streams and signals of a command that is not showing the screen."""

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
    """A signal asked the command to stop. It exits as a shell reports death by that signal."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


def _interrupt(number: int, _: object) -> NoReturn:
    for each in STOP_SIGNALS:  # a second signal must not cut the tidying up short
        signal.signal(each, signal.SIG_IGN)
    raise Interrupted(number)


def was_interrupted() -> bool:
    return signal.getsignal(signal.SIGTERM) is signal.SIG_IGN


def raise_on_stop_signals() -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup is obeyed
            signal.signal(number, _interrupt)


def is_unicode() -> bool:
    return all(
        "UTF8" in name.upper().replace("-", "") for name in (locale.nl_langinfo(locale.CODESET), sys.stdout.encoding)
    )


def has_screen() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty() and os.environ.get("TERM", "dumb") not in ("", "dumb", "unknown")


MAX_WIDTH = 120  # longer lines of prose are hard to read


def width() -> int:
    return min(MAX_WIDTH, shutil.get_terminal_size(fallback=(100, 24)).columns)


def _encodable(words: str) -> str:
    return words if is_unicode() else text.to_ascii(words)


def say(words: str) -> None:
    """`words` must be safe already, or hold nothing untrusted."""
    print(_encodable(words), flush=True)


def show(lines: Iterable[text.Line]) -> None:
    say(text.as_text(lines))


def mention(words: str) -> None:
    """On stderr, so that results stay clean."""
    print(_encodable(units.printable(words)), file=sys.stderr, flush=True)


class Progress:
    """One line that is rewritten on a terminal. Elsewhere, a line for each stage."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._last = ""

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal and self._last:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def update(self, words: str, is_stage: bool = False) -> None:
        if words == self._last:
            return
        self._last = words
        if self._is_terminal:
            line = text.clipped(words, width() - 1)
            print(f"\r{_encodable(line)}\x1b[K", end="", file=sys.stderr, flush=True)
        elif is_stage:
            mention(words)


def confirm(question: str) -> bool:
    """False, without asking, unless someone is there to answer."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed ahead is no answer
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
