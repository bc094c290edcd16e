"""Tracks which devices exist, how they are stacked, and the history of each."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence

from iotop_sat.data.events import ClassDeclared
from iotop_sat.data.history import LevelsLearned
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Interval
from iotop_sat.data.settings import Settings
from iotop_sat.data.targets import Targets
from iotop_sat.judge.before_launch import learn_since_boot
from iotop_sat.judge.device import Device, SampleContext
from iotop_sat.judge.peers import Peers
from iotop_sat.judge.reading import Reading
from iotop_sat.measure import stack
from iotop_sat.measure.device_class import class_of, declared_classes
from iotop_sat.measure.instants import Period
from iotop_sat.measure.workload import Workload

MAX_ABSENT_DEVICES = 1024  # missing devices are kept up to this number, because `iostat -z` omits idle devices


class Devices:
    """Keeps the metadata and the Device object of each device, from when it appears until it is removed."""

    def __init__(self, declared: tuple[ClassDeclared, ...] = ()) -> None:
        self.peers = Peers()
        self.declared = declared
        self.settings = Settings()
        self._devices: dict[str, Device] = {}
        self._metadata: dict[str, DeviceMetadata] = {}
        self._shared_metadata: Mapping[str, DeviceMetadata] | None = None
        self._classed_metadata: Mapping[str, DeviceMetadata] | None = None

    @property
    def metadata(self) -> Mapping[str, DeviceMetadata]:
        """Return a copy of the metadata that is never modified. Snapshots share it until a device changes."""
        if self._shared_metadata is None:
            self._shared_metadata = dict(self._metadata)
        return self._shared_metadata

    def describe(self, metadata: DeviceMetadata) -> None:
        old = self._metadata.get(metadata.name)
        if old and old.diskseq is not None and old.diskseq != metadata.diskseq:
            self._forget([metadata.name])  # a different disk has taken the same name
        self._metadata[metadata.name], self._shared_metadata = metadata, None
        if metadata.name in self._devices:
            self._devices[metadata.name].describe(metadata)

    def declare(self, declared: ClassDeclared) -> None:
        self.declared, self._classed_metadata = (*self.declared, declared), None

    def configure(self, settings: Settings) -> None:
        self.settings, self._classed_metadata = settings, None

    def get(self, name: str) -> Device | None:
        return self._devices.get(name)

    def device(self, name: str, interval: Interval) -> Device:
        """Return the device, adding it if it is new."""
        if name not in self._devices:
            if name not in self._metadata:
                self.describe(stack.guess_metadata(name, interval.deltas))
            self._devices[name], self._classed_metadata = Device(self._metadata[name]), None
        return self._devices[name]

    def add_new(self, interval: Interval) -> None:
        """Add the devices that are new in this interval, and learn their averages since boot."""
        for name in (*interval.since_boot, *sorted(interval.deltas.keys() - self._devices.keys())):
            self.device(name, interval)
        if self._classed_metadata is not self.metadata:
            self._classify()
        for name, totals in interval.since_boot.items():
            device = self._devices[name]
            # A loop device keeps its counters when its backing file changes, so their average may be for another disk.
            if device.metadata.kind != "loop" or device.metadata.diskseq is None:
                device.since_boot = stack.with_flushes_below(name, interval.since_boot, self._metadata) or totals
                learn_since_boot(device.normal, device.since_boot, device.device_class)
                device.reset_shown_baselines()

    def restore(self, learned: LevelsLearned, interval: Interval) -> None:
        if learned.device not in self._metadata:
            return
        device = self.device(learned.device, interval)
        device.identity, device.normal.is_changed = learned.identity, True
        if learned.levels or learned.is_checkpoint:
            device.normal.restore(learned.levels, replaces_all=learned.is_checkpoint)
            device.reset_shown_baselines()
        self.peers.restore_totals(learned.device, learned.totals)

    def checkpoint(self, only_changed: bool) -> list[LevelsLearned]:
        """Return what has been learned about each device, for the recorder to keep."""
        return [
            LevelsLearned(
                name, each.identity, each.normal.stored(), () if only_changed else self.peers.stored_totals(name), True
            )
            for name, each in self._devices.items()
            if each.normal.is_changed or not only_changed
        ]

    def step(
        self,
        interval: Interval,
        period: Period,
        under_own_load: Container[str],
        fsyncs_and_nfs_calls: Mapping[str, Sequence[Workload]],
        on_failure: Callable[[str, Exception], None],
    ) -> dict[str, Reading]:
        self.peers.add(interval, self._has_problem)
        context, readings = (
            SampleContext(interval, period, self.peers, under_own_load, fsyncs_and_nfs_calls, on_failure),
            {},
        )
        for name, delta in interval.deltas.items():
            device = self._devices[name]
            if device.metadata.is_counted_below:
                is_head = device.metadata.kind == "disk"
                summed = stack.with_paths_summed(device.metadata, interval.deltas) if is_head else None
                delta = summed or stack.with_flushes_below(name, interval.deltas, self._metadata)
            readings[name] = device.step(delta, context)
        if len(self._devices) > len(readings) + MAX_ABSENT_DEVICES:
            self._forget(self._devices.keys() - readings.keys())
        return readings

    def _has_problem(self, name: str) -> bool:
        last = self._devices[name].last
        return last is not None and last.state.is_alarm

    def store_readings(self, readings: Mapping[str, Reading]) -> None:
        """Store each device's final reading, which includes the state set by alerts."""
        for name, reading in readings.items():
            self._devices[name].last = reading

    def keep_only(self, present: Collection[str]) -> None:
        if len(self._metadata) > len(present):
            self._forget([name for name in self._metadata if name not in present])

    def _classify(self) -> None:
        """Work out every device's class and peers again, because both depend on the other devices."""
        metadata = self._classed_metadata = self.metadata
        self.peers.regroup(metadata)
        # Later ones win: --class for unknown disks, the configuration file, --class for targets, and the screen.
        configured = [ClassDeclared(name, Targets(globs=(glob,))) for glob, name in self.settings.classes]
        in_order = sorted([*configured, *self.declared], key=lambda each: each.targets is not None)
        declared = {disk: kind for each in in_order for disk, kind in declared_classes(each, metadata).items()}
        for name, device in self._devices.items():
            device.device_class = class_of(name, metadata, declared)

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._metadata.pop(name, None)
            self._devices.pop(name, None)
        self._shared_metadata = None
