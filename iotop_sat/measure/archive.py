"""What sysstat's archive says of one device: its healthy wait for a kind of work, and when its trouble began."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base.units import DAY_S, HOUR_S
from iotop_sat.data.archive import Archived
from iotop_sat.measure.baseline import MIN_REQUESTS, MIN_WAITED_MS, SMALL_BYTES, are_like_sizes
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.learning import SLOWEST_HEALTHY_BYTES_MS, SUSPECT
from iotop_sat.measure.work import HELD_UP_QUEUE, MATERIAL_QUEUE, SATURATED_QUEUE, STUCK_UTIL_PCT

LEAST_INTERVALS = 3  # for a level to count as usual
STUCK_IOPS = 1
# Reads may take a hundred times as long as cached writes, so the mix must be alike too, within a factor.
LIKE_MIX, LEAST_SHARE = 2, 0.01
MOSTLY_READS = 0.9  # of the bytes and of the waiting; while such work is new, any with fewer writes stands in
LASTING = 2  # times the earlier wait; a rise is not over until it is below this
USUAL_SHARE = 0.75  # of the healthy intervals wait no longer than the usual wait
LATEST_WITHIN = 2.2  # intervals ago; an archive that stops earlier cannot say that the trouble went on
SAME_TROUBLE = 0.3  # of the present wait; a milder past is another matter
MOST_KINDS = 64


class Kind(NamedTuple):
    """Of work. It is rounded, so that the archive is searched once for each."""

    size_bytes: float
    read_share: float  # of the bytes
    write_share: float
    is_mostly_reads: bool = False

    @classmethod
    def of(cls, requests: float, read_bytes: float, write_bytes: float, reads_waiting: float = 0) -> Kind:
        """`reads_waiting` is their share of all the waiting, which the archive does not keep."""
        total_bytes = max(1.0, read_bytes + write_bytes)
        figures = (
            max(SMALL_BYTES, total_bytes / max(requests, 1e-9)),
            max(LEAST_SHARE, read_bytes / total_bytes),
            max(LEAST_SHARE, write_bytes / total_bytes),
        )
        size_bytes, read_share, write_share = (2 ** (round(4 * math.log2(each)) / 4) for each in figures)
        return cls(size_bytes, read_share, write_share, min(read_bytes / total_bytes, reads_waiting) >= MOSTLY_READS)

    def is_like(self, other: Kind, or_writes_less: bool = False) -> bool:
        other_writes = max(self.write_share, other.write_share) if or_writes_less else other.write_share
        ratios = (self.read_share / other.read_share, self.write_share / other_writes)
        return are_like_sizes(self.size_bytes, other.size_bytes) and all(1 / LIKE_MIX <= r <= LIKE_MIX for r in ratios)


@functools.lru_cache(maxsize=256)  # one device's intervals, which the search for an onset goes over many times
def _kind_of(each: Archived) -> Kind:
    return Kind.of(each.iops, each.read_bytes_s, each.write_bytes_s)


def _writes(each: Archived) -> float:
    """An estimate, by their share of the bytes."""
    return each.requests * each.write_bytes_s / max(1.0, each.read_bytes_s + each.write_bytes_s)


def _level_ms(each: Archived) -> float:
    return math.inf if each.util_pct >= STUCK_UTIL_PCT and each.iops < STUCK_IOPS else each.await_ms


def _says_something(each: Archived) -> bool:
    is_enough = each.requests >= MIN_REQUESTS and each.requests * each.await_ms >= MIN_WAITED_MS
    return is_enough or each.queue >= HELD_UP_QUEUE or _level_ms(each) == math.inf


def _last_rise(intervals: Sequence[Archived]) -> Archived | None:
    """The interval from which waits stay far above all that came before."""
    levels = list(map(_level_ms, intervals))
    # One good interval does not end trouble, unless it is the last.
    bridged = [max(levels[index : index + 2]) for index in range(len(levels))]
    lowest_from = list(itertools.accumulate(reversed(bridged), min))[::-1]
    before: list[float] = []
    for index, level in enumerate(levels):
        if len(before) >= LEAST_INTERVALS:
            middle_ms = before[len(before) // 2]
            if level >= SUSPECT * middle_ms and lowest_from[index] >= LASTING * middle_ms:
                return intervals[index]
        bisect.insort(before, level)
    return None


def _has_past(alike: Sequence[Archived], rise: Archived) -> bool:
    return sum(each.ended_s < rise.ended_s for each in alike) >= LEAST_INTERVALS


def _alike(kind: Kind, intervals: Sequence[Archived]) -> list[Archived]:
    """Mostly reads are also like work with fewer writes, unless they have a past of their own."""
    alike = [each for each in intervals if kind.is_like(_kind_of(each))]
    if not kind.is_mostly_reads:
        return alike
    wider = [each for each in intervals if kind.is_like(_kind_of(each), or_writes_less=True)]
    if len(alike) < LEAST_INTERVALS:
        return wider
    rose_at = _last_rise(wider)
    if rose_at is None or _has_past(alike, rose_at):
        return alike
    healthy_s = sum(each.elapsed_s for each in wider[: wider.index(rose_at)])
    return wider if healthy_s > sum(each.elapsed_s for each in alike) else alike


def _is_believable(each: Archived, device_class: DeviceClass) -> bool:
    transfer_ms = _kind_of(each).size_bytes / SLOWEST_HEALTHY_BYTES_MS
    return _level_ms(each) <= device_class.believable_ms + transfer_ms + device_class.flush_ms * bool(
        each.write_bytes_s
    )


def _is_same_hour_of_another_day(each: Archived, now_s: float) -> bool:
    ago_s = now_s - each.ended_s + HOUR_S
    return ago_s >= DAY_S and ago_s % DAY_S <= 2 * HOUR_S


def _trouble_from_s(kind: Kind, intervals: Sequence[Archived], like_rise: Archived) -> float:
    """A kind of work joins the trouble with a rise of its own. One with no past joins it at `like_rise`."""
    alike = _alike(kind, intervals)
    if not _has_past(alike, like_rise):
        return like_rise.ended_s
    rose_at = _last_rise(alike)
    return rose_at.ended_s if rose_at else math.inf


class Usual(NamedTuple):
    """What one kind of work did in the healthy intervals."""

    await_ms: float
    iops: float
    share_of_writes: float  # this kind's, among all that the archive has up to the last of those intervals
    later_requests: float  # of any kind, that the archive has after the last of those intervals
    rose_at: Archived | None  # the interval from which this kind has stayed far slower


class Archive:
    """Owns one device's archived intervals, and the usual waits that have been worked out from them."""

    def __init__(self, intervals: Sequence[Archived], read_at_s: float) -> None:
        self._all, self._read_at_s = intervals, read_at_s
        self.unarchived_s = max(0.0, read_at_s - intervals[-1].ended_s) if intervals else 0.0
        self._telling = list(filter(_says_something, intervals))
        self._rose_at = _last_rise(self._telling)
        self._usual: dict[Kind, Usual | None] = {}

    def usual(self, kind: Kind, device_class: DeviceClass) -> Usual | None:
        if kind not in self._usual:
            if len(self._usual) >= MOST_KINDS:
                self._usual.clear()
            self._usual[kind] = self._work_out(kind, device_class)
        return self._usual[kind]

    def onset_s(self, await_ms: float | None, usual: Usual | None) -> float | None:
        """The wall time at which trouble like this began, if it has gone on to the archive's end."""
        # Hours of heavier work can hide a rise, or pass for its start. So the present kind's own counts too.
        like_rise = usual.rose_at if usual else None
        rises = [self._all.index(each) for each in (like_rise, self._rose_at) if each]
        if not rises or self.unarchived_s > LATEST_WITHIN * self._all[-1].elapsed_s + 1:
            return None
        joined_s: dict[Kind, float] = {}
        least_ms, onset_s, misses = SAME_TROUBLE * await_ms if await_ms else math.inf, None, 0
        for each in reversed(self._all[min(rises) :]):
            is_slow = each.await_ms >= least_ms and each.queue >= MATERIAL_QUEUE
            if is_slow and like_rise:
                if (kind := _kind_of(each)) not in joined_s:
                    joined_s[kind] = _trouble_from_s(kind, self._telling, like_rise)
                is_slow = each.ended_s >= joined_s[kind]
            is_bad = is_slow or _level_ms(each) == math.inf
            misses = 0 if is_bad else misses + 1
            if misses > (onset_s is not None):
                break
            onset_s = each.began_s if is_bad else onset_s
        return onset_s

    def _work_out(self, kind: Kind, device_class: DeviceClass) -> Usual | None:
        alike = _alike(kind, self._telling)
        rose_at = _last_rise(alike)
        earlier = alike[: alike.index(rose_at)] if rose_at else alike
        believable = [each for each in earlier if _is_believable(each, device_class)]
        unqueued = [each for each in believable if each.queue < SATURATED_QUEUE]
        chosen = unqueued if len(unqueued) >= LEAST_INTERVALS else believable
        if len(chosen) < LEAST_INTERVALS:
            return None
        middle_ms = statistics.median_low(each.await_ms for each in chosen)
        if not middle_ms:  # too short for sysstat's two decimals
            return None
        calm = [each for each in chosen if each.await_ms < SUSPECT * middle_ms]
        calm_ms = sorted(each.await_ms for each in calm)
        # What this hour brings each day, with no queue, is the work's own doing.
        daily_ms = [each.await_ms for each in unqueued if _is_same_hour_of_another_day(each, self._read_at_s)]
        writes = sum(_writes(each) for each in self._all if each.ended_s <= calm[-1].ended_s)
        like_writes = sum(_writes(each) for each in alike if each.ended_s <= calm[-1].ended_s)
        return Usual(
            await_ms=max(calm_ms[int(USUAL_SHARE * len(calm_ms))], statistics.median_low(daily_ms or [0])),
            iops=statistics.median_low(each.iops for each in calm),
            share_of_writes=like_writes / writes if writes else 0,
            later_requests=sum(each.requests for each in self._all if each.ended_s > calm[-1].ended_s),
            rose_at=rose_at,
        )
