"""The recording format: a header line and then a JSON object for each frame, in a gzip stream.

A frame's counters are differences from the frame before, and it names only the devices that
changed. Frames are numbered, so a lost or damaged line is noticed. docs/formats.md has the keys.
"""

from __future__ import annotations

import json
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Optional

from iotop_sat.base.errors import IosatError
from iotop_sat.data import events
from iotop_sat.data.frames import Counters, Frame, LimitUse, Spread, Spreads, SystemCounters, Traced
from iotop_sat.data.processes import WhoScanned
from iotop_sat.storage import codec

FORMAT = "iosat-recording"
VERSION = 1
HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"

_EVENTS: dict[str, Any] = {kind.__name__: kind for kind in typing.get_args(events.Event)}
_SpreadRow = Optional[tuple[tuple[tuple[int, int, int], ...], Optional[float], bool]]
_Numbers = Sequence[Optional[int]]
_ALWAYS_COUNTED = [Counters._fields.index(name) for name in ("reads", "read_sectors", "writes", "write_sectors")]


def _difference(old: _Numbers | None, new: _Numbers) -> list[int | None]:
    """Zeros at the end are left out."""
    changes = [b if a is None or b is None else b - a for a, b in zip(old or [None] * len(new), new)]
    while changes and changes[-1] == 0:
        changes.pop()
    return changes


def _sum(old: _Numbers | None, changes: object, length: int) -> list[Any]:
    if not isinstance(changes, list) or len(changes) > length:
        raise ValueError("not a list of counters")
    if not set(map(type, changes)) <= {int, type(None)}:
        raise ValueError("not whole numbers")
    padded = changes + [0] * (length - len(changes))
    totals = [b if a is None or b is None else a + b for a, b in zip(old or [None] * length, padded)]
    if max(map(abs, filter(None, totals)), default=0) >> 65:
        raise ValueError("larger than any counter")
    return totals


def _without_arguments(event: events.Event) -> events.Event:
    if isinstance(event, WhoScanned):
        return event._replace(processes=tuple(process._replace(command="") for process in event.processes))
    return event


class Encoder:
    def __init__(self) -> None:
        self._last = Frame(0, 0, {})
        self._number = 0

    def line(self, frame: Frame) -> bytes:
        last, self._last = self._last, frame
        old = last.counters
        record = {
            "n": self._number,
            "t": [frame.monotonic_s, frame.wall_s],
            "c": {
                name: _difference(old.get(name), counters)
                for name, counters in frame.counters.items()
                if counters != old.get(name)
            },
            "gone": sorted(old.keys() - frame.counters.keys()),
            "s": _difference(last.system, frame.system),
            "limits": codec.encode(frame.limits),
            "spreads": dict(frame.spreads),
            "traced": {disk: codec.encode(traced) for disk, traced in frame.traced.items()},
            "events": [{type(event).__name__: codec.encode(_without_arguments(event))} for event in frame.events],
        }
        self._number += 1
        kept = {key: value for key, value in record.items() if value or key == "n"}
        return json.dumps(kept, separators=(",", ":")).encode() + b"\n"


def is_header(line: str) -> bool:
    """Raises IosatError for a recording that this version cannot read."""
    if FORMAT not in line[:200]:
        return False
    try:
        header = json.loads(line)
        is_ours, version = header["format"] == FORMAT, header["version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
    if is_ours and version != VERSION:
        raise IosatError(f"this is a recording of version {version}, and iosat reads {VERSION}; upgrade iosat")
    return bool(is_ours)


def _table(value: object) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def _events(value: object) -> tuple[events.Event, ...]:
    if not isinstance(value, list):
        raise ValueError("not a list")
    tagged = (pair for item in value for pair in _table(item).items())
    return tuple(codec.decode(_EVENTS[tag], body) for tag, body in tagged if tag in _EVENTS)


def _spreads(value: object) -> Spreads:
    rows = codec.decode(tuple[_SpreadRow, _SpreadRow], value)
    return Spreads(*(Spread(*row) if row else None for row in rows))


class Decoder:
    def __init__(self) -> None:
        self.skipped = 0
        self._last = Frame(0, 0, {})
        self._next_number = 0

    def frames(self, lines: Iterable[str]) -> Iterator[Frame]:
        """The frames after the header. Recordings that were joined end to end read as one."""
        for line in lines:
            if not line.startswith('{"n"') and is_header(line):
                self._last, self._next_number = Frame(0, 0, {}), -1
                continue
            try:
                record = _table(json.loads(line))
                number, frame = codec.decode(int, record.get("n")), self._frame(record)
            except (ValueError, RecursionError):
                self.skipped += bool(line.strip())
                continue
            if number != self._next_number:
                missing = max(0, number - self._next_number) if self._next_number >= 0 else 0
                frame = frame._replace(events=(events.Gap(missing, damaged=True), *frame.events))
            self._last, self._next_number = frame, number + 1
            yield frame

    def _frame(self, record: Mapping[str, Any]) -> Frame:
        counters = dict(self._last.counters)
        for name in codec.decode(tuple[str, ...], record.get("gone", [])):
            counters.pop(name, None)
        for name, changes in _table(record.get("c", {})).items():
            totals = _sum(counters.get(name), changes, len(Counters._fields))
            if any(totals[index] is None for index in _ALWAYS_COUNTED):
                raise ValueError("a counter that every kernel has is missing")
            counters[name] = Counters._make(totals)
        system = _sum(self._last.system, record.get("s", []), len(SystemCounters._fields))
        monotonic_s, wall_s = codec.decode(tuple[float, float], record.get("t"))
        return Frame(
            monotonic_s,
            wall_s,
            counters,
            SystemCounters._make(None if value is None or value < 0 else value for value in system),
            _events(record.get("events", [])),
            codec.decode(tuple[LimitUse, ...], record.get("limits", [])),
            {name: _spreads(rows) for name, rows in _table(record.get("spreads", {})).items()},
            {disk: codec.decode(Traced, rows) for disk, rows in _table(record.get("traced", {})).items()},
        )
