"""Finding the cgroups that have I/O limits, and how close each runs to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from iotop_sat.collect.cgroups import Hierarchy, PerDevice
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import LIMITS, LimitUse

# A host can have thousands of cgroups, so the search is spread over samples, this many to each.
# It hurries, to its end, when something suggests a limit.
CALM_SEARCH = 5
HURRIED_SEARCH = 150
CALM_REST_S = 1.5
REPORTED_SHARE = 0.5  # of a limit; less is of no interest, and would swell recordings


class LimitWatch:
    """Owns the search through the cgroups, and the last counters of those that have limits."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._search: Iterator[str] | None = hierarchy.walk()
        self._searched_s = 0.0
        self._hurried = True
        self._limited: dict[str, tuple[float, PerDevice]] = {}

    def uses(self, now_s: float, names: Mapping[str, str], suspicious: bool) -> tuple[LimitUse, ...]:
        """Rates since the last call. `names` maps `major:minor` to a device."""
        found = [use for cgroup in list(self._limited) for use in self._uses_of(cgroup, now_s, names)]
        if suspicious and not self._hurried:  # a search that is under way has passed over cgroups made since
            self._search, self._hurried = None, True
        self._continue_search(now_s)
        return tuple(found)

    def _continue_search(self, now_s: float) -> None:
        if self._search is None:
            if not self._hurried and now_s - self._searched_s < CALM_REST_S:
                return
            self._search = self._hierarchy.walk()
        most = HURRIED_SEARCH if self._hurried else CALM_SEARCH
        cgroups = list(islice(self._search, most))
        for cgroup in cgroups:
            if cgroup not in self._limited and self._hierarchy.limits(cgroup):
                self._limited[cgroup] = (now_s, self._hierarchy.counters(cgroup))
        if len(cgroups) < most:
            self._search, self._searched_s, self._hurried = None, now_s, False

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
                if rate >= REPORTED_SHARE * limit > 0:
                    backlog_bytes = self._hierarchy.writeback_bytes(cgroup) if kind == "wbps" else 0
                    yield LimitUse(names[number], cgroup, kind, limit, rate, backlog_bytes)


WAITING_SHARE = 0.01  # of the time; a held program waits, and a calm host has less I/O pressure than this
CHANGED_PACE = 2  # a held program that is asynchronous never waits, and shows only as the IOPS halving or doubling
NOTICED_IOPS = 10  # a smaller change is noise


class LimitReader:
    """Hurries the search whenever the host behaves as it would under a limit."""

    def __init__(self, topology: Topology) -> None:
        hierarchy = Hierarchy.find(topology.roots)
        self._topology = topology
        self._watch = LimitWatch(hierarchy) if hierarchy else None
        self._last: ReadContext | None = None
        self._requests = 0
        self._iops = 0.0

    def read(self, sample: ReadContext) -> tuple[LimitUse, ...] | None:
        if self._watch is None:
            return None
        return self._watch.uses(sample.now_s, self._topology.numbers, self._suggests_a_limit(sample)) or None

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
        if sample.system.blocked_tasks or waited_s >= WAITING_SHARE * elapsed_s:
            return True
        return max(last_iops, self._iops) > CHANGED_PACE * min(last_iops, self._iops) + NOTICED_IOPS


COLLECTOR = Collector(LIMITS, LimitReader)
