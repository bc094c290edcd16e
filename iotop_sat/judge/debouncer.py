"""From findings to a state that neither flaps nor fires on a handful of requests."""

from __future__ import annotations

from iotop_sat.judge.reading import Onset, State

CONFIRM_S = 2.2  # three one-second intervals, or two after the screen's short first one
MIN_REQUESTS = 20
WAITING_SHARE = 0.5  # a few requests are evidence enough if something waits this much of the time
IDLE_DRAIN = 0.5  # idle time counts this much against a change, so that periodic bursts never add up

_OK = State.OK


class Debouncer:
    """Each interval votes for a state. A rival state takes over once it has lasted."""

    __slots__ = (
        "_idle_s",
        "_intervals",
        "_lead_s",
        "_requests",
        "_rival",
        "_rival_onset",
        "_waited_s",
        "onset",
        "state",
    )

    def __init__(self, onset: Onset) -> None:
        self.state = self._rival = State.IDLE
        self.onset = self._rival_onset = onset
        self._lead_s = self._idle_s = self._waited_s = self._requests = 0.0
        self._intervals = 0

    def idle(self, elapsed_s: float, began: Onset) -> None:
        self._idle_s += elapsed_s
        self._lead_s -= IDLE_DRAIN * elapsed_s
        if self.state is not State.IDLE and (self.state < State.SLOW or self._idle_s >= CONFIRM_S):
            self.state, self.onset = State.IDLE, began

    def stays_ok(self) -> bool:
        """Count an interval near the baseline, if that is all there is to do."""
        self._idle_s = 0.0
        return self.state is _OK and self._lead_s <= 0

    def vote(self, vote: State, elapsed_s: float, requests: float, queue: float, began: Onset) -> None:
        """`began` is the start of the interval."""
        self._idle_s = 0.0
        if self.state is State.IDLE or (self.state is State.UNKNOWN and vote is not State.UNKNOWN):
            # There is no state to defend. An alarm must still earn its place.
            self.state = {State.SATURATED: State.BUSY, State.SLOW: State.OK}.get(vote, vote)
            self.onset = began
        if vote is self.state:
            self._lead_s -= elapsed_s
            self._requests /= 2
            return

        # Two alarms are one case against a healthy state, and two healthy states one against an alarm.
        same_case = vote is self._rival or vote.is_alarm == self._rival.is_alarm != self.state.is_alarm
        if self._lead_s <= 0 or not same_case:
            self._lead_s = self._waited_s = self._requests = 0.0
            self._intervals, self._rival_onset = 0, began
        self._rival = vote
        self._lead_s += elapsed_s
        self._requests += requests
        self._waited_s += queue * elapsed_s
        self._intervals += 1
        if self._lead_s >= CONFIRM_S and (not vote.is_alarm or self._is_enough_for_alarm()):
            self.state, self.onset, self._lead_s = vote, self._rival_onset, 0.0

    def _is_enough_for_alarm(self) -> bool:
        waiting = self._waited_s / self._lead_s
        if waiting >= WAITING_SHARE:
            return True
        # One outlier can triple the mean of a single long, light interval.
        return self._requests >= MIN_REQUESTS and (self._intervals >= 3 or waiting >= WAITING_SHARE / 5)
