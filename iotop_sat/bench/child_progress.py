"""Following a load that runs in a child process."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Generator
from typing import Any

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.target import LoadTarget

POLL_S = 0.1  # the longest that a request to stop goes unnoticed
GIVE_UP_S = 10.0  # on a blocked call, when nobody is there to press Escape
REPORT_S = 0.25  # how often a child reports progress
HELD_UP_S = 3.0  # a load leaves its disk idle for less, between its steps
_LOOK_S = 1.0


def follow(work: Callable[[Send], None], first: Any) -> Generator[tuple[Any, float], None, None]:
    """Yield the latest message and its age, ten times a second, until one says that it is `done`.

    Closing the generator stops the child.
    """
    latest, heard_s = first, time.monotonic()
    try:
        with contextlib.closing(Child(work)) as child:
            while not latest.done:
                yield latest, time.monotonic() - heard_s
                with contextlib.suppress(TimeoutError):
                    latest, heard_s = child.receive(POLL_S), time.monotonic()
    except OutOfResourcesError as error:
        raise OutOfResourcesError(f"the load cannot start: {error}") from None
    except EOFError:
        raise IosatError("the process that made the load was killed; run it again") from None
    yield latest, 0.0


def follow_on(target: LoadTarget, work: Callable[[Send], None], first: Any) -> Generator[tuple[Any, float], None, None]:
    """As `follow`, but with how long the disk has completed nothing, since a slow disk keeps the child silent too.

    That is 0 until it is worth telling, and where there are no counters to tell by.
    """
    meter, worked_s = None, 0.0
    can_tell = bool(target.disks) and all(disk.accounted for disk in target.disks)
    with contextlib.closing(follow(work, first)) as updates:
        for update, silent_s in updates:
            now_s = time.monotonic()
            if not can_tell or silent_s < _LOOK_S:
                meter, worked_s = None, now_s - silent_s
            elif meter is None:
                meter = Meter(target.roots)
            elif now_s >= meter.began_s + _LOOK_S:
                delta = meter.read().get(target.device or "")
                if delta is None or delta.requests or delta.flushes:
                    worked_s = now_s
                meter = Meter(target.roots)
            yield update, now_s - worked_s if can_tell and now_s - worked_s >= HELD_UP_S else 0.0


def hold_up(target: LoadTarget, stalled_s: float, gives_up: bool = True) -> str:
    """Words for what `follow_on` gave; none for 0. Raises IosatError when it has waited long enough."""
    if not stalled_s:
        return ""
    if gives_up and stalled_s >= GIVE_UP_S:
        raise IosatError(
            f"{target.device} has completed nothing for {GIVE_UP_S:g} s, so it is stalled or its filesystem is frozen; "
            "the scratch file goes when it answers"
        )
    return f"waiting for {target.device}, which is completing nothing"


def fill_reporter(report: Callable[[str], None]) -> Callable[[float], None]:
    """Tells how far a scratch file is written, no more often than is useful."""
    next_s = 0.0

    def on_progress(share: float) -> None:
        nonlocal next_s
        if (now_s := time.monotonic()) >= next_s:
            next_s = now_s + REPORT_S
            report(f"writing the scratch file, {share:.0%}")

    return on_progress
