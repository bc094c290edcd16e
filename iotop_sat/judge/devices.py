"""All the devices: which there are, how they are stacked, and a judge for each."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Interval
from iotop_sat.judge.device import DeviceJudge, Surroundings
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.routine import Routine
from iotop_sat.judge.waits.peers import Peers
from iotop_sat.measure import stack
from iotop_sat.measure.device_class import class_of
from iotop_sat.measure.instants import Period

MAX_ABSENT = 1024  # devices remembered though missing, as `iostat -z` leaves idle ones out


class Devices:
    """Owns the facts and the DeviceJudge of each device, from when it appears until it goes. The engine drives it."""

    def __init__(self) -> None:
        self._judges: dict[str, DeviceJudge] = {}
        self._facts: dict[str, DeviceFacts] = {}
        self._shared_facts: Mapping[str, DeviceFacts] | None = None
        self._peers = Peers({})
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
        if facts.name in self._judges:
            self._judges[facts.name].describe(facts)

    def judge_of(self, name: str, interval: Interval, period: Period) -> DeviceJudge:
        if name not in self._judges:
            if name not in self._facts:
                self.describe(stack.guess_facts(name, interval.activities))
            self._judges[name], self._classed_facts = DeviceJudge(self._facts[name], period.ended), None
        return self._judges[name]

    def step(self, interval: Interval, period: Period, loaded_by_us: Container[str]) -> dict[str, Reading]:
        for name, totals in interval.since_boot.items():
            self.judge_of(name, interval, period).offer_since_boot(totals)
        for name in sorted(interval.activities.keys() - self._judges.keys()):
            self.judge_of(name, interval, period)
        self._classify()
        around, readings = Surroundings(interval, period, self._peers, loaded_by_us), {}
        for name, activity in interval.activities.items():
            judge = self._judges[name]
            if judge.facts.passes_on:
                summed = (
                    stack.with_paths_summed(judge.facts, interval.activities) if judge.facts.kind == "disk" else None
                )
                activity = summed or stack.with_flushes_below(name, interval.activities, self._facts)
            readings[name] = judge.step(activity, around)
        if len(self._judges) > len(readings) + MAX_ABSENT:
            self._forget(self._judges.keys() - readings.keys())
        return readings

    def routines(self) -> dict[str, Routine] | None:
        found = {name: routine for name, judge in self._judges.items() if (routine := judge.routine())}
        return found if len(found) == len(self._judges) else None

    def keep_only(self, present: Collection[str]) -> None:
        if len(self._facts) > len(present):
            self._forget([name for name in self._facts if name not in present])

    def _classify(self) -> None:
        """A device's class and its peers depend on the other devices too."""
        if self._classed_facts is not self.facts:
            self._classed_facts, self._peers = self.facts, Peers(self.facts)
            for name, judge in self._judges.items():
                judge.device_class = class_of(name, self.facts)

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._facts.pop(name, None)
            self._judges.pop(name, None)
        self._shared_facts = None
