"""All uses of Textual's private API. They are the reason that Textual is pinned to one major version.

tests/screen/test_textual_private.py checks that each private name still works, and that no other file uses any.
"""

from __future__ import annotations

from typing import Any

from textual.app import App
from textual.keys import _character_to_key


def key_name(key: str) -> str:
    """Return Textual's binding name for a character, such as "question_mark" for "?". Key names are unchanged."""
    return _character_to_key(key) if len(key) == 1 else key


def write_to_terminal(app: App[Any], output: str) -> None:
    """Write directly to the terminal, bypassing Textual's compositor. An app has no public access to its driver."""
    if driver := app._driver:
        driver.write(output)
        driver.flush()
