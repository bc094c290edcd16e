"""Tasks that stay blocked on I/O. They are searched for at launch, and then only when something suggests them."""

from __future__ import annotations

import math
import os

from iotop_sat.collect.blocked import search, triggers
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import BLOCKED_TASKS, BlockedTask, BlockedTasks

# For each sign, searches that find nothing may take this share of a CPU, and save up for a few in a row.
FRUITLESS_SHARE = 0.001
SAVED_SEARCHES = 3
ROUTINE_SHARE = 0.0003  # with nothing saved
SEARCH_SHARE = 0.15  # while one goes on

_KTHREADD = 2  # the kernel's threads are hidden wherever others' tasks are


class _Ration:
    """The searches that one sign may still start. A sign that often misleads must not use up those of the others."""

    def __init__(self, sign: triggers.Trigger, share: float = FRUITLESS_SHARE, saved: int = SAVED_SEARCHES) -> None:
        self.sign, self.has_shown = sign, False
        self._share, self._saved = share, saved
        self._spent_until_s = -math.inf
        self._next_s = -math.inf

    def calls_for_search(self, now_s: float) -> bool:
        return self.has_shown and now_s >= self._next_s

    def charge(self, cpu_s: float, now_s: float) -> None:
        rest_s = cpu_s / self._share
        self._spent_until_s = max(self._spent_until_s, now_s) + rest_s
        self._next_s = self._spent_until_s - (self._saved - 1) * rest_s


class TaskReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        routine = _Ration(triggers.Periodic(), ROUTINE_SHARE, saved=1)
        self._rations = [*map(_Ration, triggers.all_signs(topology)), routine]
        self._are_some_hidden = not os.path.isdir(f"{topology.roots.proc}/{_KTHREADD}")
        self._last: ReadContext | None = None
        self._serial, self._is_searching = 0, True
        self._payer: _Ration | None = routine  # for the search that goes on, unless that finds something

    def read(self, sample: ReadContext) -> BlockedTasks | None:
        before, self._last = self._last, sample
        for ration in self._rations:
            ration.has_shown |= before is not None and ration.sign.shows(before, sample)
        payer = next((each for each in self._rations if each.calls_for_search(sample.now_s)), None)
        if payer and not self._is_searching:
            self._serial, self._is_searching, self._payer = self._serial + 1, True, payer
        tasks = self._follow_search(sample) if self._is_searching else ()
        is_waited_for = (sample.system.blocked_tasks or 0) > 0 and self._are_some_hidden
        return BlockedTasks(tasks, self._are_some_hidden) if tasks or is_waited_for else None

    def _follow_search(self, sample: ReadContext) -> tuple[BlockedTask, ...]:
        poll_task = PollTask(
            search.search, (self._topology.roots, self._serial), search.PERIOD_S, cpu_share=SEARCH_SHARE
        )
        found: search.Found | None = sample.ask(poll_task)
        if found is None or not found.is_over:
            for ration in self._rations:
                ration.has_shown = False
        if found is None:
            return ()
        if found.tasks:
            self._payer = None
        if found.is_over:
            self._is_searching = False
            if self._payer:
                self._payer.charge(found.cpu_s, sample.now_s)
        numbers = self._topology.numbers
        return tuple(each._replace(device=numbers.get(each.device or "", each.device)) for each in found.tasks)


COLLECTOR = Collector(BLOCKED_TASKS, TaskReader)
