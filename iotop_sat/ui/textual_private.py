"""Every use of Textual's private names. They are why Textual is pinned to one major version.

tests/screen/test_textual_private.py checks each of them, and that no other file has any.
"""

from __future__ import annotations

from typing import Any

from textual.app import App
from textual.keys import _character_to_key


def key_name(key: str) -> str:
    """What bindings call a character, such as "question_mark". A name stays as it is."""
    return _character_to_key(key) if len(key) == 1 else key


def write_to_terminal(app: App[Any], output: str) -> None:
    """Past the compositor. An app has no public way to reach its driver."""
    if driver := app._driver:
        driver.write(output)
        driver.flush()
