"""Lines of any released version as frames. Frames are numbered, so a lost or damaged line is noticed."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Optional

from iotop_sat.collect.collectors import all_collectors
from iotop_sat.data.events import Event, Gap
from iotop_sat.data.samples import Sample, Spread, Spreads, Traced
from iotop_sat.data.targets import Targets
from iotop_sat.storage import codec
from iotop_sat.storage.recording.format import EVENT_TYPES, version_of
from iotop_sat.storage.recording.totals import CounterTotals, Version1Totals

MAX_UNKNOWN_TAGS = 5  # that are counted by name; a damaged file could have any number
OTHER_TAGS = "others"
LONGEST_UPTIME_S = 1e10  # three centuries

_SAMPLE_KEYS = frozenset({"n", "t", "c", "gone", "s", "spreads", "traced", "events"})
_SpreadRow = Optional[tuple[tuple[tuple[int, int, int], ...], Optional[float], bool]]


def _table(value: object) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def _tagged_events(value: object) -> list[tuple[str, object]]:
    if not isinstance(value, list):
        raise ValueError("not a list")
    return [pair for item in value for pair in _table(item).items()]


def _tagged_records(line: Mapping[str, Any]) -> list[tuple[str, object]]:
    """Version 1 kept its one record, `limits`, among the frame's own keys."""
    loose = [(key, value) for key, value in line.items() if key not in _SAMPLE_KEYS and key != "records"]
    return loose + list(_table(line.get("records", {})).items())


def _spreads(value: object) -> Spreads:
    rows = codec.decode(tuple[_SpreadRow, _SpreadRow], value)
    return Spreads(*(Spread(*row) if row else None for row in rows))


class Decoder:
    """Owns the place reached in one recording, and the count of what could not be read."""

    def __init__(self) -> None:
        self.skipped = 0  # damaged lines
        self.unknown: Counter[str] = Counter()  # events and records by tag, as a newer iosat may have written
        self._record_types = {collector.record.key: collector.record.value_type for collector in all_collectors()}
        self._totals = CounterTotals()
        self._next_number = 0

    def samples(self, lines: Iterable[str]) -> Iterator[Sample]:
        """Recordings that were joined end to end read as one."""
        at_join: tuple[Event, ...] = ()
        for text in lines:
            if not text.startswith('{"n"') and (version := version_of(text)):
                if self._next_number:
                    at_join = (Gap(0, damaged=True), Targets())
                self._totals, self._next_number = Version1Totals() if version == 1 else CounterTotals(), 0
                continue
            if not text or text.isspace():
                continue
            try:
                sample = self._sample(_table(json.loads(text)))
            except (ValueError, RecursionError):
                self.skipped += 1
                continue
            yield sample._replace(events=(*at_join, *sample.events)) if at_join else sample
            at_join = ()

    def _sample(self, line: Mapping[str, Any]) -> Sample:
        """Raises ValueError, before anything is changed."""
        number = codec.decode(int, line.get("n"))
        monotonic_s, wall_s = codec.decode(tuple[float, float], line.get("t"))
        if monotonic_s > LONGEST_UPTIME_S:
            raise ValueError("not a time")
        tagged_events, tagged_records = _tagged_events(line.get("events", [])), _tagged_records(line)
        events = tuple(codec.decode(EVENT_TYPES[tag], body) for tag, body in tagged_events if tag in EVENT_TYPES)
        types = self._record_types
        records = {key: codec.decode(types[key], body) for key, body in tagged_records if key in types}
        spreads = {name: _spreads(rows) for name, rows in _table(line.get("spreads", {})).items()}
        traced = codec.decode(dict[str, Traced], line.get("traced", {}))
        gone = codec.decode(tuple[str, ...], line.get("gone", []))
        after_loss = number != self._next_number
        counters, system = self._totals.add(_table(line.get("c", {})), gone, line.get("s", []), after_loss)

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
            has_room = tag in self.unknown or len(self.unknown) < MAX_UNKNOWN_TAGS
            self.unknown[tag if has_room else OTHER_TAGS] += 1
