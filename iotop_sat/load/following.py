"""Following a load that runs in a child process."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from typing import Any

from iotop_sat.errors import IosatError
from iotop_sat.isolation import Child, Send

POLL_S = 0.1
GIVE_UP_S = 10.0  # on a blocked call, when nobody is there to press Escape
REPORT_S = 0.25  # how often a child reports progress


def follow(work: Callable[[Send], None], first: Any) -> Generator[tuple[Any, float], None, None]:
    """Yield the latest message and its age, ten times a second, until one says that it is `done`.

    Closing the generator stops the child.
    """
    child = Child(work)
    latest, heard_s = first, time.monotonic()
    try:
        while not latest.done:
            yield latest, time.monotonic() - heard_s
            try:
                latest, heard_s = child.receive(POLL_S), time.monotonic()
            except TimeoutError:
                continue
            except EOFError:
                raise IosatError("the process that made the load was killed; run it again") from None
    finally:
        child.close()
    yield latest, 0.0


class Pacer:
    """Lets a child report progress no more often than is useful."""

    def __init__(self) -> None:
        self._next_s = 0.0

    def is_due(self) -> bool:
        now_s = time.monotonic()
        if now_s < self._next_s:
            return False
        self._next_s = now_s + REPORT_S
        return True


def percentile_ms(ordered_ns: list[int], percent: int) -> float:
    """By nearest rank, so that it is a latency that really happened."""
    return ordered_ns[-(-len(ordered_ns) * percent // 100) - 1] / 1e6
