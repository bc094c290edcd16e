"""Records each incident over time, with its worst moment."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence

from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import Problem, Severity, rank_key
from iotop_sat.judge.recovery import Recovery
from iotop_sat.judge.remedies import Remedy
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.instants import Instant

MAX_EPISODES = 500  # bounds memory: at twice this number, only this many of the worst are kept


@dataclasses.dataclass(eq=False)
class Episode:
    """One incident, from the start of its alert to the last signal."""

    worst: Problem  # the problem at its worst, with the impact and occurrences of the whole incident
    began: Instant
    end: Instant
    ended: bool = False
    began_unseen: bool = False
    blame: Blame | None = None  # from when the culprits had the greatest share, or else the latest
    worst_at: Instant | None = None
    worst_tick: int = 0
    remedies: tuple[Remedy, ...] = ()  # from the same moment as `blame`
    recovery: Recovery | None = None
    # The first problem of each kind that it has had.
    kinds: dict[str, Problem] = dataclasses.field(default_factory=dict)

    @property
    def culprit(self) -> Program | None:
        return self.blame.causing[0] if self.blame and self.blame.causing else None

    @property
    def seconds(self) -> float:
        return self.end.clock_s - self.began.clock_s

    @property
    def other_kinds(self) -> list[Problem]:
        return [problem for problem in self.kinds.values() if problem.kind is not self.worst.kind]

    @property
    def weight(self) -> tuple[int, bool, float, float]:
        """Return a sort key that is greatest for the worst episode. A stall that has ended ranks only by its impact."""
        severity, delays_programs, impact, *_ = rank_key(self.worst)
        return (
            Severity.WARNING if self.ended and delays_programs and impact else severity,
            delays_programs,
            impact,
            self.seconds,
        )

    def extend(self, problem: Problem, snapshot: Snapshot) -> None:
        if self.worst_at is None or (not problem.is_resolving and _intensity(problem) >= _intensity(self.worst)):
            self.worst, self.worst_at, self.worst_tick = problem, snapshot.now, snapshot.tick
        self.worst = self.worst._replace(occurrences=problem.occurrences, impact=problem.impact)
        self.kinds.setdefault(problem.kind.name, problem)
        self.began, self.began_unseen, self.ended = problem.began, problem.began_unseen, False
        if not problem.is_resolving:
            self.end = snapshot.now
        if problem.blame and (self.blame is None or _certainty(problem.blame) >= _certainty(self.blame)):
            self.blame, self.remedies = problem.blame, problem.remedies or self.remedies
        self.remedies, self.recovery = self.remedies or problem.remedies, None


def _intensity(problem: Problem) -> float:
    return problem.excess_depth or 0


def _certainty(blame: Blame) -> float:
    return sum(program.share or 0 for program in blame.causing)


class Episodes:
    """Collects the episodes of a series of snapshots, in bounded memory."""

    def __init__(self) -> None:
        self.left_out = 0
        self._episodes: dict[tuple[str | None, int, int], Episode] = {}  # by host, run and incident
        self._run = 0
        self._cut_short: dict[tuple[str | None, int, int], Episode] = {}  # by the last restart
        self._open: list[Episode] = []

    @property
    def worst_first(self) -> list[Episode]:
        return sorted(self._episodes.values(), key=lambda each: each.weight, reverse=True)

    @property
    def all(self) -> Collection[Episode]:
        return self._episodes.values()

    def forget_ended_before(self, clock_s: float) -> None:
        self._episodes = {
            key: each for key, each in self._episodes.items() if not each.ended or each.end.clock_s >= clock_s
        }

    def _rejoin(self, key: tuple[str | None, int, int], problem: Problem) -> None:
        """Go on with the episode from before a restart of the recorder, if the problem continues it."""
        for old, each in self._cut_short.items():
            if each.began.wall_s == problem.began.wall_s and each.worst.key == problem.key:
                self._episodes.pop(old, None)
                self._episodes[key] = self._cut_short.pop(old)
                return

    def follow(self, problems: Sequence[Problem], snapshot: Snapshot) -> None:
        if snapshot.run != self._run:  # it is not known when the open episodes ended
            self._cut_short = {key: each for key, each in self._episodes.items() if each in self._open}
            self._run, self._open = snapshot.run, []
        source = snapshot.origin.host, snapshot.run
        sharing = {name for problem in problems if problem.together for name in problem.devices}
        incidents = {problem.incident for problem in problems}
        for episode in self._open:
            episode.ended, worst = True, episode.worst
            if worst.kind.propagates_up and worst.device in sharing and worst.incident not in incidents:
                self._episodes.pop((*source, worst.incident), None)  # merged into a shared incident
        self._open = []
        for problem in problems:
            key = (*source, problem.incident)
            if problem.recorded and snapshot.run:
                self._rejoin(key, problem)
            episode = self._episodes.get(key) or self._episodes.setdefault(
                key, Episode(problem, problem.began, snapshot.now)
            )
            episode.extend(problem, snapshot)
            self._open.append(episode)
        for recovery in snapshot.recoveries:
            recovered = self._episodes.get((*source, recovery.problem.incident))
            if recovered and not (recovered.recovery and recovered.recovery.now_ms):
                recovered.recovery = recovery
        max_kept = max(MAX_EPISODES, len(self._open))
        if len(self._episodes) > 2 * max_kept:
            ranked = sorted(self._episodes.items(), key=lambda each: (not each[1].ended, each[1].weight), reverse=True)
            self.left_out += len(ranked) - max_kept
            self._episodes = dict(ranked[:max_kept])
