"""Collects the tasks that stay blocked on I/O. A search runs at launch, and after that only when a trigger fires."""

from __future__ import annotations

import math
import os

from iotop_sat.collect.blocked import search, triggers
from iotop_sat.collect.blocked.load_average import ONE_TASK, LoadAverage
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import BLOCKED_TASKS, BlockedTask, BlockedTasks

# For each trigger, searches that find nothing may use this share of one CPU on average. Unused budget accumulates,
# which allows up to BURST_SEARCHES searches in a row.
EMPTY_SEARCH_CPU_SHARE = 0.001
BURST_SEARCHES = 3
PERIODIC_CPU_SHARE = 0.0003  # the same limit for the periodic trigger, which gets no burst
SEARCH_CPU_SHARE = 0.15  # limits the CPU use of a search while it is running

_KTHREADD_PID = 2  # if /proc hides kthreadd, it also hides other users' or containers' tasks


class _SearchBudget:
    """Limits how often one trigger may start a search, by the CPU time of its searches that found nothing.

    Each trigger has its own budget, so one that often fires for no reason cannot hold back the others.
    """

    def __init__(
        self, trigger: triggers.Trigger, cpu_share: float = EMPTY_SEARCH_CPU_SHARE, burst: int = BURST_SEARCHES
    ) -> None:
        self.trigger, self.has_fired = trigger, False
        self._cpu_share, self._burst = cpu_share, burst
        self._spent_until_s = -math.inf
        self._next_s = -math.inf

    def should_search(self, now_s: float) -> bool:
        return self.has_fired and now_s >= self._next_s

    def charge(self, cpu_s: float, now_s: float) -> None:
        """Delay the next search for long enough that `cpu_s` fits in the budget."""
        cooldown_s = cpu_s / self._cpu_share
        self._spent_until_s = max(self._spent_until_s, now_s) + cooldown_s
        self._next_s = self._spent_until_s - (self._burst - 1) * cooldown_s


class TaskReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        periodic = _SearchBudget(triggers.Periodic(), PERIODIC_CPU_SHARE, burst=1)
        self._load_average = LoadAverage(topology.roots)
        self._budgets = [*map(_SearchBudget, triggers.all_triggers(topology, self._load_average)), periodic]
        self._are_some_hidden = not os.path.isdir(f"{topology.roots.proc}/{_KTHREADD_PID}")
        self._last: ReadContext | None = None
        self._serial, self._is_searching = 0, True
        # The budget that the current search is charged to. It becomes None, making the search free, if a task is found.
        self._charged_budget: _SearchBudget | None = periodic

    def read(self, sample: ReadContext) -> BlockedTasks | None:
        before, self._last = self._last, sample
        self._load_average.update(sample.now_s)
        for budget in self._budgets:
            budget.has_fired |= before is not None and budget.trigger.fires(before, sample)
        ready_budget = next((each for each in self._budgets if each.should_search(sample.now_s)), None)
        if ready_budget and not self._is_searching:
            self._serial, self._is_searching, self._charged_budget = self._serial + 1, True, ready_budget
        tasks = self._poll_search(sample) if self._is_searching else ()
        # An idle wait in io_uring counts in procs_blocked, iowait and pressure, but not in the load average.
        is_any_blocked = bool(sample.system.blocked_tasks) and self._load_average.blocked >= ONE_TASK
        may_have_hidden_waiters = is_any_blocked and self._are_some_hidden
        return BlockedTasks(tasks, self._are_some_hidden) if tasks or may_have_hidden_waiters else None

    def _poll_search(self, sample: ReadContext) -> tuple[BlockedTask, ...]:
        poll_task = PollTask(
            search.search, (self._topology.roots, self._serial), search.PERIOD_S, cpu_share=SEARCH_CPU_SHARE
        )
        found: search.SearchResult | None = sample.ask(poll_task)
        if found is None or not found.is_over:
            for budget in self._budgets:
                budget.has_fired = False
        if found is None:
            return ()
        if found.tasks:
            self._charged_budget = None
        if found.is_over:
            self._is_searching = False
            if self._charged_budget:
                self._charged_budget.charge(found.cpu_s, sample.now_s)
        numbers, name_of = self._topology.numbers, self._topology.containers.name_of
        return tuple(
            each._replace(device=numbers.get(each.device or "", each.device), container=name_of(each.cgroup))
            for each in found.tasks
        )


COLLECTOR = Collector(BLOCKED_TASKS, TaskReader)
