"""The teaching content that the demo shows in addition to the monitor's own figures."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

Experiment = Literal["threads", "tail", "commits"]


class QueueState(NamedTuple):
    """The waiting requests and busy slots of a simulated disk, averaged over the last interval."""

    waiting: float
    busy: float
    slots: int
    done_per_s: float
    failed_per_s: float = 0.0
    is_at_quota: bool = False  # requests wait although slots are free


class ExperimentResult(NamedTuple):
    """One row of an experiment's results table."""

    label: str
    per_s: float
    latency_ms: float
    util_pct: Optional[float] = None
    p95_ms: Optional[float] = None
    is_current: bool = False
    is_knee: bool = False


class Slide(NamedTuple):
    title: str
    narration: str
    is_question: bool = False  # the verdict stays hidden until the next step
    queue: Optional[QueueState] = None
    experiment: Optional[Experiment] = None
    results: tuple[ExperimentResult, ...] = ()
    kernel_log: Optional[str] = None  # the last line of the kernel log, on slides that show it to the student
    choices: tuple[str, ...] = ()  # the answers to choose from, in the quiz
