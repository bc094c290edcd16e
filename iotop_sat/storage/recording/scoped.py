"""Removes everything about other disks from the samples of a recording that was made for some targets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from iotop_sat.data import health
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.events import BaselinesSet, DevicesSeen, Event
from iotop_sat.data.history import HistoryRead, LevelsLearned
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.samples import Sample
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.measure import stack
from iotop_sat.measure.cgroup_paths import is_within

T = TypeVar("T")


class ScopedSamples:
    """Keeps the targets, the devices that share a disk with them, and what concerns the whole machine."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._metadata: dict[str, DeviceMetadata] = {}
        self._devices = set(targets.devices)

    def filtered(self, sample: Sample) -> Sample:
        events = filter(None, map(self._event, sample.events))
        records = {key: self._record(key, record) for key, record in sample.records.items()}
        return sample._replace(
            events=tuple(events),  # first, because an event may add devices
            counters=self._by_device(sample.counters),
            spreads=self._by_device(sample.spreads),
            traced=self._by_device(sample.traced),
            records={key: record for key, record in records.items() if record},
        )

    def _by_device(self, values: Mapping[str, T]) -> dict[str, T]:
        return {name: value for name, value in values.items() if name in self._devices}

    def _on_devices(
        self, items: Iterable[T], device_of: Callable[[Any], str] = lambda each: each.device
    ) -> tuple[T, ...]:
        return tuple(each for each in items if device_of(each) in self._devices)

    def _concerns(self, devices: Iterable[str | None], mount: str | None = None) -> bool:
        """Return whether something is on a target. If its place is unknown, it may be."""
        known = set(filter(None, devices))
        return bool(known & self._devices) or mount in self._targets.mounts or not (known or mount)

    def _event(self, event: Event) -> Event | None:
        if isinstance(event, DevicesSeen):
            return self._describe(event)
        if isinstance(event, (BaselinesSet, LevelsLearned)):
            return event if event.device in self._devices else None
        if isinstance(event, IoTraced):
            return event._replace(uses=self._on_devices(event.uses))
        if isinstance(event, ProcessScan):
            return self._scan(event)
        if isinstance(event, ArchiveRead):
            return event._replace(devices=self._by_device(event.devices))
        if isinstance(event, HistoryRead):
            own = (each for each in event.incidents if self._concerns(each.devices_now or each.devices, each.mount))
            return event._replace(incidents=tuple(own))
        return event

    def _describe(self, seen: DevicesSeen) -> DevicesSeen:
        self._metadata.update((each.name, each) for each in seen.metadata)
        named = [name for name, each in self._metadata.items() if self._targets.include(each)]
        added = stack.related(named, self._metadata) - self._devices
        self._devices |= added
        changed = added | self._devices.intersection(each.name for each in seen.metadata)
        return DevicesSeen(tuple(each for name, each in self._metadata.items() if name in changed))

    def _scan(self, scan: ProcessScan) -> ProcessScan:
        def own(processes: Iterable[ProcessIo]) -> tuple[ProcessIo, ...]:
            # A process that uses other disks too keeps their names, because its bytes cannot be split between them.
            return tuple(
                each._replace(only_files=self._on_devices(each.only_files, lambda pair: pair[0]))
                for each in processes
                if self._concerns(each.devices)
            )

        scan = scan._replace(
            processes=own(scan.processes), brief=own(scan.brief), cgroups=self._on_devices(scan.cgroups)
        )
        if scan.control is None:
            return scan
        paths = {*(each.cgroup for each in (*scan.processes, *scan.brief)), *(each.path for each in scan.cgroups)}
        settings = (
            each._replace(limits=self._on_devices(each.limits, lambda limit: limit[0]))
            for each in scan.control.cgroups
            if any(is_within(path, each.path) for path in paths)
        )
        return scan._replace(control=scan.control._replace(cgroups=tuple(settings)))

    def _record(self, key: str, record: Any) -> Any:
        if key == health.BLOCKED_TASKS.key:
            return record._replace(tasks=tuple(each for each in record.tasks if self._concerns([each.device])))
        if key == health.FILESYSTEMS.key:
            return tuple(each for each in record if self._concerns(each.devices, each.mount))
        if key == health.STACKS.key:
            return tuple(
                each
                for each in record
                if self._concerns([each.device, *each.members]) or each.mount in self._targets.mounts
            )
        if type(record) is tuple:  # one item for each device
            return tuple(each for each in record if self._concerns([each.device]))
        return record
