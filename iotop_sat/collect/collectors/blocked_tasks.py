"""Tasks that stay blocked on I/O. They are searched for at launch, and then only when something suggests them."""

from __future__ import annotations

import os

from iotop_sat.collect.blocked import search, signs
from iotop_sat.collect.blocked.threads import fuse_requests_waiting
from iotop_sat.collect.collector import Collector, Sample
from iotop_sat.collect.errands import Errand
from iotop_sat.collect.survey import Survey
from iotop_sat.data.health import BlockedTask, BlockedTasks

# Searches that find nothing may take this share of a CPU, and save up for a few in a row.
FRUITLESS_SHARE = 0.002
SAVED_S = 120
SEARCH_SHARE = 0.15  # while one goes on

_KTHREADD = 2  # the kernel's threads are hidden wherever others' tasks are


class TaskReader:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._signs = (signs.SilentWriters(), signs.UnexplainedLoad(survey.roots), signs.MoreWaiting())
        self._fuse = Errand(fuse_requests_waiting, (survey.roots,), must_last=True)
        self._has_fuse = False
        self._filesystems: object = None
        self._are_some_hidden = not os.path.isdir(f"{survey.roots.proc}/{_KTHREADD}")
        self._last: Sample | None = None
        self._serial, self._is_searching, self._is_wanted = 0, True, False
        self._has_found = self._fuse_was_waiting = False
        self._next_s = 0.0

    def read(self, sample: Sample) -> BlockedTasks | None:
        self._is_wanted |= self._is_suggested(sample)
        if self._is_wanted and not self._is_searching and sample.now_s >= self._next_s:
            self._serial, self._is_searching, self._has_found = self._serial + 1, True, False
        tasks = self._follow_search(sample) if self._is_searching else ()
        is_waited_for = (sample.system.blocked_tasks or 0) > 0 and self._are_some_hidden
        return BlockedTasks(tasks, self._are_some_hidden) if tasks or is_waited_for else None

    def _follow_search(self, sample: Sample) -> tuple[BlockedTask, ...]:
        errand = Errand(search.search, (self._survey.roots, self._serial), search.PERIOD_S, cpu_share=SEARCH_SHARE)
        found: search.Found | None = sample.ask(errand)
        if found is None or not found.is_over:
            self._is_wanted = False
        if found is None:
            return ()
        self._has_found |= bool(found.tasks)
        if found.is_over:
            rest_s = 0 if self._has_found else found.cpu_s / FRUITLESS_SHARE
            self._is_searching, self._next_s = False, max(self._next_s, sample.now_s - SAVED_S) + rest_s
        numbers = self._survey.numbers
        return tuple(each._replace(device=numbers.get(each.device or "", each.device)) for each in found.tasks)

    def _is_suggested(self, sample: Sample) -> bool:
        before, self._last = self._last, sample
        if self._filesystems is not self._survey.filesystems:
            self._filesystems = self._survey.filesystems
            kinds = {each.mount.filesystem.partition(".")[0] for each in self._survey.filesystems}
            self._has_fuse = not kinds.isdisjoint(("fuse", "fuseblk"))
        was_waiting, self._fuse_was_waiting = self._fuse_was_waiting, self._has_fuse and bool(sample.ask(self._fuse))
        shown = [sign.shows(before, sample) for sign in self._signs] if before else []  # each must see every sample
        return any(shown) or (self._fuse_was_waiting and not was_waiting)


COLLECTOR = Collector(key="blocked_tasks", record_type=BlockedTasks, reader=TaskReader)
