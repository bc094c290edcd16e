"""The answer for a span of time, drawn from the assessment of each of its intervals. `check` and the report show it."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat.data.processes import ProcessIo
from iotop_sat.judge.assessment import Assessment, assess
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant

MAX_EPISODES = 500  # kept; beyond twice this, the mildest and shortest go

# Learning a baseline takes a few seconds, and one odd interval proves nothing. More doubt denies an all-clear.
TOLERATED_DOUBT_S = 10
TOLERATED_DOUBT_SHARE = 0.5


@dataclasses.dataclass
class Episode:
    """One unbroken stretch of one problem."""

    worst: Problem  # as it was at its worst
    end: Instant
    ended: bool = False
    culprit: ProcessIo | None = None  # the first to be named

    @property
    def seconds(self) -> float:
        return self.end.clock_s - self.worst.since.clock_s

    @property
    def weight(self) -> tuple[int, int, float]:
        """A sort key: the worst episode has the greatest."""
        severity, rank, *_ = gravity(self.worst)
        return severity, rank, self.seconds

    def extend(self, problem: Problem, now: Instant) -> None:
        self.worst = max(problem, self.worst, key=gravity)
        if not problem.easing:
            self.end = now
        if self.culprit is None and problem.blame and problem.blame.causing:
            self.culprit = problem.blame.causing[0]


class Moment(NamedTuple):
    snapshot: Snapshot
    assessment: Assessment


class Outcome(NamedTuple):
    state: State
    episodes: list[Episode]  # worst first
    moment: Moment  # the last in doubt, if the state is unknown; otherwise the last of all
    doubt_s: float


class Review:
    """Owns the episodes of a run of snapshots, in bounded memory."""

    def __init__(self, scope: Scope) -> None:
        self.episodes: list[Episode] = []  # in order of time
        self.episodes_left_out = 0
        self._scope = scope
        self._open: dict[object, Episode] = {}
        self._suspected_throughout: dict[object, Episode] = {}
        self._last: Moment | None = None
        self._last_doubt: Moment | None = None
        self._span_s = self._doubt_s = 0.0

    def add(self, snapshot: Snapshot) -> None:
        moment = Moment(snapshot, assess(snapshot, self._scope))
        self._follow_problems(moment.assessment.problems, snapshot.now)
        self._follow_suspicions(snapshot)
        self._last = moment
        self._span_s += snapshot.interval_s or 1
        if moment.assessment.state is State.UNKNOWN:
            self._last_doubt = moment
            self._doubt_s += snapshot.interval_s or 1

    def outcome(self) -> Outcome:
        """There must have been a snapshot."""
        assert self._last is not None
        # A span too short to confirm a problem still counts when every interval of it was bad.
        episodes = self.episodes or list(self._suspected_throughout.values())
        episodes = sorted(episodes, key=lambda episode: episode.weight, reverse=True)
        moment = self._last
        if self._last_doubt and self._doubt_s > min(TOLERATED_DOUBT_S, TOLERATED_DOUBT_SHARE * self._span_s):
            moment = self._last_doubt
        states = (episode.worst.kind.state for episode in episodes if episode.worst.kind.state)
        state = next(states, State.UNKNOWN if moment.assessment.state is State.UNKNOWN else State.OK)
        return Outcome(state, episodes, moment, self._doubt_s)

    def _follow_problems(self, problems: tuple[Problem, ...], now: Instant) -> None:
        before, self._open = self._open, {}
        for problem in problems:
            episode = before.pop(problem.key, None)
            if episode is None:
                episode = Episode(problem, now)
                self.episodes.append(episode)
            episode.extend(problem, now)
            self._open[problem.key] = episode
        for episode in before.values():
            episode.ended = True
        if len(self.episodes) > 2 * max(MAX_EPISODES, len(self._open)):
            kept = sorted(self.episodes, key=lambda each: (not each.ended, each.weight), reverse=True)
            kept = kept[: max(MAX_EPISODES, len(self._open))]
            self.episodes_left_out += len(self.episodes) - len(kept)
            self.episodes = sorted(kept, key=lambda each: each.worst.since.clock_s)

    def _follow_suspicions(self, snapshot: Snapshot) -> None:
        before, self._suspected_throughout = self._suspected_throughout, {}
        for problem in self._scope.covered(snapshot.suspicions, snapshot):
            episode = Episode(problem, snapshot.now) if self._last is None else before.get(problem.key)
            if episode:
                episode.extend(problem._replace(since=episode.worst.since), snapshot.now)
                self._suspected_throughout[problem.key] = episode
