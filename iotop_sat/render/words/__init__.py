"""The text for each rule. A file here has the same name as its rule, and defines a list called WORDS."""

from __future__ import annotations

import functools

from iotop_sat.base.discovery import discover_in_modules
from iotop_sat.judge.problem import Kind
from iotop_sat.render.wording import Words


@functools.cache
def all_words() -> dict[Kind, Words]:
    return {words.kind: words for offered in discover_in_modules(__name__, "WORDS") for words in offered}


@functools.cache
def words_by_kind() -> dict[str, Words]:
    """Return the text by the kind's name. Two rules report "slow", and the first has its general meaning."""
    by_name: dict[str, Words] = {}
    for kind, words in all_words().items():
        by_name.setdefault(kind.name, words)
    return by_name
