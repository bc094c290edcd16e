"""Joins the ticks of several files, such as a log and its rotated copies, into one history."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from iotop_sat.data.events import Event
from iotop_sat.data.history import FileBegan
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample, Tick
from iotop_sat.sources.logs.log import LineCounts

_OVERLAP_WARNING = "the files overlap in time, and what they repeat is read once"


def origin_in(tick: Tick) -> Origin | None:
    return next((each for each in tick.events if isinstance(each, Origin)), None)


def joined(files: Iterable[Iterator[Tick]], line_counts: LineCounts) -> Iterator[Tick]:
    """Yield the files' ticks in turn, without those that an earlier file of the same host has covered."""
    read_until_s: dict[str | None, float] = {}  # by host
    last: Tick | None = None
    for number, ticks in enumerate(files):
        covered_s, origin, is_first = dict(read_until_s), Origin(), True
        carried: tuple[Event, ...] = ()  # the events of the ticks that were left out
        for tick in ticks:
            origin = origin_in(tick) or origin
            if tick.wall_s is not None and origin.has_dates:
                if tick.wall_s <= covered_s.get(origin.host, -math.inf):
                    line_counts.warn(_OVERLAP_WARNING)
                    carried += tick.events
                    continue
                read_until_s[origin.host] = max(tick.wall_s, read_until_s.get(origin.host, -math.inf))
            # Counters cannot be subtracted across the time between two files, so the judge must start afresh.
            if is_first and last and Sample in (type(tick), type(last)):
                carried = (FileBegan(run=str(number), boot=""), *carried)
            yield (last := tick._replace(events=(*carried, *tick.events)) if carried else tick)
            carried, is_first = (), False
