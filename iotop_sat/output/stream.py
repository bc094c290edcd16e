"""Prints a source's snapshots to stdout. Output is queued, so a blocked pipe never delays sampling."""

from __future__ import annotations

import contextlib
import sys
from collections import deque
from collections.abc import Callable

from iotop_sat.base.units import MIB, printable
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.sources.sampled import SampledSource

MAX_BACKLOG_CHARS = 16 * MIB  # limits the memory used by unprinted output; further intervals are dropped


def warn(message: str) -> None:
    with contextlib.suppress(OSError):  # keep monitoring even if stderr is a log file on a full disk
        print(f"iosat: {printable(message)}", file=sys.stderr, flush=True)


def print_samples(source: SampledSource, format_snapshot: Callable[[Snapshot], str]) -> None:
    """Start the source, and print each snapshot until the source is complete."""
    backlog: deque[str] = deque()
    dropped = reported = 0

    def deliver(snapshot: Snapshot) -> None:
        nonlocal dropped
        text = format_snapshot(snapshot)
        if len(backlog) * len(text) > MAX_BACKLOG_CHARS:
            dropped += 1
        else:
            backlog.append(text)

    source.deliver = deliver
    source.start()
    while not source.complete or backlog:
        if not backlog:
            source.wait_for_change()
        while backlog:
            sys.stdout.write(backlog.popleft())
            sys.stdout.flush()
        while source.notices:
            warn(source.notices.popleft())
        if dropped > reported:
            warn(f"{dropped - reported} intervals were not printed, because nothing was reading them")
            reported = dropped
    if source.failure:
        raise source.failure
