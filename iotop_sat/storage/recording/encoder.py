"""Encodes samples as lines of the current recording version."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence

from iotop_sat.data.events import Event
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.samples import Sample
from iotop_sat.storage import codec
from iotop_sat.storage.recording.format import DEVICE_GAUGES, EVENT_TYPES, SYSTEM_GAUGES

_TAGS = {event_type: tag for tag, event_type in EVENT_TYPES.items()}


def _row(old: Sequence[int | None] | None, new: Sequence[int | None], gauges: Collection[int]) -> list[int | None]:
    """Return counters as differences from `old` and gauges as absolute values, without trailing zeros."""
    row = list(new)
    for index, (before, after) in enumerate(zip(old or (), new)):
        if before is not None and after is not None and index not in gauges:
            row[index] = after - before
    while row and row[-1] == 0:
        row.pop()
    return row


def _without_arguments(event: Event) -> Event:
    """Return the event with the command lines of its processes removed."""

    def blanked(processes: tuple[ProcessIo, ...]) -> tuple[ProcessIo, ...]:
        return tuple(process._replace(command="") for process in processes)

    if isinstance(event, ProcessScan):
        return event._replace(processes=blanked(event.processes), brief=blanked(event.brief))
    return event


class Encoder:
    """Encodes samples in order. Each line stores its counters as differences from the previous sample."""

    def __init__(self) -> None:
        self._last = Sample(0, 0, {})
        self._number = 0

    def line(self, sample: Sample) -> bytes:
        last, self._last = self._last, sample
        optional = {
            # A device with requests in flight is always listed. The decoder can then assume 0 in flight for the rest,
            # so a lost line cannot leave a device looking stuck.
            "c": {
                name: _row(last.counters.get(name), counters, DEVICE_GAUGES)
                for name, counters in sample.counters.items()
                if counters != last.counters.get(name) or counters.in_flight
            },
            "gone": sorted(last.counters.keys() - sample.counters.keys()),
            "s": _row(last.system, sample.system, SYSTEM_GAUGES),
            "spreads": dict(sample.spreads),
            "traced": codec.encode(sample.traced),
            "records": codec.encode(sample.records),
            "events": [{_TAGS[type(event)]: codec.encode(_without_arguments(event))} for event in sample.events],
        }
        line = {"n": self._number, "t": [sample.monotonic_s, sample.wall_s]}
        self._number += 1
        kept = {key: value for key, value in optional.items() if value}
        return json.dumps({**line, **kept}, separators=(",", ":")).encode() + b"\n"
