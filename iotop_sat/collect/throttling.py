"""Finding the cgroups that have I/O limits, and how close each runs to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from iotop_sat.collect.cgroups import Hierarchy, PerDevice
from iotop_sat.data.frames import LimitUse

# A host can have thousands of cgroups, so the search is spread over ticks. It hurries,
# to its end, when something suggests a limit.
CALM_SEARCH = 5
HURRIED_SEARCH = 150
CALM_REST_S = 1.5
REPORTED_SHARE = 0.5  # of a limit; less is of no interest, and would swell recordings


class LimitWatch:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._search: Iterator[str] | None = hierarchy.walk()
        self._searched_s = 0.0
        self._hurried = True
        self._limited: dict[str, tuple[float, PerDevice]] = {}

    def uses(self, now_s: float, names: Mapping[str, str], suspicious: bool) -> tuple[LimitUse, ...]:
        """Rates since the last call. `names` maps `major:minor` to a device."""
        found = [use for cgroup in list(self._limited) for use in self._uses_of(cgroup, now_s, names)]
        self._hurried = self._hurried or suspicious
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
        for number in sorted(limits.keys() & counters.keys() & names.keys()) if now_s > then_s else ():
            for kind, limit in limits[number].items():
                done = counters[number].get(kind, 0) - before.get(number, {}).get(kind, 0)
                rate = round(done / (now_s - then_s))
                if rate >= REPORTED_SHARE * limit > 0:
                    yield LimitUse(names[number], cgroup, kind, limit, rate)
