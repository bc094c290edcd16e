"""Which programs are attached when. Each feature stands or falls by itself."""

from __future__ import annotations

import math
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.trace.probes import Probes


class Feature(NamedTuple):
    gives: str  # for the line that says that it is missing
    programs: tuple[str, ...]  # in an order in which none begins what the next would have to end
    is_of_module: bool = False  # its tracepoints come with a filesystem, which may be loaded later or never


WAITS = Feature("waits", ("request_completed",))
ALWAYS = (
    Feature("who makes each request", ("bio_queued",)),
    Feature("who makes requests that are split", ("bio_split",)),
    Feature("who made buffered writes", ("page_dirtied",)),
    Feature("waits on dm and md", ("bio_completed",)),
    Feature("fsync times on ext4", ("ext4_sync_ended", "ext4_sync_began"), is_of_module=True),
    Feature("fsync times on XFS", ("xfs_sync_seen",), is_of_module=True),
    Feature("fsync times on btrfs", ("btrfs_sync_seen",), is_of_module=True),
    Feature("fsync times on f2fs", ("f2fs_sync_seen",), is_of_module=True),
)
# These cost every system call and every request, so they are on only while they are needed.
SYNC_CALLS = Feature("fsync times outside ext4", ("call_ended", "call_began"))
ISSUE_TIMES = Feature("time in the scheduler", ("request_issued",))

KEPT_ON_S = 30  # after the last need, so that they do not come and go with each burst
RETRY_S = 10


class Features:
    """Owns the choice of what is attached. Raises IosatError if not even the waits can be traced."""

    def __init__(self, probes: Probes) -> None:
        self.failures: list[str] = []  # for the user; whoever tells them empties it
        self._probes = probes
        self._absent = list(ALWAYS)
        self._broken: set[Feature] = set()
        self._needed_s: dict[Feature, float] = {}
        self._retried_s = -math.inf
        if not all(map(probes.attach, WAITS.programs)):
            raise IosatError("this kernel has no block tracepoints")

    def attach_absent(self, now_s: float) -> None:
        if now_s - self._retried_s >= RETRY_S:
            self._retried_s = now_s
            self._absent = [feature for feature in self._absent if not self._attach(feature)]

    def demand(self, feature: Feature, is_needed: bool, now_s: float) -> None:
        if is_needed:
            self._needed_s[feature] = now_s
            self._attach(feature)
        elif now_s - self._needed_s.get(feature, math.inf) > KEPT_ON_S:
            del self._needed_s[feature]
            self._detach(feature)

    def is_on(self, feature: Feature) -> bool:
        return feature in self._needed_s

    def _attach(self, feature: Feature) -> bool:
        if feature in self._broken:
            return False
        try:
            if all(map(self._probes.attach, feature.programs)):
                return True
            if feature.is_of_module:
                return False
            why = "this kernel lacks its tracepoint"
        except IosatError as error:
            why = str(error)
        self._detach(feature)
        self._broken.add(feature)
        self.failures.append(f"the trace cannot show {feature.gives}: {why}")
        return False

    def _detach(self, feature: Feature) -> None:
        for program in reversed(feature.programs):
            self._probes.detach(program)
        if feature is SYNC_CALLS:  # or a call that has begun would be ended by a much later one
            self._probes.empty("syncs")
