"""Devices that do like work, and so should wait alike."""

from __future__ import annotations

import re
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.data.baselines import Direction
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity
from iotop_sat.measure.baseline import are_like_sizes
from iotop_sat.measure.device_class import class_of
from iotop_sat.measure.work import Work, work_of

MAX_PEERS = 16  # looked at for one device; a shelf of hundreds tells no more
MIN_REQUESTS = 5  # a peer's mean of fewer is luck

# Members of a RAID get the same work, but a mirror sends more of the reads to its faster half.
ARRAY_EXCESS = 2.0  # a member with more requests than this, beside a peer, may fairly wait longer
# Other disks may be different hardware, so only work too alike for chance makes them peers.
TWIN_WITHIN = 1.25  # for one of them, in requests and in bytes
CROWD_WITHIN = 2.0  # for more
CROWD = 2

_FAMILY = re.compile(r"dev\d+-|nvme|(?:s|v|h|xv)d")


class PeerWaits(NamedTuple):
    names: tuple[str, ...]
    await_ms: float  # their median
    are_like_hardware: bool  # a log does not say, and flash may mirror a spinning disk


def _is_within(factor: float, one: float | None, other: float | None) -> bool:
    return one is None or other is None or (one <= factor * other and other <= factor * one)


class Peers:
    """Knows which devices may be each other's peers. `Devices` makes a new one whenever the facts change."""

    def __init__(self, facts: Mapping[str, DeviceFacts]) -> None:
        self._facts = facts
        self._members: dict[str, list[str]] = {}
        self._family: dict[str, list[str]] = {}
        for device in facts.values():
            if (device.model or "").startswith("raid"):
                self._add_array(device, facts)
        families: dict[object, list[str]] = {}
        for name, device in facts.items():
            if device.kind == "disk" and (family := _FAMILY.match(name)):
                self._family[name] = families.setdefault((family[0], device.model, device.rotational), [])
                self._family[name].append(name)

    def _add_array(self, array: DeviceFacts, facts: Mapping[str, DeviceFacts]) -> None:
        """A member that is a partition stands for its disk. Flash is no peer of the spinning disk that it mirrors."""
        members = (facts[name] for name in array.members if name in facts)
        names = [each.members[0] if each.kind == "partition" and each.members else each.name for each in members]
        classes = {name: class_of(name, facts) for name in names if name in facts}
        for name, device_class in classes.items():
            self._members[name] = [other for other in classes if classes[other] == device_class]

    def waits(self, name: str, direction: Direction, activities: Mapping[str, Activity | None]) -> PeerWaits | None:
        """What this device's peers wait in this interval, if it has any that do like work."""
        activity = activities[name]
        candidates = self._members.get(name) or self._family.get(name, [])
        if activity is None or len(candidates) < 2:
            return None
        own = work_of(activity, direction)
        others = {
            other: each for other in candidates[: MAX_PEERS + 1] if other != name and (each := activities.get(other))
        }
        works = {other: work for other, each in others.items() if _is_comparable(work := work_of(each, direction), own)}
        if name in self._members:
            chosen = [
                other for other, work in works.items() if (own.requests or 0) <= ARRAY_EXCESS * (work.requests or 0)
            ]
        else:
            chosen = [other for other in works if _are_alike(activity, others[other], direction, CROWD_WITHIN)]
            if len(chosen) < CROWD:
                chosen = [other for other in chosen if _are_alike(activity, others[other], direction, TWIN_WITHIN)]
        if not chosen:
            return None
        await_ms = statistics.median(works[other].await_ms for other in chosen)
        return PeerWaits(tuple(chosen), await_ms, name in self._members or self._facts[name].model is not None)


def _is_comparable(work: Work, own: Work) -> bool:
    if (work.requests or 0) < MIN_REQUESTS or not work.waited_ms:
        return False
    return work.flushing == own.flushing and are_like_sizes(work.size_bytes, own.size_bytes)


def _are_alike(one: Activity, other: Activity, direction: Direction, factor: float) -> bool:
    return (
        _is_within(factor, one.requests, other.requests)
        and _is_within(factor, one.total_bytes, other.total_bytes)
        and _is_within(factor, work_of(one, direction).requests, work_of(other, direction).requests)
    )
