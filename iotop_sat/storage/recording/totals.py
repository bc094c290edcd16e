"""Adding up a recording's rows of differences into counters again. The two versions differ only here."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from iotop_sat.data.samples import Counters, SystemCounters
from iotop_sat.storage.recording.format import DEVICE_GAUGES, SYSTEM_GAUGES

_LARGEST = 1 << 65  # a counter has 64 bits, and a lost line may have held its wrap
_ALWAYS_COUNTED = [Counters._fields.index(name) for name in ("reads", "read_sectors", "writes", "write_sectors")]


def _added(old: Sequence[Any], row: object, gauges: Collection[int]) -> list[Any]:
    """Raises ValueError for a row that no encoder wrote."""
    if not isinstance(row, list) or len(row) > len(old) or not set(map(type, row)) <= {int, type(None)}:
        raise ValueError("not a row of counters")
    stored = row + [0] * (len(old) - len(row))
    try:
        totals = list(map(operator.add, old, stored))
    except TypeError:  # the first row, or a kernel that lacks some counters
        totals = [new if before is None or new is None else before + new for before, new in zip(old, stored)]
    for index in gauges:
        totals[index] = stored[index]
    if max(map(abs, filter(None, totals)), default=0) >= _LARGEST:
        raise ValueError("larger than any counter")
    return totals


class CounterTotals:
    """Owns the counters that a version 2 recording has reached. Its Decoder adds each line."""

    device_gauges: Collection[int] = DEVICE_GAUGES
    system_gauges: Collection[int] = SYSTEM_GAUGES

    def __init__(self) -> None:
        self._devices: dict[str, Counters] = {}
        self._system = SystemCounters()

    def add(
        self, rows: Mapping[str, object], gone: Collection[str], system_row: object, after_loss: bool
    ) -> tuple[dict[str, Counters], SystemCounters]:
        """Raises ValueError, and is then unchanged. `after_loss` says that the line before was lost."""
        devices = dict(self._devices)
        for name in gone:
            devices.pop(name, None)
        for name, row in rows.items():
            totals = _added(devices.get(name) or [None] * len(Counters._fields), row, self.device_gauges)
            if any(totals[index] is None for index in _ALWAYS_COUNTED):
                raise ValueError("a counter that every kernel has is missing")
            devices[name] = Counters._make(totals)
        self._system = SystemCounters._make(_added(self._system, system_row, self.system_gauges))
        self._devices = devices
        self._fix_gauges(rows.keys(), after_loss)
        return self._believed_devices(), self._believed_system()

    def _fix_gauges(self, listed: Collection[str], after_loss: bool) -> None:
        for name, counters in self._devices.items():
            if counters.in_flight and name not in listed:
                self._devices[name] = counters._replace(in_flight=0)

    def _believed_devices(self) -> dict[str, Counters]:
        return self._devices

    def _believed_system(self) -> SystemCounters:
        return SystemCounters._make(None if value is None or value < 0 else value for value in self._system)


class Version1Totals(CounterTotals):
    """Version 1 stored gauges as differences too, so one lost line leaves them all wrong by an unknown amount.

    They are then unknown. A device's becomes known again, as 0, when a frame finds it wholly at rest.
    """

    device_gauges = system_gauges = ()

    def __init__(self) -> None:
        super().__init__()
        self._adrift: set[str] = set()
        self._system_is_adrift = False

    def _fix_gauges(self, listed: Collection[str], after_loss: bool) -> None:
        if after_loss:
            self._adrift, self._system_is_adrift = set(self._devices), True
        for name in self._adrift.difference(listed):
            self._adrift.remove(name)
            if name in self._devices and self._devices[name].in_flight:
                self._devices[name] = self._devices[name]._replace(in_flight=0)

    def _believed_devices(self) -> dict[str, Counters]:
        unknown = {name: self._devices[name]._replace(in_flight=None) for name in self._adrift & self._devices.keys()}
        return {**self._devices, **unknown}

    def _believed_system(self) -> SystemCounters:
        system = super()._believed_system()
        if self._system_is_adrift:
            return system._replace(blocked_tasks=None, dirty_bytes=None, writeback_bytes=None)
        return system
