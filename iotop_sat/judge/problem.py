"""A problem: one thing that is wrong, with its evidence. Every output is drawn from the list of them."""

from __future__ import annotations

import enum
from typing import Any, Literal, NamedTuple

from iotop_sat.data.baselines import Direction
from iotop_sat.data.health import KernelLine
from iotop_sat.judge.blame.program import Blame
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant

Basis = Literal["baseline", "earlier", "peers", "limits"]
Cause = Literal["process", "writeback", "discards", "rebuild", "swap", "limit", "quota", "device"]


class Severity(enum.IntEnum):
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
    """A kind of problem. The condition that finds it defines it."""

    name: str  # in JSON and metrics, so it can never change
    severity: Severity
    state: State | None = None  # what it makes of the headline and of its device's row; None leaves them as they are
    is_felt_above: bool = False  # devices built on this one suffer it too, and theirs is then the same problem
    recurs: bool = False  # short bouts of it that keep coming back add up to one lasting problem
    culprits: Culprits = Culprits.NONE
    is_waited_for: bool = False  # it holds programs up now, so they are looked for, and it ranks above what does not
    explains: tuple[str, ...] = ()  # the kinds that it brings about, on its own device or above


class Problem(NamedTuple):
    kind: Kind
    evidence: Any  # a named tuple of the condition's own, which the kind's words describe
    since: Instant  # a problem that goes on keeps the one that it began with
    device: str | None = None
    mount: str | None = None  # if left out, the busiest on the device
    basis: Basis | None = None  # for a verdict on latency: what the wait was compared with
    direction: Direction | None = None  # if only one suffers
    cause: Cause | None = None
    because: Any = None  # a named tuple with the evidence for that cause, where `judge/causes` found it
    magnitude: float = 0.0  # among problems of one kind, the larger is the worse
    confirmed: bool = True  # False: it has not lasted long enough yet, and is only a suspicion
    easing: bool = False  # this interval does not show it, but it is not over until more do not
    # The tracker adds the rest.
    bouts: int = 1  # more, if it keeps coming back; between them it is easing
    label: str | None = None  # the device's LVM or LUKS name
    felt_on: tuple[str, ...] = ()  # other devices of its stack that suffer it too
    blame: Blame | None = None  # None until processes have been scanned
    kernel_line: KernelLine | None = None
    archived_since: Instant | None = None  # before the launch, by sysstat's archive

    @property
    def began(self) -> Instant:
        """As far back as is known."""
        return self.archived_since or self.since

    @property
    def key(self) -> tuple[str, str | None]:
        """What makes it the same problem from one interval to the next."""
        return self.kind.name, self.device or self.mount

    @property
    def devices(self) -> tuple[str, ...]:
        return (self.device, *self.felt_on) if self.device else ()


def gravity(problem: Problem) -> tuple[int, bool, int, bool, float]:
    """A sort key: the worst problem has the greatest."""
    kind = problem.kind
    return (
        kind.severity,
        kind.is_waited_for,
        kind.state.rank if kind.state else 0,
        not problem.easing,
        problem.magnitude,
    )
