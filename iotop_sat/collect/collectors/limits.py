"""Collects the cgroups that have I/O limits, and how close each one is to its limits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from iotop_sat.collect.cgroups import Hierarchy, PerDevice
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import LIMITS, LimitUse
from iotop_sat.measure.cgroup_paths import limit_file

# How many cgroups are checked per sample. A host can have thousands, so a search is spread over many samples. When the
# host looks throttled, a search runs at the fast rate. If that takes several samples, a poll task searches too.
SLOW_SEARCH_CGROUPS = 5
FAST_SEARCH_CGROUPS = 150
SLOW_SEARCH_PAUSE_S = 1.5  # between the end of one search and the start of the next slow one
MIN_REPORTED_SHARE = 0.5  # a rate below this share of its limit is of no interest, and would enlarge recordings


WHOLE_SEARCH_CPU_SHARE = 0.02  # for the poll task, which takes about 0.1 s for 3,000 cgroups
WHOLE_SEARCH_HOLD_S = 10  # the poll task stays scheduled this long, because a new task would escape its CPU limit


def limited_cgroups(hierarchy: Hierarchy) -> tuple[str, ...]:
    return tuple(filter(hierarchy.limits, hierarchy.walk()))


class LimitWatch:
    """Searches the cgroup tree for I/O limits, a few cgroups at a time, and measures the rates of limited cgroups."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._search: Iterator[str] | None = hierarchy.walk()
        self._searched_s = 0.0
        self._is_fast = True
        self._limited: dict[str, tuple[float, PerDevice]] = {}

    def uses(self, now_s: float, names: Mapping[str, str], suspects_limit: bool) -> tuple[LimitUse, ...]:
        """Return each limited cgroup's rates since the last call, and continue the search.

        `names` maps `major:minor` to a device name. `suspects_limit` switches to a fast search.
        """
        found = [use for cgroup in list(self._limited) for use in self._uses_of(cgroup, now_s, names)]
        # Start again, because the current search may have missed cgroups created since it began.
        if suspects_limit and not self._is_fast:
            self._search, self._is_fast = None, True
        self._continue_search(now_s)
        return tuple(found)

    @property
    def is_behind(self) -> bool:
        """Return whether a fast search is under way, which means that there are too many cgroups for one sample."""
        return self._is_fast

    def check(self, cgroups: Iterable[str], now_s: float) -> None:
        """Start measuring those of the cgroups that have a limit."""
        for cgroup in cgroups:
            if cgroup not in self._limited and self._hierarchy.limits(cgroup):
                self._limited[cgroup] = (now_s, self._hierarchy.counters(cgroup))

    def _continue_search(self, now_s: float) -> None:
        if self._search is None:
            if not self._is_fast and now_s - self._searched_s < SLOW_SEARCH_PAUSE_S:
                return
            self._search = self._hierarchy.walk()
        max_cgroups = FAST_SEARCH_CGROUPS if self._is_fast else SLOW_SEARCH_CGROUPS
        cgroups = list(islice(self._search, max_cgroups))
        self.check(cgroups, now_s)
        if len(cgroups) < max_cgroups:
            self._search, self._searched_s, self._is_fast = None, now_s, False

    def _uses_of(self, cgroup: str, now_s: float, names: Mapping[str, str]) -> Iterator[LimitUse]:
        then_s, before = self._limited[cgroup]
        counters = self._hierarchy.counters(cgroup)
        self._limited[cgroup] = (now_s, counters)
        if counters and counters == before:
            return
        limits = self._hierarchy.limits(cgroup)
        if not limits:
            del self._limited[cgroup]
        if now_s <= then_s:
            return
        for number in sorted(limits.keys() & counters.keys() & names.keys()):
            for kind, limit in limits[number].items():
                done = counters[number].get(kind, 0) - before.get(number, {}).get(kind, 0)
                rate = round(done / (now_s - then_s))
                if rate >= MIN_REPORTED_SHARE * limit > 0:
                    backlog_bytes = self._hierarchy.writeback_bytes(cgroup) if kind == "wbps" else 0
                    file = limit_file(self._hierarchy.host_root + cgroup, kind, self._hierarchy.unified)
                    yield LimitUse(names[number], cgroup, kind, limit, rate, backlog_bytes, file=file)


# I/O pressure (PSI) that suggests a limit. A throttled program waits, and a quiet host stays below this share.
MIN_PRESSURE_SHARE = 0.01
# A throttled program that uses asynchronous I/O never waits. The only sign is that IOPS halve or double.
IOPS_CHANGE_MULTIPLE = 2
MIN_IOPS_CHANGE = 10  # a smaller change is noise


class LimitReader:
    """Reports the use of cgroup I/O limits, and speeds up the search for them when the host looks throttled."""

    def __init__(self, topology: Topology) -> None:
        hierarchy = Hierarchy.find(topology.roots)
        self._topology = topology
        self._watch = LimitWatch(hierarchy) if hierarchy else None
        self._whole_search = PollTask(limited_cgroups, (hierarchy,), cpu_share=WHOLE_SEARCH_CPU_SHARE)
        self._whole_search_until_s = 0.0
        self._last: ReadContext | None = None
        self._requests = 0
        self._iops = 0.0

    def read(self, sample: ReadContext) -> tuple[LimitUse, ...] | None:
        if self._watch is None:
            return None
        uses = self._watch.uses(sample.now_s, self._topology.numbers, self._suggests_a_limit(sample))
        if self._watch.is_behind:
            self._whole_search_until_s = sample.now_s + WHOLE_SEARCH_HOLD_S
        if sample.now_s < self._whole_search_until_s:
            self._watch.check(sample.ask(self._whole_search) or (), sample.now_s)
        return tuple(use._replace(container=self._topology.containers.name_of(use.cgroup)) for use in uses) or None

    def _suggests_a_limit(self, sample: ReadContext) -> bool:
        last, self._last = self._last, sample
        last_requests, self._requests = (
            self._requests,
            sum(each.reads + each.writes for each in sample.counters.values()),
        )
        if last is None or sample.now_s <= last.now_s:
            return False
        elapsed_s = sample.now_s - last.now_s
        last_iops, self._iops = self._iops, (self._requests - last_requests) / elapsed_s
        waited_s = ((sample.system.pressure_us or 0) - (last.system.pressure_us or 0)) / 1e6
        if sample.system.blocked_tasks or waited_s >= MIN_PRESSURE_SHARE * elapsed_s:
            return True
        return max(last_iops, self._iops) > IOPS_CHANGE_MULTIPLE * min(last_iops, self._iops) + MIN_IOPS_CHANGE


COLLECTOR = Collector(LIMITS, LimitReader)
