"""Printing a source's snapshots. A reader that stops reading never holds up the sampling."""

from __future__ import annotations

import queue
import sys
from collections.abc import Callable

from iotop_sat.base.units import MIB, printable
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.sources.sampled import SampledSource

MAX_BACKLOG_CHARS = 16 * MIB


def warn(message: str) -> None:
    print(f"iosat: {printable(message)}", file=sys.stderr, flush=True)


def print_samples(source: SampledSource, format_one: Callable[[Snapshot], str]) -> None:
    """Start the source, and return when it is complete."""
    backlog: queue.SimpleQueue[str] = queue.SimpleQueue()
    dropped = reported = 0

    def deliver(snapshot: Snapshot) -> None:
        nonlocal dropped
        text = format_one(snapshot)
        if backlog.qsize() * len(text) > MAX_BACKLOG_CHARS:
            dropped += 1
        else:
            backlog.put(text)

    def wake() -> None:
        if source.notices or source.complete:
            backlog.put("")

    source.deliver, source.on_change = deliver, wake
    source.start()
    while not (source.complete and backlog.empty()):
        sys.stdout.write(backlog.get())
        sys.stdout.flush()
        while source.notices:
            warn(source.notices.popleft())
        if dropped > reported and backlog.empty():
            warn(f"{dropped - reported} intervals were not printed, because nothing was reading them")
            reported = dropped
    if source.failure:
        raise source.failure
