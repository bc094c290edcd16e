"""Every use of Textual's private names. They are why Textual is pinned to one major version.

tests/screen/test_textual_private.py checks each of them, and that no other file has any.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.events import Key
from textual.message import Message

ESCAPE_WAIT_S = 0.11  # for the rest of a sequence; the parser gives up at 0.1 s


class KeyParser:
    """Turns what a terminal sends into keys, for the driver. Textual offers drivers no public parser."""

    def __init__(self) -> None:
        self._parser = XTermParser()

    def feed(self, typed: str) -> list[Key]:
        return _keys(self._parser.feed(typed))

    def overdue(self) -> list[Key]:
        """An escape that nothing followed for ESCAPE_WAIT_S was the Esc key."""
        return _keys(self._parser.tick())


def _keys(messages: Iterable[Message]) -> list[Key]:
    return [message for message in messages if isinstance(message, Key)]


def write_to_terminal(app: App[Any], output: str) -> None:
    """Past the compositor. An app has no public way to reach its driver."""
    if driver := app._driver:
        driver.write(output)
        driver.flush()
