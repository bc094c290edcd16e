"""The answer for a span of time, drawn from the assessment of each of its intervals. `check` and the report show it."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat.judge.assessment import Assessment, Conclusion, assess
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.doubts import Doubt, Doubts
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.judge.timeline import ProblemBegan
from iotop_sat.measure.instants import Instant

MAX_EPISODES = 500  # kept; beyond twice this, the mildest and shortest go


@dataclasses.dataclass
class Episode:
    """One unbroken stretch of one problem."""

    worst: Problem  # as it was at its worst
    began: Instant
    end: Instant
    ended: bool = False
    blame: Blame | None = None  # when its culprits had the greatest share, or else the last

    @property
    def culprit(self) -> Program | None:
        return self.blame.causing[0] if self.blame and self.blame.causing else None

    @property
    def seconds(self) -> float:
        return self.end.clock_s - self.began.clock_s

    @property
    def weight(self) -> tuple[int, bool, int, float]:
        """A sort key: the worst episode has the greatest."""
        severity, is_waited_for, rank, *_ = gravity(self.worst)
        return severity, is_waited_for, rank, self.seconds

    def extend(self, problem: Problem, now: Instant) -> None:
        self.worst = max(problem, self.worst, key=gravity)._replace(bouts=problem.bouts)
        if problem.bouts > 1:
            self.began = problem.since
        if not problem.easing:
            self.end = now
        if problem.blame and (self.blame is None or _certainty(problem.blame) >= _certainty(self.blame)):
            self.blame = problem.blame


def _certainty(blame: Blame) -> float:
    return sum(program.share or 0 for program in blame.causing)


class Strain(NamedTuple):
    """An interval whose waits were too long, but too few or too brief for an alarm."""

    reading: Reading
    at: Instant


class Outcome(NamedTuple):
    state: State
    episodes: list[Episode]  # worst first
    doubt: Doubt | None  # enough of it to deny an all-clear, whether or not there were episodes
    strain: Strain | None  # the worst that raised no alarm
    last: Snapshot
    assessment: Assessment  # of the last


class Review:
    """Owns the episodes and the doubts of a run of snapshots, in bounded memory."""

    def __init__(self, scope: Scope) -> None:
        self.episodes: list[Episode] = []  # in order of time
        self.episodes_left_out = 0
        self._scope = scope
        self._open: dict[object, Episode] = {}
        self._suspected_throughout: dict[object, Episode] = {}
        self._doubts = Doubts()
        self._strain: Strain | None = None
        self._last: tuple[Snapshot, Assessment] | None = None

    def add(self, snapshot: Snapshot) -> None:
        assessment = assess(snapshot, self._scope)
        self._follow_problems(assessment.problems, snapshot)
        self._follow_suspicions(snapshot)
        self._doubts.add(snapshot, assessment.doubted)
        if assessment.reading and assessment.conclusion in (Conclusion.NO_HARM, Conclusion.PENDING):
            strains = filter(None, (self._strain, Strain(assessment.reading, snapshot.now)))
            self._strain = max(strains, key=lambda strain: strain.reading.queue or 0)
        self._last = snapshot, assessment

    def outcome(self) -> Outcome:
        """There must have been a snapshot."""
        assert self._last is not None
        last, assessment = self._last
        # A span too short to confirm a problem still counts when every interval of it was bad.
        episodes = self.episodes or list(self._suspected_throughout.values())
        episodes = sorted(episodes, key=lambda episode: episode.weight, reverse=True)
        doubt = self._doubts.standing()
        if doubt or assessment.conclusion is Conclusion.NOTHING_WATCHED:
            otherwise = State.UNKNOWN
        else:
            otherwise = State.BUSY if assessment.conclusion is Conclusion.PENDING else State.OK
        states = (episode.worst.kind.state for episode in episodes if episode.worst.kind.state)
        return Outcome(next(states, otherwise), episodes, doubt, self._strain, last, assessment)

    def _follow_problems(self, problems: tuple[Problem, ...], snapshot: Snapshot) -> None:
        before, self._open = self._open, {}
        onsets = {
            entry.news.problem.key: entry.onset for entry in snapshot.entries if isinstance(entry.news, ProblemBegan)
        }
        for problem in problems:
            episode = before.pop(problem.key, None)
            if episode is None:
                episode = Episode(problem, began=onsets.get(problem.key, problem.since), end=snapshot.now)
                self._drop_bouts_of(problem)
                self.episodes.append(episode)
            episode.extend(problem, snapshot.now)
            self._open[problem.key] = episode
        for episode in before.values():
            episode.ended = True
        if len(self.episodes) > 2 * max(MAX_EPISODES, len(self._open)):
            kept = sorted(self.episodes, key=lambda each: (not each.ended, each.weight), reverse=True)
            kept = kept[: max(MAX_EPISODES, len(self._open))]
            self.episodes_left_out += len(self.episodes) - len(kept)
            self.episodes = sorted(kept, key=lambda each: each.began.clock_s)

    def _drop_bouts_of(self, problem: Problem) -> None:
        """A problem that keeps coming back takes in the episodes that it began with."""
        if problem.bouts > 1:
            self.episodes = [
                each
                for each in self.episodes
                if each.worst.key != problem.key or each.end.clock_s < problem.since.clock_s
            ]

    def _follow_suspicions(self, snapshot: Snapshot) -> None:
        before, self._suspected_throughout = self._suspected_throughout, {}
        for problem in self._scope.covered(snapshot.suspicions, snapshot):
            episode = Episode(problem, problem.since, snapshot.now) if self._last is None else before.get(problem.key)
            if episode:
                episode.extend(problem, snapshot.now)
                self._suspected_throughout[problem.key] = episode
