"""Compares disks that have a similar workload and so should have a similar latency, both now and over hours."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.base.units import MINUTE_S
from iotop_sat.data.history import LongRunTotal
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta, Interval
from iotop_sat.judge import references
from iotop_sat.judge.references import Reference
from iotop_sat.measure.baseline import Fit, are_similar, fit_of
from iotop_sat.measure.device_class import class_of
from iotop_sat.measure.window import LongRunTotals
from iotop_sat.measure.workload import Operation, Workload, load_of, workloads_of
from iotop_sat.policy import DeviceClass

MIN_PEERS = round(1 / policy.OUTLIER_SHARE) - 1  # so that one slow disk is at most OUTLIER_SHARE of its group
MAX_PEERS = 16  # per device; comparing with hundreds would cost more CPU and add no information
_FAMILY = re.compile(r"dev\d+-|nvme|(?:s|v|h|xv)d")


class Outlier(NamedTuple):
    """A disk that has stayed slower than its peers. The latencies are means over `over_s`."""

    direction: Operation
    await_ms: float
    reference_ms: float  # the peers' median
    iops: float
    over_s: float
    peers: tuple[str, ...]


class Peers:
    """Groups the disks that may be each other's peers, and keeps their long-run totals."""

    def __init__(self) -> None:
        self.outliers: Mapping[str, Outlier] = {}
        self._metadata: Mapping[str, DeviceMetadata] = {}
        self._arrays: dict[str, list[str]] = {}  # for each member disk, the array's disks of the same class
        self._families: dict[str, list[str]] = {}  # for each disk, the disks with the same model and name prefix
        self._totals = LongRunTotals(1.5 * policy.LONG_HISTORY_S, policy.OUTLIER_RECENT_S)
        self._elapsed_s = 0.0
        self._reviewed_minute: float | None = None
        self._fastest: dict[int, dict[Operation, float]] = {}  # this interval's lowest latencies, by id() of a group

    def regroup(self, metadata: Mapping[str, DeviceMetadata]) -> None:
        self._metadata, self._arrays, self._families = metadata, {}, {}
        families: dict[object, list[str]] = {}
        for name, device in metadata.items():
            if (device.model or "").startswith("raid"):
                self._add_array(device)
            elif device.kind == "disk" and (family := _FAMILY.match(name)):
                self._families[name] = families.setdefault((family[0], device.model, device.rotational), [])
                self._families[name].append(name)
        self._totals.follow(name for name, group in self._families.items() if len(group) > MIN_PEERS)

    def stored_totals(self, name: str) -> tuple[LongRunTotal, ...]:
        return self._totals.stored(name)

    def restore_totals(self, name: str, totals: Sequence[LongRunTotal]) -> None:
        """Take over a disk's totals from the recorder if there are none yet, and then look for outliers."""
        if totals and not self._totals.stored(name):
            self._totals.restore(name, totals)
            self._reviewed_minute = -1

    def _add_array(self, array: DeviceMetadata) -> None:
        """Group the array's disks by class, so that flash is not compared with a hard disk that it mirrors.

        A member that is a partition is replaced by its disk.
        """
        members = (self._metadata[name] for name in array.members if name in self._metadata)
        names = [each.members[0] if each.kind == "partition" and each.members else each.name for each in members]
        classes = {name: class_of(name, self._metadata) for name in names if name in self._metadata}
        for name, device_class in classes.items():
            self._arrays[name] = [other for other in classes if classes[other] == device_class]

    def has_much_faster_candidate(self, name: str, workloads: Sequence[Workload], interval: Interval) -> bool:
        """Return whether any possible peer is so much faster at one of `workloads` that a full search is worthwhile."""
        group = self._arrays.get(name) or self._families.get(name)
        multiple = policy.HYSTERESIS_SHARE * policy.SLOW_MULTIPLE
        return group is not None and any(
            workload.latency_ms >= multiple * self._fastest_ms(group, workload, interval)
            for workload in workloads
            if workload.latency_ms >= policy.MIN_RISE_MS[workload.operation]
        )

    def reference(
        self, name: str, interval: Interval, workload: Workload, device_class: DeviceClass
    ) -> Reference | None:
        """Return a reference from the peers' latency for a similar workload, or None if no peer is much faster."""
        own, is_in_array = interval.deltas.get(name), name in self._arrays
        group = self._arrays.get(name) or self._families.get(name)
        if own is None or group is None or not self.has_much_faster_candidate(name, [workload], interval):
            return None
        found: dict[str, tuple[Delta, Workload]] = {}
        for other in group:
            delta = interval.deltas.get(other)
            if other != name and delta and (theirs := _similar_work(own, workload, delta, interval, is_in_array)):
                found[other] = delta, theirs
                if len(found) == MAX_PEERS:
                    break
        if len(found) == 1 and not is_in_array:
            found = {other: each for other, each in found.items() if _is_alike(own, each[0], policy.SAME_LOAD_MULTIPLE)}
        if not found:
            return None
        peers_ms = statistics.median(each.latency_ms for _, each in found.values())
        if not (is_in_array or self._metadata[name].model or name.startswith("nvme")):
            # The model is unknown, so this may be a hard disk that is being compared with flash.
            min_slow_ms = max(policy.SEEK_MS, references.from_class(workload, device_class).expected_ms)
        elif len(found) < MIN_PEERS:  # too few peers to call a disk slow while it is healthy for its class
            min_slow_ms = references.from_class(workload, device_class).expected_ms
        else:
            min_slow_ms = peers_ms + policy.MIN_RISE_MS[workload.operation]
        return references.from_peers(tuple(found), peers_ms, min_slow_ms)

    def _fastest_ms(self, group: list[str], workload: Workload, interval: Interval) -> float:
        """Return the lowest latency in the group. It is computed once per interval."""
        if id(group) not in self._fastest:
            fastest = self._fastest[id(group)] = {}
            for delta in filter(None, map(interval.deltas.get, group)):
                for each in workloads_of(delta, interval.elapsed_s):
                    if each.iops >= policy.MIN_IOPS and 0 < each.latency_ms < fastest.get(each.operation, math.inf):
                        fastest[each.operation] = each.latency_ms
        return self._fastest[id(group)].get(workload.operation, math.inf)

    def add(self, interval: Interval, has_problem: Callable[[str], bool]) -> None:
        """Add an interval to the long-run totals, and look for outliers once a minute.

        Disks with a current problem are skipped. Otherwise the incident would be reported again as an outlier.
        """
        self._fastest = {}
        self._totals.add(interval, leave_out=has_problem)
        self._elapsed_s += interval.elapsed_s
        # Go by the wall clock, so that a replay that starts later looks at the same moments.
        before, self._reviewed_minute = self._reviewed_minute, (interval.wall_s or self._elapsed_s) // MINUTE_S
        if before not in (None, self._reviewed_minute):
            (totals, seconds), recent = self._totals.review()
            groups = {id(group): group for name, group in self._families.items() if name in totals}
            found = (self._outliers_in(group, totals, seconds) for group in groups.values())
            self.outliers = {
                name: each for in_group in found for name, each in in_group if self._is_still_slow(name, each, *recent)
            }

    def _outliers_in(
        self, group: list[str], totals: Mapping[str, Delta], seconds: float
    ) -> Iterator[tuple[str, Outlier]]:
        if seconds < policy.OUTLIER_AFTER_S:
            return
        # A shorter history needs a larger multiple, because chance has more effect on its mean.
        multiple = 1 + (policy.OUTLIER_MULTIPLE - 1) * max(1.0, policy.LONG_HISTORY_S / seconds)
        by_operation: dict[Operation, dict[str, Workload]] = {}
        for name in filter(totals.__contains__, group):
            for workload in workloads_of(totals[name], seconds):
                if workload.iops >= policy.MIN_IOPS and workload.latency_ms and workload.operation != "flush":
                    by_operation.setdefault(workload.operation, {})[name] = workload
        for workloads in by_operation.values():
            median_ms = statistics.median(workload.latency_ms for workload in workloads.values())
            hysteresis = {name: policy.HYSTERESIS_SHARE if name in self.outliers else 1.0 for name in workloads}
            slow = [
                name
                for name, workload in workloads.items()
                if workload.latency_ms >= hysteresis[name] * multiple * median_ms
            ]
            are_few = len(slow) <= policy.OUTLIER_SHARE * len(workloads)
            for name in slow:
                workload, own = workloads[name], totals[name]
                others = [
                    each
                    for each in workloads
                    if each not in slow and _fit(workload, workloads[each]) is not Fit.HEAVIER
                ]
                if not are_few:
                    others = [each for each in others if _is_alike(own, totals[each], policy.SIMILAR_MULTIPLE)]
                peers, needed = _peers_and_multiple(own, {each: totals[each] for each in others}, multiple)
                if len(peers) < MIN_PEERS:
                    continue
                peers_ms = statistics.median(workloads[each].latency_ms for each in peers)
                if workload.latency_ms >= hysteresis[name] * needed * peers_ms:
                    figures = (workload.latency_ms, peers_ms, workload.iops, seconds)
                    yield name, Outlier(workload.operation, *figures, peers[:MAX_PEERS])

    def _is_still_slow(self, name: str, outlier: Outlier, recent: Mapping[str, Delta], seconds: float) -> bool:
        """Return whether the outlier is also slow recently. The long-run mean stays high for hours after recovery."""
        latencies_ms = {
            each: workload.latency_ms
            for each in (name, *outlier.peers)
            for workload in workloads_of(recent[each], seconds)
            if workload.operation == outlier.direction
        }
        own_ms, hysteresis = latencies_ms.pop(name, 0), policy.HYSTERESIS_SHARE if name in self.outliers else 1.0
        return bool(latencies_ms) and own_ms >= hysteresis * policy.OUTLIER_MULTIPLE * statistics.median(
            latencies_ms.values()
        )


def _peers_and_multiple(own: Delta, others: Mapping[str, Delta], multiple: float) -> tuple[tuple[str, ...], float]:
    """Return the disks to compare with, and the multiple of their latency that makes an outlier.

    If too few disks are as busy as this one, less busy disks are used, and a higher multiple is needed.
    """
    as_busy = tuple(name for name, other in others.items() if _is_no_busier(own, other, policy.SAME_LOAD_MULTIPLE))
    if len(as_busy) >= MIN_PEERS:
        return as_busy, multiple
    less_busy = tuple(name for name, other in others.items() if _is_no_busier(own, other, policy.SIMILAR_MULTIPLE))
    return less_busy, max(multiple, policy.SLOW_MULTIPLE)


def _fit(workload: Workload, other: Workload) -> Fit:
    return fit_of(workload.size_bytes, workload.flushing, other.size_bytes, other.flushing)


def _is_no_busier(own: Delta, other: Delta, multiple: float) -> bool:
    """Return whether `own` has at most `multiple` times the load of `other`.

    More load can explain higher latency. There is no lower bound, because a slow disk tends to receive less load.
    """
    pairs = ((own.requests, other.requests), (own.total_bytes or 0, other.total_bytes or 0))
    return all(mine <= multiple * theirs for mine, theirs in pairs)


def _is_alike(one: Delta, other: Delta, multiple: float) -> bool:
    pairs = ((one.requests, other.requests), (one.total_bytes or 0, other.total_bytes or 0))
    return all(are_similar(mine, theirs, multiple) for mine, theirs in pairs)


def _similar_work(
    own: Delta, workload: Workload, other: Delta, interval: Interval, is_in_array: bool
) -> Workload | None:
    """Return the other disk's workload for the same operation, or None if the workloads are not similar.

    Peers in an array may be busier, because a mirror sends more reads to its faster member.
    """
    if not (other.requests and (is_in_array or _is_alike(own, other, policy.SIMILAR_MULTIPLE))):
        return None
    theirs = next(
        (each for each in workloads_of(other, interval.elapsed_s) if each.operation == workload.operation), None
    )
    if (
        theirs is None
        or theirs.iops < policy.MIN_IOPS
        or not theirs.latency_ms
        or _fit(workload, theirs) is not Fit.LIKE
    ):
        return None
    # A disk that receives its requests in deep bursts has a higher latency, but is busy for less time than its peer.
    own_share, their_share = (load_of(each, interval.elapsed_s).busy_share for each in (own, other))
    is_done_sooner = own_share < policy.HYSTERESIS_SHARE * their_share
    return None if is_done_sooner or workload.iops > policy.SIMILAR_MULTIPLE * theirs.iops else theirs
