"""From findings to an alarm that neither flaps nor fires on a handful of requests."""

from __future__ import annotations

import dataclasses

from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.work import HELD_UP_QUEUE

CONFIRM_S = 2.2  # three one-second intervals, or two after the screen's short first one
CALM_DRAIN = 0.5  # idle or healthy time counts this much against an alarm, as bursts may come a second apart

MIN_REQUESTS = 20  # fewer can be slow by chance, unless something is held up by them
# One outlier can triple the mean of a single long, light interval, so it takes several, or some real waiting.
MIN_INTERVALS = 3
LIGHT_QUEUE = 0.25


@dataclasses.dataclass
class _Challenge:
    """The case for another state than the present one."""

    state: State
    onset: Instant
    lead_s: float = 0.0  # the time that spoke for it, less the time that spoke against
    waited_s: float = 0.0
    requests: float = 0.0
    intervals: int = 0

    @property
    def is_won(self) -> bool:
        if self.lead_s < CONFIRM_S:
            return False
        waiting = self.waited_s / self.lead_s
        if not self.state.is_alarm or waiting >= HELD_UP_QUEUE:
            return True
        return self.requests >= MIN_REQUESTS and (self.intervals >= MIN_INTERVALS or waiting >= LIGHT_QUEUE)


class Debouncer:
    """Owns one device's state. Its DeviceJudge votes each interval.

    An alarm begins and ends only once the votes have lasted. Other states follow the vote at once, and a device
    whose alarm is pending is busy.
    """

    __slots__ = ("_challenge", "_idle_s", "onset", "state")

    def __init__(self, onset: Instant) -> None:
        self.state = State.IDLE
        self.onset = onset
        self._challenge: _Challenge | None = None
        self._idle_s = 0.0

    @property
    def is_calm(self) -> bool:
        return self._challenge is None and not self.state.is_alarm and self.state is not State.UNKNOWN

    def idle(self, period: Period) -> None:
        self._idle_s += period.elapsed_s
        self._weaken_challenge(CALM_DRAIN * period.elapsed_s)
        if not self.state.is_alarm or self._idle_s >= CONFIRM_S:
            self.decide(State.IDLE, period)

    def decide(self, state: State, period: Period) -> None:
        """At once, with no more votes."""
        if state is not self.state:
            self.state, self.onset = state, period.began

    def vote(self, vote: State, period: Period, requests: float, queue: float) -> None:
        self._idle_s = 0.0
        if vote is self.state or not (vote.is_alarm or self.state.is_alarm):
            self.decide(vote, period)
            if self._challenge:
                self._challenge.requests /= 2
                self._weaken_challenge(period.elapsed_s if vote.is_alarm else CALM_DRAIN * period.elapsed_s)
            return

        challenge = self._challenge
        if challenge is None or not self._is_same_case(vote, challenge.state):
            challenge = self._challenge = _Challenge(vote, period.began)
        challenge.state = vote
        challenge.lead_s += period.elapsed_s
        challenge.requests += requests
        challenge.waited_s += queue * period.elapsed_s
        challenge.intervals += 1
        if challenge.is_won:
            self.state, self.onset, self._challenge = vote, challenge.onset, None
        elif not self.state.is_alarm:
            self.decide(State.BUSY, period)

    def _is_same_case(self, vote: State, earlier: State) -> bool:
        """Two alarms are one case against a healthy state, and two healthy states one against an alarm."""
        return vote is earlier or (vote.is_alarm == earlier.is_alarm and vote.is_alarm != self.state.is_alarm)

    def _weaken_challenge(self, seconds: float) -> None:
        if self._challenge:
            self._challenge.lead_s -= seconds
            if self._challenge.lead_s <= 0:
                self._challenge = None
