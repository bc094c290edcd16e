"""Rebuilds cumulative counters from the differences in a recording. Format versions 1 and 2 differ only here."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from iotop_sat.data.samples import Counters, SystemCounters
from iotop_sat.storage.recording.format import DEVICE_GAUGES, SYSTEM_GAUGES

_TOTAL_LIMIT = 1 << 65  # counters have 64 bits; 1 more is allowed, as a lost line may have held a wraparound
_REQUIRED_INDEXES = [Counters._fields.index(name) for name in ("reads", "read_sectors", "writes", "write_sectors")]


def _add_row(old: Sequence[Any], row: object, gauges: Collection[int]) -> list[Any]:
    """Return the totals `old` with a row of differences added. Raise ValueError if the row is not valid."""
    if not isinstance(row, list) or len(row) > len(old) or not set(map(type, row)) <= {int, type(None)}:
        raise ValueError("not a row of counters")
    stored = row + [0] * (len(old) - len(row))
    try:
        totals = list(map(operator.add, old, stored))
    except TypeError:  # the first row, or a kernel that lacks some counters
        totals = [new if before is None or new is None else before + new for before, new in zip(old, stored)]
    for index in gauges:
        totals[index] = stored[index]
    if max(map(abs, filter(None, totals)), default=0) >= _TOTAL_LIMIT:
        raise ValueError("larger than any counter")
    return totals


class CounterTotals:
    """The running counter totals of a version 2 recording. The Decoder adds each line to them."""

    device_gauges: Collection[int] = DEVICE_GAUGES
    system_gauges: Collection[int] = SYSTEM_GAUGES

    def __init__(self) -> None:
        self._devices: dict[str, Counters] = {}
        self._system = SystemCounters()

    def add(
        self, rows: Mapping[str, object], gone: Collection[str], system_row: object, after_loss: bool
    ) -> tuple[dict[str, Counters], SystemCounters]:
        """Add one line's rows and return the new totals. `after_loss` means that the previous line was lost.

        If a row is invalid, raise ValueError and leave the totals unchanged.
        """
        devices = dict(self._devices)
        for name in gone:
            devices.pop(name, None)
        for name, row in rows.items():
            totals = _add_row(devices.get(name) or [None] * len(Counters._fields), row, self.device_gauges)
            if any(totals[index] is None for index in _REQUIRED_INDEXES):
                raise ValueError("a counter that every kernel has is missing")
            devices[name] = Counters._make(totals)
        self._system = SystemCounters._make(_add_row(self._system, system_row, self.system_gauges))
        self._devices = devices
        self._fix_gauges(rows.keys(), after_loss)
        return self._reported_devices(), self._reported_system()

    def _fix_gauges(self, listed: Collection[str], after_loss: bool) -> None:
        """Set in_flight to 0 for the devices that the line does not list, as the encoder lists all the others."""
        for name, counters in self._devices.items():
            if counters.in_flight and name not in listed:
                self._devices[name] = counters._replace(in_flight=0)

    def _reported_devices(self) -> dict[str, Counters]:
        return self._devices

    def _reported_system(self) -> SystemCounters:
        return SystemCounters._make(None if value is None or value < 0 else value for value in self._system)


class Version1Totals(CounterTotals):
    """The running counter totals of a version 1 recording.

    Version 1 also stored gauges as differences, so one lost line makes every gauge wrong by an unknown amount. The
    gauges are then reported as None. A device's in_flight becomes known again, as 0, at the first sample in which the
    device is completely idle.
    """

    device_gauges = system_gauges = ()

    def __init__(self) -> None:
        super().__init__()
        self._unknown_in_flight: set[str] = set()
        self._are_system_gauges_unknown = False

    def _fix_gauges(self, listed: Collection[str], after_loss: bool) -> None:
        if after_loss:
            self._unknown_in_flight, self._are_system_gauges_unknown = set(self._devices), True
        for name in self._unknown_in_flight.difference(listed):
            self._unknown_in_flight.remove(name)
            if name in self._devices and self._devices[name].in_flight:
                self._devices[name] = self._devices[name]._replace(in_flight=0)

    def _reported_devices(self) -> dict[str, Counters]:
        unknown = {
            name: self._devices[name]._replace(in_flight=None)
            for name in self._unknown_in_flight & self._devices.keys()
        }
        return {**self._devices, **unknown}

    def _reported_system(self) -> SystemCounters:
        system = super()._reported_system()
        if self._are_system_gauges_unknown:
            return system._replace(blocked_tasks=None, dirty_bytes=None, writeback_bytes=None)
        return system
