"""All the devices: which there are, how they are stacked, and what is remembered of each."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence

from iotop_sat.data.events import ClassDeclared
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Interval
from iotop_sat.judge.device import Device, Surroundings
from iotop_sat.judge.past import learn_since_boot
from iotop_sat.judge.peers import Peers
from iotop_sat.judge.reading import Reading
from iotop_sat.measure import stack
from iotop_sat.measure.device_class import class_of, declared_classes
from iotop_sat.measure.instants import Period
from iotop_sat.measure.work import Work

MAX_ABSENT = 1024  # devices remembered though missing, as `iostat -z` leaves idle ones out


class Devices:
    """Owns the facts and the Device of each device, from when it appears until it goes. The engine drives it."""

    def __init__(self, declared: ClassDeclared | None = None) -> None:
        self.peers = Peers()
        self.declared = declared
        self._devices: dict[str, Device] = {}
        self._facts: dict[str, DeviceFacts] = {}
        self._shared_facts: Mapping[str, DeviceFacts] | None = None
        self._classed_facts: Mapping[str, DeviceFacts] | None = None

    @property
    def facts(self) -> Mapping[str, DeviceFacts]:
        """A copy that never changes, which snapshots share until a device does."""
        if self._shared_facts is None:
            self._shared_facts = dict(self._facts)
        return self._shared_facts

    def describe(self, facts: DeviceFacts) -> None:
        old = self._facts.get(facts.name)
        if old and old.diskseq is not None and old.diskseq != facts.diskseq:
            self._forget([facts.name])  # another disk under the same name
        self._facts[facts.name], self._shared_facts = facts, None
        if facts.name in self._devices:
            self._devices[facts.name].describe(facts)

    def declare(self, declared: ClassDeclared) -> None:
        self.declared, self._classed_facts = declared, None

    def get(self, name: str) -> Device | None:
        return self._devices.get(name)

    def device(self, name: str, interval: Interval) -> Device:
        """Return the device, which is added if it is new."""
        if name not in self._devices:
            if name not in self._facts:
                self.describe(stack.guess_facts(name, interval.activities))
            self._devices[name], self._classed_facts = Device(self._facts[name]), None
        return self._devices[name]

    def meet(self, interval: Interval) -> None:
        """Add the devices that are new in this sample, with what they have done since boot."""
        for name in (*interval.since_boot, *sorted(interval.activities.keys() - self._devices.keys())):
            self.device(name, interval)
        if self._classed_facts is not self.facts:
            self._classify()
        for name, totals in interval.since_boot.items():
            device = self._devices[name]
            # A loop device's counters outlive its backing file, so their average may be another disk's.
            if device.facts.kind != "loop" or device.facts.diskseq is None:
                device.since_boot = stack.with_flushes_below(name, interval.since_boot, self._facts) or totals
                learn_since_boot(device.normal, device.since_boot, device.device_class)
                device.show_baselines()

    def step(
        self,
        interval: Interval,
        period: Period,
        loaded_by_us: Container[str],
        other_work: Mapping[str, Sequence[Work]],
        on_failure: Callable[[str, Exception], None],
    ) -> dict[str, Reading]:
        self.peers.add(interval, self._has_problem)
        around, readings = Surroundings(interval, period, self.peers, loaded_by_us, other_work, on_failure), {}
        for name, activity in interval.activities.items():
            device = self._devices[name]
            if device.facts.passes_on:
                is_head = device.facts.kind == "disk"
                summed = stack.with_paths_summed(device.facts, interval.activities) if is_head else None
                activity = summed or stack.with_flushes_below(name, interval.activities, self._facts)
            readings[name] = device.step(activity, around)
        if len(self._devices) > len(readings) + MAX_ABSENT:
            self._forget(self._devices.keys() - readings.keys())
        return readings

    def _has_problem(self, name: str) -> bool:
        last = self._devices[name].last
        return last is not None and last.state.is_alarm

    def remember(self, readings: Mapping[str, Reading]) -> None:
        """Give each device its reading as it was shown, with the state that its alerts gave it."""
        for name, reading in readings.items():
            self._devices[name].last = reading

    def keep_only(self, present: Collection[str]) -> None:
        if len(self._facts) > len(present):
            self._forget([name for name in self._facts if name not in present])

    def _classify(self) -> None:
        """A device's class and its peers depend on the other devices too."""
        facts = self._classed_facts = self.facts
        self.peers.regroup(facts)
        declared = declared_classes(self.declared, facts) if self.declared else None
        for name, device in self._devices.items():
            device.device_class = class_of(name, facts, declared)

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._facts.pop(name, None)
            self._devices.pop(name, None)
        self._shared_facts = None
