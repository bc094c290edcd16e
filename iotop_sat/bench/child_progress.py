"""Runs a benchmark in a child process, reports its progress, and detects when the disk under it stalls."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Generator
from typing import Any

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.target import LoadTarget

POLL_S = 0.1  # how often to check for a request to stop
GIVE_UP_S = 10.0  # abort after a stall this long, because there may be no user present to press Escape
REPORT_S = 0.25  # how often a child reports progress
MIN_STALL_S = 3.0  # report a stall after this long without completed I/O; pauses between steps are shorter
_DISK_CHECK_S = 1.0  # while the child sends nothing, read the disk's counters this often


def follow_child(work: Callable[[Send], None], first: Any) -> Generator[tuple[Any, float], None, None]:
    """Run `work` in a child process, and yield its latest message and that message's age in seconds.

    Yield at least every POLL_S, starting with `first`, until a message has `done` set. Closing the generator stops the
    child.
    """
    latest, received_s = first, time.monotonic()
    try:
        with contextlib.closing(Child(work)) as child:
            while not latest.done:
                yield latest, time.monotonic() - received_s
                with contextlib.suppress(TimeoutError):
                    latest, received_s = child.receive(POLL_S), time.monotonic()
    except OutOfResourcesError as error:
        raise OutOfResourcesError(f"the load cannot start: {error}") from None
    except EOFError:
        raise IosatError("the process that generated the load was killed; run the test again") from None
    yield latest, 0.0


def follow_child_and_disk(
    target: LoadTarget, work: Callable[[Send], None], first: Any
) -> Generator[tuple[Any, float], None, None]:
    """Run `work` like `follow_child`, but yield each message with the seconds since the disk last completed I/O.

    The age of a message cannot show a stall, because a disk that is merely slow also delays messages. The stall time is
    0 until it reaches MIN_STALL_S, and always 0 if the disks have no I/O counters.
    """
    meter, last_active_s = None, 0.0
    has_counters = bool(target.disks) and all(disk.accounted for disk in target.disks)
    with contextlib.closing(follow_child(work, first)) as updates:
        for update, silent_s in updates:
            now_s = time.monotonic()
            if not has_counters or silent_s < _DISK_CHECK_S:
                meter, last_active_s = None, now_s - silent_s
            elif meter is None:
                meter = Meter(target.roots)
            elif now_s >= meter.began_s + _DISK_CHECK_S:
                delta = meter.read().get(target.device or "")
                if delta is None or delta.requests or delta.flushes:
                    last_active_s = now_s
                meter = Meter(target.roots)
            yield update, now_s - last_active_s if has_counters and now_s - last_active_s >= MIN_STALL_S else 0.0


def check_stall(target: LoadTarget, stalled_s: float, give_up: bool = True) -> str:
    """Return a progress message for a stall time from `follow_child_and_disk`, or "" if there is no stall.

    Raise IosatError if `give_up` is set and the stall has lasted GIVE_UP_S.
    """
    if not stalled_s:
        return ""
    if give_up and stalled_s >= GIVE_UP_S:
        raise IosatError(
            f"{target.device} has completed nothing for {GIVE_UP_S:g} s, so it is stalled or its filesystem is frozen; "
            "the scratch file will be removed when the disk responds"
        )
    return f"waiting for {target.device}, which is not completing any requests"


def fill_reporter(report: Callable[[str], None]) -> Callable[[float], None]:
    """Return a callback that reports how much of the scratch file is written, at most once every REPORT_S."""
    next_s = 0.0

    def on_progress(share: float) -> None:
        nonlocal next_s
        if (now_s := time.monotonic()) >= next_s:
            next_s = now_s + REPORT_S
            report(f"writing the scratch file, {share:.0%}")

    return on_progress
