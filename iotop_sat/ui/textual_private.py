"""The one use of Textual's private API, which is the reason that Textual is pinned to one major version.

tests/screen/test_textual_private.py checks that it still works, and that no other file uses any.
"""

from __future__ import annotations

from textual.keys import _character_to_key


def key_name(key: str) -> str:
    """Return Textual's binding name for a character, such as "question_mark" for "?". Key names are unchanged."""
    return _character_to_key(key) if len(key) == 1 else key
