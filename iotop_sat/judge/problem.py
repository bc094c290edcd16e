"""A problem: one thing that is wrong, with its evidence. Every output is drawn from the list of them."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from iotop_sat.data.baselines import Direction
from iotop_sat.data.health import KernelLine
from iotop_sat.judge.blame.program import Blame
from iotop_sat.judge.references import Basis
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant

Cause = Literal["process", "writeback", "discards", "rebuild", "swap", "limit", "quota", "device", "shared"]


class Severity(enum.IntEnum):
    NOTICE = 0  # it sets the state of a row, and is not listed as a problem
    WARNING = 1
    CRITICAL = 2

    @property
    def word(self) -> str:
        return self.name.lower()


class Culprits(enum.Enum):
    """Which users of a device can be the cause of a problem. The rest are its victims."""

    NONE = enum.auto()
    BULK = enum.auto()  # only a newcomer with huge requests
    HEAVIEST = enum.auto()


class Kind(NamedTuple):
    """A kind of problem. The rule that finds it defines it."""

    name: str  # in JSON and metrics, so it can never change
    severity: Severity
    state: State | None = None  # what it makes of the headline and of its device's row; None leaves them as they are
    pending_s: float = 0.0  # for how long it must be signalled before its alert fires
    resolve_s: float = 0.0  # and for how long it must be absent before its alert ends
    family: str | None = None  # kinds of one family are the same incident, and only describe it differently
    is_felt_above: bool = False  # devices built on this one suffer it too, and theirs is then the same problem
    culprits: Culprits = Culprits.NONE
    is_waited_for: bool = False  # it holds programs up now, so they are looked for, and it ranks above what does not
    explains: tuple[str, ...] = ()  # the kinds that it brings about, on its own device or above


Key = tuple[str, "str | None", "str | None"]  # a family or kind, a device or mount, and a subject


class Problem(NamedTuple):
    """A rule returns these as signals about one sample. Its alert makes a signal that lasts into a listed problem."""

    kind: Kind
    evidence: Any  # a named tuple of the rule's own, which the kind's words describe
    since: Instant  # an alert keeps the one that it began with
    device: str | None = None
    mount: str | None = None  # if left out, the busiest on the device
    subject: str | None = None  # such as a cgroup, where one device can have several problems of a kind
    basis: Basis | None = None  # for a verdict on latency: what it was compared with
    direction: Direction | None = None  # if only one suffers
    cause: Cause | None = None
    because: Any = None  # a named tuple with the evidence for that cause, where `judge/causes` found it
    excess_depth: float | None = None  # the mean number of requests that wait because of it
    duty: float = 1.0  # the share of this sample that counts towards firing
    is_burst: bool = False  # the device had a queue, but for only a part of this sample
    pending_s: float | None = None  # in place of its kind's
    felt_on: tuple[str, ...] = ()  # other devices that suffer it too
    together: tuple[str, ...] = ()  # those of them that are separate disks, and got it at the same time
    blame: Blame | None = None  # None until processes have been scanned
    # The engine adds the rest.
    impact: float | None = None  # request-seconds of waiting beyond normal, since it began
    occurrences: int = 1  # more, if it keeps coming back
    is_resolving: bool = False  # this sample does not show it, but it is not over until more do not
    label: str | None = None  # the device's LVM or LUKS name
    kernel_line: KernelLine | None = None
    archived_since: Instant | None = None  # before the launch, by sysstat's archive
    incident: int = 0  # a number that stays the same for as long as its alert does

    @property
    def began(self) -> Instant:
        """As far back as is known."""
        return self.archived_since or self.since

    @property
    def place(self) -> str | None:
        return self.device or self.mount

    @property
    def key(self) -> Key:
        return self.kind.family or self.kind.name, self.device or self.mount, self.subject

    @property
    def devices(self) -> tuple[str, ...]:
        return (self.device, *self.felt_on) if self.device else ()


def rank_key(problem: Problem) -> tuple[int, bool, float, float, int]:
    """A sort key: the worst problem has the greatest. Within a severity, problems are ranked by impact."""
    kind = problem.kind
    state_rank = kind.state.rank if kind.state else 0
    return kind.severity, kind.is_waited_for, problem.impact or 0, problem.excess_depth or 0, state_rank


def as_one(signals: Sequence[Problem], device: str | None, lead: Problem | None = None) -> Problem:
    """Join signals into one on `device`. It has the evidence of `lead`, or else of the worst."""
    felt_on = dict.fromkeys(name for signal in signals for name in signal.devices if name != device)
    return (lead or max(signals, key=rank_key))._replace(
        device=device,
        felt_on=tuple(felt_on),
        excess_depth=sum(signal.excess_depth or 0 for signal in signals) or None,
        duty=max(signal.duty for signal in signals),
    )
