"""Decodes the lines of a recording, of any released version, into samples.

Samples are numbered, so a lost or damaged line is detected.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, Optional

from iotop_sat.collect.collectors import all_collectors
from iotop_sat.data.events import Event, Gap
from iotop_sat.data.samples import Sample, Spread, Spreads, Traced
from iotop_sat.data.targets import Targets
from iotop_sat.storage import codec
from iotop_sat.storage.recording.format import EVENT_TYPES, version_of
from iotop_sat.storage.recording.totals import CounterTotals, Version1Totals

MAX_UNKNOWN_TAGS = 5  # limits the unknown tags counted by name, because a damaged file could have any number
OTHER_TAGS = "others"
MAX_UPTIME_S = 1e10  # about 300 years; a larger monotonic time means that the line is damaged

_COUNTER_KEYS = frozenset({"n", "t", "c", "gone", "s"})
_SAMPLE_KEYS = _COUNTER_KEYS | {"spreads", "traced", "events"}
_SpreadRow = Optional[tuple[tuple[tuple[int, int, int], ...], Optional[float], bool]]


def _as_object(value: object) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def _tagged_events(value: object) -> list[tuple[str, object]]:
    if not isinstance(value, list):
        raise ValueError("not a list")
    return [pair for item in value for pair in _as_object(item).items()]


def _tagged_records(line: Mapping[str, Any]) -> list[tuple[str, object]]:
    """Return a line's (tag, record) pairs. Version 1 stored its only record, `limits`, as a top-level key."""
    top_level = [(key, value) for key, value in line.items() if key not in _SAMPLE_KEYS and key != "records"]
    return top_level + list(_as_object(line.get("records", {})).items())


def _spreads(value: object) -> Spreads:
    rows = codec.decode(tuple[_SpreadRow, _SpreadRow], value)
    return Spreads(*(Spread(*row) if row else None for row in rows))


def events_of(line: object, tags: Container[str] = EVENT_TYPES) -> tuple[Event, ...]:
    """Return the events of a parsed line that have these tags. Raise ValueError if any is invalid."""
    tagged = _tagged_events(_as_object(line).get("events", []))
    return tuple(codec.decode(EVENT_TYPES[tag], body) for tag, body in tagged if tag in tags)


class Decoder:
    """Decodes one recording in order, and counts the lines and tags that it could not read."""

    def __init__(self, only_counters: bool = False) -> None:
        """With `only_counters`, skip all but the counters and the devices, which saves most of the time."""
        self._only_counters = only_counters
        self.skipped = 0  # damaged lines
        self.unknown: Counter[str] = Counter()  # events and records with unknown tags, perhaps from a newer iosat
        self._record_types = {collector.record.key: collector.record.value_type for collector in all_collectors()}
        self._totals = CounterTotals()
        self._next_number = 0

    def samples(self, lines: Iterable[str]) -> Iterator[Sample]:
        """Yield a sample for each valid line. Concatenated recordings are read as one, with a Gap at each join."""
        join_events: tuple[Event, ...] = ()
        for text in lines:
            if not text.startswith('{"n"') and (version := version_of(text)):
                if self._next_number:
                    join_events = (Gap(0, damaged=True), Targets())
                self._totals, self._next_number = Version1Totals() if version == 1 else CounterTotals(), 0
                continue
            if not text or text.isspace():
                continue
            try:
                sample = self._sample(_as_object(json.loads(text)))
            except (ValueError, RecursionError):
                self.skipped += 1
                continue
            yield sample._replace(events=(*join_events, *sample.events)) if join_events else sample
            join_events = ()

    def _sample(self, line: Mapping[str, Any]) -> Sample:
        """Decode one line. If it is invalid, raise ValueError and leave the decoder's state unchanged."""
        if self._only_counters:
            seen = [{tag: body} for tag, body in _tagged_events(line.get("events", [])) if tag == "DevicesSeen"]
            line = {key: line[key] for key in line.keys() & _COUNTER_KEYS} | {"events": seen}
        number = codec.decode(int, line.get("n"))
        monotonic_s, wall_s = codec.decode(tuple[float, float], line.get("t"))
        if monotonic_s > MAX_UPTIME_S:
            raise ValueError("not a time")
        tagged_events, tagged_records = _tagged_events(line.get("events", [])), _tagged_records(line)
        events, types = events_of(line), self._record_types
        records = {key: codec.decode(types[key], body) for key, body in tagged_records if key in types}
        spreads = {name: _spreads(rows) for name, rows in _as_object(line.get("spreads", {})).items()}
        traced = codec.decode(dict[str, Traced], line.get("traced", {}))
        gone = codec.decode(tuple[str, ...], line.get("gone", []))
        after_loss = number != self._next_number
        counters, system = self._totals.add(_as_object(line.get("c", {})), gone, line.get("s", []), after_loss)

        if after_loss:
            events = (Gap(max(0, number - self._next_number), damaged=True), *events)
        self._next_number = number + 1
        self._count_unknown(tag for tag, _ in tagged_events if tag not in EVENT_TYPES)
        self._count_unknown(key for key, _ in tagged_records if key not in types)
        return Sample(
            monotonic_s, wall_s, counters, system, events=events, spreads=spreads, traced=traced, records=records
        )

    def _count_unknown(self, tags: Iterable[str]) -> None:
        for tag in tags:
            is_counted_by_name = tag in self.unknown or len(self.unknown) < MAX_UNKNOWN_TAGS
            self.unknown[tag if is_counted_by_name else OTHER_TAGS] += 1
