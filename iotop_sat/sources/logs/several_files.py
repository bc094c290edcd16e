"""Joins the ticks of several files, such as a log and its rotated copies, into one history."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from iotop_sat.data.events import Event
from iotop_sat.data.history import FileBegan
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample, Tick
from iotop_sat.sources.logs.log import LineCounts

_REPEAT_WARNING = "the files repeat some intervals, which are read once"
_OVERLAP_WARNING = "the files overlap in time with different figures, so they are judged one after another"


def origin_in(tick: Tick) -> Origin | None:
    return next((each for each in tick.events if isinstance(each, Origin)), None)


def _fingerprint(tick: Tick) -> int:
    """Return a hash of the time and the figures. Use rates, as the length of a file's first interval is assumed."""
    if isinstance(tick, Sample):
        return hash((tick.wall_s, *tick.counters.items()))
    totals = ((name, each.requests, each.total_latency_ms or 0) for name, each in tick.deltas.items() if each)
    return hash((tick.wall_s, *((name, *(f"{each / tick.elapsed_s:.5g}" for each in rest)) for name, *rest in totals)))


def joined(files: Iterable[Iterator[Tick]], line_counts: LineCounts) -> Iterator[Tick]:
    """Yield the files' ticks in turn, without those that an earlier file of the same host has exactly."""
    seen: dict[tuple[str | None, int], int] = {}  # the number of the file, by host and fingerprint
    last: Tick | None = None
    origin = Origin()
    for number, ticks in enumerate(files):
        last_host, is_first = origin.host, True
        carried: tuple[Event, ...] = ()  # the events of the ticks that were left out
        for tick in ticks:
            origin = origin_in(tick) or origin
            if tick.wall_s is not None and seen.setdefault((origin.host, _fingerprint(tick)), number) != number:
                line_counts.warn(_REPEAT_WARNING)
                carried += tick.events
                continue
            if is_first and last:
                goes_back = origin.has_dates and (tick.wall_s or math.inf) <= (last.wall_s or 0)
                if goes_back and origin.host == last_host:
                    line_counts.warn(_OVERLAP_WARNING)
                # The judge also starts afresh at counters, which cannot be subtracted across two files.
                if goes_back or Sample in (type(tick), type(last)):
                    carried = (FileBegan(run=str(number), boot=""), *carried)
            yield (last := tick._replace(events=(*carried, *tick.events)) if carried else tick)
            carried, is_first = (), False
