"""The text for each rule. A file here has the same name as its rule, and defines a list called WORDS."""

from __future__ import annotations

import functools

from iotop_sat.base.discovery import discover_in_modules
from iotop_sat.render.wording import Words


@functools.cache
def words_by_kind() -> dict[str, Words]:
    return {words.kind.name: words for offered in discover_in_modules(__name__, "WORDS") for words in offered}
