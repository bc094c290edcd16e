"""From findings to a state that neither flaps nor fires on a handful of requests."""

from __future__ import annotations

import dataclasses

from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant, Period

CONFIRM_S = 2.2  # three one-second intervals, or two after the screen's short first one
IDLE_DRAIN = 0.5  # idle time counts this much against a change, so that periodic bursts never add up
_BEFORE_CONFIRMATION = {State.SATURATED: State.BUSY, State.SLOW: State.OK}

WAITING_SHARE = 0.5  # a few requests are evidence enough if something waits this much of the time
MIN_REQUESTS = 20  # otherwise, fewer can be slow by chance
# One outlier can triple the mean of a single long, light interval, so it takes several, or some real waiting.
MIN_INTERVALS = 3
LIGHT_WAITING_SHARE = 0.1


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
        if not self.state.is_alarm or waiting >= WAITING_SHARE:
            return True
        return self.requests >= MIN_REQUESTS and (self.intervals >= MIN_INTERVALS or waiting >= LIGHT_WAITING_SHARE)


class Debouncer:
    """Owns one device's state. Its DeviceJudge votes each interval, and another state takes over once it has lasted."""

    __slots__ = ("_challenge", "_idle_s", "onset", "state")

    def __init__(self, onset: Instant) -> None:
        self.state = State.IDLE
        self.onset = onset
        self._challenge: _Challenge | None = None
        self._idle_s = 0.0

    @property
    def is_firmly_ok(self) -> bool:
        return self.state is State.OK and self._challenge is None

    def idle(self, period: Period) -> None:
        self._idle_s += period.elapsed_s
        self._weaken_challenge(IDLE_DRAIN * period.elapsed_s)
        if self.state is not State.IDLE and (not self.state.is_alarm or self._idle_s >= CONFIRM_S):
            self.state, self.onset = State.IDLE, period.began

    def vote(self, vote: State, period: Period, requests: float, queue: float) -> None:
        self._idle_s = 0.0
        if self.state is State.IDLE or (self.state is State.UNKNOWN and vote is not State.UNKNOWN):
            # There is no state to defend. An alarm must still earn its place.
            self.state, self.onset = _BEFORE_CONFIRMATION.get(vote, vote), period.began
        if vote is self.state:
            if self._challenge:
                self._challenge.requests /= 2
            self._weaken_challenge(period.elapsed_s)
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

    def _is_same_case(self, vote: State, earlier: State) -> bool:
        """Two alarms are one case against a healthy state, and two healthy states one against an alarm."""
        return vote is earlier or (vote.is_alarm == earlier.is_alarm and vote.is_alarm != self.state.is_alarm)

    def _weaken_challenge(self, seconds: float) -> None:
        if self._challenge:
            self._challenge.lead_s -= seconds
            if self._challenge.lead_s <= 0:
                self._challenge = None
