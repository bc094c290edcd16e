"""Problems over time: each unbroken stretch of one, with its worst moment."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import ProblemBegan
from iotop_sat.measure.instants import Instant

MAX_EPISODES = 500  # kept; beyond twice this, the mildest and shortest go


@dataclasses.dataclass(eq=False)
class Episode:
    """One unbroken stretch of one problem."""

    worst: Problem  # as it was at its worst
    began: Instant
    end: Instant
    ended: bool = False
    blame: Blame | None = None  # when its culprits had the greatest share, or else the last
    worst_at: Instant | None = None
    worst_tick: int = 0
    listed_until_s: float = 0  # later than its end, by the time that it was easing
    other_kinds: tuple[Problem, ...] = ()  # the worst of each, if `joined` has put some in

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

    def extend(self, problem: Problem, snapshot: Snapshot) -> None:
        if self.worst_at is None or gravity(problem) >= gravity(self.worst):
            self.worst, self.worst_at, self.worst_tick = problem, snapshot.now, snapshot.tick
        self.worst = self.worst._replace(bouts=problem.bouts)
        if problem.bouts > 1 or problem.archived_since:
            self.began = min(self.began, problem.began, key=lambda each: each.clock_s)
        self.listed_until_s = snapshot.clock_s
        if not problem.easing:
            self.end = snapshot.now
        if problem.blame and (self.blame is None or _certainty(problem.blame) >= _certainty(self.blame)):
            self.blame = problem.blame


def _certainty(blame: Blame) -> float:
    return sum(program.share or 0 for program in blame.causing)


def _with(first: Episode, second: Episode) -> Episode:
    worse, milder = sorted((first, second), key=lambda each: gravity(each.worst), reverse=True)
    kinds = {each.kind.name: each for each in (*first.other_kinds, milder.worst) if each.kind != worse.worst.kind}
    last = max(second, first, key=lambda each: each.end.clock_s)
    return dataclasses.replace(
        worse,
        worst=worse.worst._replace(bouts=1),
        began=min(first.began, second.began, key=lambda each: each.clock_s),
        end=last.end,
        listed_until_s=max(first.listed_until_s, second.listed_until_s),
        ended=last.ended,
        blame=worse.blame or milder.blame,
        other_kinds=tuple(kinds.values()),
    )


def joined(episodes: Iterable[Episode]) -> list[Episode]:
    """Worst first. A device that goes straight from slow to saturated or stalled, or back, has had one incident."""
    found: list[Episode] = []
    latest: dict[str | None, int] = {}  # by device, an index
    for episode in sorted(episodes, key=lambda each: each.began.clock_s):
        index = latest.get(episode.worst.device) if episode.worst.kind.recurs else None
        if index is not None and episode.began.clock_s <= found[index].listed_until_s:
            found[index] = _with(found[index], episode)
            continue
        if episode.worst.kind.recurs:
            latest[episode.worst.device] = len(found)
        found.append(episode)
    return sorted(found, key=lambda each: each.weight, reverse=True)


class Episodes:
    """Owns the episodes of a run of snapshots, in bounded memory."""

    def __init__(self) -> None:
        self.episodes: list[Episode] = []  # in order of time
        self.left_out = 0
        self._open: dict[object, Episode] = {}

    def follow(self, problems: tuple[Problem, ...], snapshot: Snapshot) -> None:
        if not (problems or self._open):
            return
        before, self._open = self._open, {}
        onsets = {
            entry.news.problem.key: entry.onset for entry in snapshot.entries if isinstance(entry.news, ProblemBegan)
        }
        for problem in problems:
            episode = before.pop(problem.key, None)
            if episode is None:
                episode = self._begin(problem, onsets.get(problem.key, problem.began), snapshot)
            episode.extend(problem, snapshot)
            self._open[problem.key] = episode
        for episode in before.values():
            episode.ended = True
        if len(self.episodes) > 2 * max(MAX_EPISODES, len(self._open)):
            kept = sorted(self.episodes, key=lambda each: (not each.ended, each.weight), reverse=True)
            kept = kept[: max(MAX_EPISODES, len(self._open))]
            self.left_out += len(self.episodes) - len(kept)
            self.episodes = sorted(kept, key=lambda each: each.began.clock_s)

    def _begin(self, problem: Problem, began: Instant, snapshot: Snapshot) -> Episode:
        """A problem that keeps coming back takes in the episodes that it began with."""
        episode = Episode(problem, began, end=snapshot.now)
        episode.extend(problem, snapshot)
        for earlier in self.episodes[::-1] if problem.bouts > 1 else ():
            if earlier.worst.key == problem.key and earlier.end.clock_s >= problem.since.clock_s:
                self.episodes.remove(earlier)
                episode = _with(earlier, episode)
        self.episodes.append(episode)
        return episode
