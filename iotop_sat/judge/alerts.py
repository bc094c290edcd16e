"""The state machine that turns signals into problems. As in Prometheus, an alert goes through these states:

    inactive -> pending -> firing <-> resolving -> inactive

A pending alert adds up the time during which it is signalled, and good time is subtracted at a lower rate. So a steady
problem fires in 3 s, bursts fire once they add up, and a lasting problem is found at any sampling interval.
"""

from __future__ import annotations

import dataclasses
import enum
import itertools
from collections.abc import Callable, Container, Iterable, Sequence

from iotop_sat import policy
from iotop_sat.judge.problem import Problem, Severity
from iotop_sat.measure.instants import Instant, Period


class AlertState(enum.Enum):
    INACTIVE = enum.auto()  # ended, but kept for a while in case the problem returns
    PENDING = enum.auto()
    FIRING = enum.auto()
    RESOLVING = enum.auto()


def net_bad_s(signal: Problem, period: Period) -> float:
    """Return the bad time that one signal adds to its alert. Zero or less means a burst too short to count."""
    bad_s = signal.duty * period.elapsed_s
    return bad_s - min(policy.MAX_GOOD_TIME_CREDIT_S, policy.GOOD_TIME_WEIGHT * (period.elapsed_s - bad_s))


@dataclasses.dataclass(eq=False)
class Alert:
    number: int
    signal: Problem  # the signal that is displayed
    latest: Problem  # the newest signal; differs from `signal` until a change is confirmed
    since: Instant
    last_seen: Instant
    occurrence_began_s: float
    state: AlertState = AlertState.PENDING
    has_fired: bool = False
    bad_s: float = 0.0
    impact: float | None = None
    occurrences: int = 1
    longest_gap_s: float = 0.0
    changing_s: float = 0.0  # how long new signals have differed from `signal` in kind, device or cause

    @property
    def is_listed(self) -> bool:
        return self.state in (AlertState.FIRING, AlertState.RESOLVING)

    @property
    def problem(self) -> Problem:
        return self.signal._replace(
            since=self.since,
            impact=self.impact,
            occurrences=self.occurrences,
            is_resolving=self.state is AlertState.RESOLVING,
            incident=self.number,
        )

    def is_recent(self, period: Period) -> bool:
        """Return whether the last signal is so recent that the same occurrence may still be going on."""
        return period.ended.clock_s - self.last_seen.clock_s < policy.MIN_GAP_S

    def record_signal(self, signal: Problem, period: Period) -> None:
        gap_s = period.began.clock_s - self.last_seen.clock_s
        if gap_s >= policy.MIN_GAP_S:
            self.occurrences += 1
            self.occurrence_began_s, self.longest_gap_s = period.began.clock_s, max(self.longest_gap_s, gap_s)
        self.latest, self.last_seen = signal, period.ended
        self.bad_s += net_bad_s(signal, period)
        if signal.excess_depth is not None:
            self.impact = (self.impact or 0) + signal.excess_depth * period.elapsed_s
        self._update_signal(signal, period)
        pending_s = signal.kind.pending_s if signal.pending_s is None else signal.pending_s
        if self.is_listed or self.bad_s >= pending_s:
            self.state, self.has_fired = AlertState.FIRING, True
        else:
            self.state = AlertState.PENDING

    def _update_signal(self, signal: Problem, period: Period) -> None:
        """Update the displayed signal. If firing, delay a change of kind or device, and the loss of a cause."""
        shown = self.signal
        differs = (
            signal.kind is not shown.kind
            or signal.device != shown.device
            or (shown.cause_evidence and not signal.cause_evidence)
        )
        self.changing_s = self.changing_s + period.elapsed_s if differs and self.is_listed else 0.0
        if not 0 < self.changing_s < signal.kind.resolve_s:
            self.signal, self.changing_s = signal, 0.0

    def record_no_signal(self, period: Period) -> bool:
        """Advance by one interval that had no signal. Return False once the alert can be dropped."""
        quiet_s, hold_s = period.ended.clock_s - self.last_seen.clock_s, self.signal.kind.resolve_s
        if not self.is_listed:
            self.bad_s = max(0.0, self.bad_s - policy.GOOD_TIME_WEIGHT * period.elapsed_s)
            return quiet_s <= policy.SAME_INCIDENT_S if self.has_fired and hold_s else self.bad_s > 0 and hold_s > 0
        if hold_s and self.last_seen.clock_s - self.occurrence_began_s <= policy.SHORT_OCCURRENCE_S:
            hold_s = max(hold_s, policy.FLAP_HOLD_MULTIPLE * self.longest_gap_s)
        if quiet_s < hold_s:
            self.state = AlertState.RESOLVING
            return True
        self.state, self.bad_s = AlertState.INACTIVE, 0.0
        return hold_s > 0 and quiet_s <= policy.SAME_INCIDENT_S


def _slots(problem: Problem) -> list[tuple[str, str | None, str | None]]:
    """Return the keys that match a signal to an existing alert.

    There is a key for each affected device, so the incident stays the same if the cause moves from dm-0 to sda.
    """
    family, place, subject = problem.key
    devices = problem.devices if problem.kind.propagates_up else (place, *problem.together)
    return [(family, each, subject) for each in devices or (place,)]


class Alerts:
    """All alerts, including those that are pending or have recently ended."""

    def __init__(self) -> None:
        self.all: list[Alert] = []
        self._by_slot: dict[tuple[str, str | None, str | None], Alert] = {}
        self._numbers = itertools.count(1)

    def problem_for(self, signal: Problem) -> Problem | None:
        """Return the problem of the alert that this signal continues, without its impact and occurrence count."""
        alert = self._by_slot.get(signal.key)
        return alert.signal._replace(since=alert.since) if alert else None

    def update(self, signals: Sequence[Problem], period: Period, is_superseded: Callable[[Problem], bool]) -> None:
        """Apply one interval's signals to the alerts.

        An alert with no signal is dropped if `is_superseded` returns True, meaning that it is part of another problem.
        """
        signalled: dict[int, Alert] = {}
        absorbed: set[int] = set()
        by_key = {alert.signal.key: alert for alert in self.all}
        exact_matches = {by_key[signal.key].number for signal in signals if signal.key in by_key}
        for signal in {each.key: each for each in signals}.values():
            related = {each.number: each for slot in _slots(signal) if (each := self._by_slot.get(slot))}
            unclaimed = [
                each for number, each in related.items() if number not in exact_matches and number not in signalled
            ]
            alert = by_key.get(signal.key) or max(unclaimed, key=lambda each: each.is_listed, default=None)
            alert = alert or Alert(
                next(self._numbers), signal, signal, signal.since, period.began, period.began.clock_s
            )
            for other in unclaimed:
                if other is not alert and other.number not in absorbed:
                    _merge(other, into=alert)
                    absorbed.add(other.number)
            alert.record_signal(signal, period)
            signalled[alert.number] = alert
        silent = (each for each in self.all if each.number not in signalled and each.number not in absorbed)
        self.all = [
            *signalled.values(),
            *(each for each in silent if not is_superseded(each.signal) and each.record_no_signal(period)),
        ]
        self.all.sort(key=lambda alert: alert.number)
        self._by_slot = {slot: alert for alert in self.all for slot in _slots(alert.signal)}

    def forget(self, devices: Container[str | None]) -> None:
        self.all = [alert for alert in self.all if alert.signal.device not in devices]
        self._by_slot = {slot: alert for slot, alert in self._by_slot.items() if alert.signal.device not in devices}

    def listed(self) -> Iterable[Alert]:
        return (alert for alert in self.all if alert.is_listed and alert.signal.kind.severity > Severity.NOTICE)


def _merge(other: Alert, into: Alert) -> None:
    if other.is_listed:
        into.since = min(into.since, other.since, key=lambda each: each.clock_s)
        into.impact = (into.impact or 0) + (other.impact or 0) or None
        into.state = into.state if into.is_listed else other.state
