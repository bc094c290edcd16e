"""Finds incidents that keep coming back, and when they do."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat.base.units import DAY_S, MINUTE_S
from iotop_sat.data.history import Incident

MIN_TIMES = 3
MIN_WEEKS = 2  # the history holds only two weeks by default. Twice counts only if the culprit is the same
MAX_OFFSET_S = 20 * MINUTE_S  # from the usual time of day; timers and cron jobs often add a random delay
MAX_OFFSET_SHARE = 0.1  # of a shorter period
REGULAR_SHARE = 0.75  # of the gaps between incidents, for their period to count
CHANCE_MULTIPLE = 4  # how far a count must be above the count that chance would give
MIN_PERIOD_S = MINUTE_S
MAX_GROUP = 500  # only the latest incidents of a group are searched, which bounds the time


class Recurrence(NamedTuple):
    incidents: list[Incident]  # newest first
    period_s: float | None  # None if they follow no schedule, but have the same culprit
    typical_s: float  # the wall time of the one that is closest to the usual time

    @property
    def periods(self) -> int:
        """Return how many times it could have happened, from the first incident to the last."""
        return 1 + round((self.incidents[0].began_s - self.incidents[-1].began_s) / (self.period_s or DAY_S))


def _offset_s(wall_s: float, from_s: float, period_s: float) -> float:
    return (wall_s - from_s + period_s / 2) % period_s - period_s / 2


def _short_period_s(group: Sequence[Incident]) -> float | None:
    gaps_s = [later.began_s - earlier.began_s for later, earlier in zip(group, group[1:])]
    if len(gaps_s) < MIN_TIMES:
        return None
    usual_s = statistics.median(gaps_s)
    regular = sum(abs(gap_s - usual_s) <= MAX_OFFSET_SHARE * usual_s for gap_s in gaps_s)
    is_regular = regular >= REGULAR_SHARE * len(gaps_s) and MIN_PERIOD_S <= usual_s < DAY_S / 2 + MAX_OFFSET_S
    return MINUTE_S * round(usual_s / MINUTE_S) if is_regular else None


def _at_the_same_time(group: Sequence[Incident], period_s: float) -> Recurrence | None:
    """Return the most incidents, one in each period, that began at about the same time of day or week."""

    def near(anchor: Incident) -> list[Incident]:
        close = (each for each in group if abs(_offset_s(each.began_s, anchor.began_s, period_s)) <= MAX_OFFSET_S)
        return list({round((each.began_s - anchor.began_s) / period_s): each for each in close}.values())

    found = max(map(near, group), key=len)
    by_offset = sorted(found, key=lambda each: _offset_s(each.began_s, found[0].began_s, period_s))
    recurrence = Recurrence(found, period_s, by_offset[len(found) // 2].began_s)
    # Among many incidents, a few share a time of day by chance.
    by_chance = (len(group) - len(found)) * 2 * MAX_OFFSET_S / period_s
    least = MIN_WEEKS if period_s > DAY_S and group[0].culprits and len(found) == len(group) else MIN_TIMES
    has_enough = len(found) >= least + int(CHANCE_MULTIPLE * by_chance)
    return recurrence if has_enough and 2 * len(found) > recurrence.periods else None


def _recurrences_in(group: list[Incident]) -> Iterator[Recurrence]:
    if period_s := _short_period_s(group):
        yield Recurrence(group, period_s, group[0].began_s)
    elif scheduled := _at_the_same_time(group, DAY_S) or _at_the_same_time(group, 7 * DAY_S):
        yield scheduled
    elif len(group) >= MIN_TIMES and group[0].culprits:
        yield Recurrence(group, None, group[0].began_s)


def recurrences(incidents: Sequence[Incident]) -> list[Recurrence]:
    """Return the patterns among incidents that are listed newest first, the most frequent first."""
    groups: dict[object, list[Incident]] = {}
    for each in incidents:
        if not each.began_unseen:
            culprit = [(first.name, first.role) for first in each.culprits[:1]]
            groups.setdefault((each.family, *(each.devices_now[:1] or [each.mount]), *culprit), []).append(each)
    found = (each for group in groups.values() for each in _recurrences_in(group[:MAX_GROUP]))
    return sorted(found, key=lambda each: -len(each.incidents))
