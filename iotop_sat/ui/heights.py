"""Divides a page's height among its rows of panels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Claim(NamedTuple):
    """A request to grow one row to `height`. A row that cannot have `least` is left out."""

    row: str
    height: float
    least: int = 0


def divide(height: int, claims: Iterable[Claim]) -> Counter[str]:
    """Grant the claims in order, for as long as the height lasts.

    >>> dict(+divide(10, [Claim("a", 4), Claim("b", 7, least=7), Claim("c", 3), Claim("a", 99)]))
    {'a': 7, 'c': 3}
    """
    granted: Counter[str] = Counter()
    for row, wanted, least in claims:
        possible = min(int(wanted), granted[row] + height)
        if possible > granted[row] and possible >= least:
            height -= possible - granted[row]
            granted[row] = possible
    return granted
