"""Steady spells: how a direction did earlier in this run, at whatever load it had."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Activity
from iotop_sat.measure.baseline import Fit, Pool, are_like_sizes, best_baseline, fit_of
from iotop_sat.measure.instants import Period
from iotop_sat.measure.learning import LOWER_BELOW, SETTLED_AFTER_S
from iotop_sat.measure.work import Work

STEADY_FOR_S = 2.9  # three one-second intervals
STEADY_WITHIN = 1.5  # of the spell's mean wait; a healthy load wanders less from second to second
MAX_SPELLS = 8  # kinds of request remembered
LIGHTER_LOAD = 0.5  # of an earlier spell's queue: a shorter wait then comes from less load, and not from a cache


class Spell(NamedTuple):
    waits: Baseline  # as a baseline would hold them, though the load may have been any
    seconds: float
    iops: float
    busy_iops: float  # for each second in which the device was busy: its pace when it had work


class Spells:
    """Owns one direction's spells, one for each kind of request. It is offered only intervals that raise no alarm."""

    __slots__ = ("_busy_s", "_direction", "_growing", "_pool", "_spells")

    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._spells: list[Spell] = []
        self._pool = Pool(direction)
        self._busy_s = 0.0
        self._growing: Spell | None = None  # the spell that the pool has made so far

    @property
    def settled(self) -> list[Baseline]:
        return [spell.waits for spell in self._spells if spell.seconds >= SETTLED_AFTER_S]

    def nearest(self, size_bytes: float | None, flushing: bool) -> tuple[Spell, Fit] | None:
        if not self._spells:
            return None
        waits, fit = best_baseline(tuple(spell.waits for spell in self._spells), size_bytes, flushing)
        return next(spell for spell in self._spells if spell.waits is waits), fit

    def offer(self, work: Work, activity: Activity, period: Period) -> None:
        known = next((each for each in self._spells if _is_like(work, each.waits)), None)
        if known and known.seconds >= SETTLED_AFTER_S and work.await_ms >= LOWER_BELOW * known.waits.await_ms:
            self._restart()
            return
        if self._pool.requests and not self._is_continued_by(work):
            self._restart()
        pool = self._pool
        pool.add(activity, period.elapsed_s)
        self._busy_s += min(period.elapsed_s, activity.busy_ms / 1000) if activity.busy_ms else period.elapsed_s
        if pool.seconds < STEADY_FOR_S or not pool.is_enough:
            return
        spell = Spell(
            waits=pool.baseline("learned", period.ended.wall_s),
            seconds=pool.seconds,
            iops=pool.requests / pool.seconds,
            busy_iops=pool.requests / self._busy_s,
        )
        if known is None or known is self._growing or _supersedes(spell, known):
            others = [each for each in self._spells if each is not known and each is not self._growing]
            self._spells, self._growing = [*others, spell][-MAX_SPELLS:], spell

    def _is_continued_by(self, work: Work) -> bool:
        pool = self._pool
        if work.flushing != pool.is_flushing or not are_like_sizes(work.size_bytes, pool.size_bytes):
            return False
        mean_ms = pool.waited_ms / pool.requests
        return mean_ms / STEADY_WITHIN <= work.await_ms <= mean_ms * STEADY_WITHIN

    def _restart(self) -> None:
        if self._pool.seconds:
            self._pool, self._busy_s, self._growing = Pool(self._direction), 0.0, None


def _is_like(work: Work, waits: Baseline) -> bool:
    return fit_of(work.size_bytes, work.flushing, waits) is Fit.LIKE


def _supersedes(new: Spell, old: Spell) -> bool:
    """A reference only comes down, so that a slow decline cannot drag it along."""
    if new.waits.await_ms >= LOWER_BELOW * old.waits.await_ms:
        return False
    return old.seconds < SETTLED_AFTER_S or (new.waits.queue or 0) < LIGHTER_LOAD * (old.waits.queue or 0)
