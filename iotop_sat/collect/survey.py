"""The facts of all devices, read again only where they may have changed."""

from __future__ import annotations

from collections.abc import Collection

from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, read_mounts
from iotop_sat.collect.sysfs import read_diskseq, read_facts, with_surroundings
from iotop_sat.data.facts import DeviceFacts


class Survey:
    """Owns the devices' facts, numbers and mounts. A command takes one, and the monitor keeps refreshing it."""

    def __init__(self, roots: Roots) -> None:
        self.roots = roots
        self.facts: dict[str, DeviceFacts] = {}
        self.mounts: list[Mount] = []
        self.numbers: dict[str, str] = {}  # device names by major:minor
        self._own: dict[str, DeviceFacts] = {}  # each device by itself, before mounts and paths are joined to it

    @classmethod
    def taken(cls, roots: Roots) -> Survey:
        survey = cls(roots)
        survey.refresh(Diskstats(roots).read().keys())
        return survey

    def refresh(self, names: Collection[str], doubted: Collection[str] = ()) -> list[DeviceFacts]:
        """Bring the facts up to date, and give those that changed. The `doubted` are read again in any case."""
        own = {}
        for name in names:
            old = None if name in doubted else self._own.get(name)
            # A stack can be reshaped in place; anything else seldom changes but by being replaced.
            current = old and old.kind != "stacked" and old.diskseq == read_diskseq(name, self.roots)
            own[name] = old if old and current else read_facts(name, names, self.roots)
        self._own = own
        self.mounts = read_mounts(self.roots)
        self.numbers = Diskstats(self.roots).numbers()
        before, self.facts = self.facts, with_surroundings(own, self.mounts, self.numbers, self.roots)
        return [facts for name, facts in self.facts.items() if before.get(name) != facts]
