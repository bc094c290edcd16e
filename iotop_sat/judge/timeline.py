"""The events that can appear on the timeline. `render/timeline` turns them into text."""

from __future__ import annotations

from typing import NamedTuple, Union

from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import Gap, Note
from iotop_sat.data.health import LimitUse
from iotop_sat.data.history import HistoryRead
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant


class ProblemBegan(NamedTuple):
    problem: Problem


class ProblemEnded(NamedTuple):
    problem: Problem
    reading: Reading | None  # the device's reading afterwards; None if there is no device or it is gone


class LimitHeld(NamedTuple):
    """A cgroup has reached a limit that was set on purpose."""

    use: LimitUse


class BaselineCaptured(NamedTuple):
    device: str


class TraceDisagrees(NamedTuple):
    disk: str


class RuleFailed(NamedTuple):
    """A bug in iosat: a rule raised an exception."""

    rule: str
    error: str
    place: str  # the file and line that raised it


# Probes and sweeps appear on the timeline only when they have ended.
TimelineEvent = Union[
    ProblemBegan,
    ProblemEnded,
    LimitHeld,
    ProbeUpdate,
    SweepUpdate,
    BaselineCaptured,
    TraceDisagrees,
    RuleFailed,
    Gap,
    Note,
    ArchiveRead,
    HistoryRead,
]


class Entry(NamedTuple):
    """A line of the timeline."""

    tick: int  # the interval in which the event became known
    onset: Instant
    news: TimelineEvent

    @property
    def problem(self) -> Problem | None:
        return self.news.problem if isinstance(self.news, (ProblemBegan, ProblemEnded)) else None

    @property
    def device(self) -> str | None:
        news = self.news
        if isinstance(news, (ProblemBegan, ProblemEnded)):
            return news.problem.device
        if isinstance(news, (ProbeUpdate, SweepUpdate, BaselineCaptured)):
            return news.device
        if isinstance(news, LimitHeld):
            return news.use.device
        return news.disk if isinstance(news, TraceDisagrees) else None

    @property
    def state(self) -> State | None:
        """Return the state of the problem that begins with this entry, if any."""
        return self.news.problem.kind.state if isinstance(self.news, ProblemBegan) else None
