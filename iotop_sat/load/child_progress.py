"""Following a load that runs in a child process."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from typing import Any

from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Child, Send

POLL_S = 0.1  # the longest that a request to stop goes unnoticed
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


def fill_reporter(report: Callable[[str], None]) -> Callable[[float], None]:
    """Tells how far a scratch file is written, no more often than is useful."""
    next_s = 0.0

    def on_progress(share: float) -> None:
        nonlocal next_s
        if (now_s := time.monotonic()) >= next_s:
            next_s = now_s + REPORT_S
            report(f"writing the scratch file, {share:.0%}")

    return on_progress
