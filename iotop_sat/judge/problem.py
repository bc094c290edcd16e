"""A problem is one thing that is wrong, with its evidence. Every output is built from the list of problems."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from iotop_sat.data.baselines import Direction
from iotop_sat.data.health import KernelLine
from iotop_sat.data.history import Incident
from iotop_sat.judge.blame.program import Blame
from iotop_sat.judge.references import Basis
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant

Cause = Literal["process", "writeback", "discards", "rebuild", "swap", "limit", "quota", "thermal", "device", "shared"]


class Severity(enum.IntEnum):
    NOTICE = 0  # sets the state of a device's row, but is not listed as a problem
    WARNING = 1
    CRITICAL = 2

    @property
    def word(self) -> str:
        return self.name.lower()


class CulpritPolicy(enum.Enum):
    """Which programs on a device can be named as the cause of a problem. The other programs are victims."""

    NONE = enum.auto()
    BULK = enum.auto()  # only a program that has begun to make very large requests
    HEAVIEST = enum.auto()


class Kind(NamedTuple):
    """A kind of problem. Each kind is defined by the rule that detects it."""

    name: str  # appears in JSON and metrics, so it must never change
    severity: Severity
    state: State | None = None  # the state for the headline and the device's row; None leaves them unchanged
    pending_s: float = 0.0  # how long it must be signalled before its alert fires
    resolve_s: float = 0.0  # how long it must be absent before its alert ends
    family: str | None = None  # kinds in one family, such as slow and saturated, share one incident
    propagates_up: bool = False  # devices stacked on this device are affected too, as part of the same problem
    culprits: CulpritPolicy = CulpritPolicy.NONE
    delays_programs: bool = False  # it delays programs now, so victims are looked for and it ranks higher
    explains: tuple[str, ...] = ()  # the kinds that it causes, on the same device or on devices above


Key = tuple[str, "str | None", "str | None"]  # a family or kind, a device or mount, and a subject


class Problem(NamedTuple):
    """One thing that is wrong. A rule returns it as a signal for one interval, and it is listed once an alert fires."""

    kind: Kind
    evidence: Any  # a named tuple defined by the rule, which `render/words` turns into text
    since: Instant  # an alert keeps the value from its first signal
    device: str | None = None
    mount: str | None = None  # defaults to the busiest mount on the device
    subject: str | None = None  # separates problems of one kind on one device; for example, a cgroup
    basis: Basis | None = None  # for a latency problem, the kind of reference that was used
    direction: Direction | None = None  # set if only reads or only writes are affected
    cause: Cause | None = None
    cause_evidence: Any = None  # a named tuple with the evidence for `cause`, if `judge/causes` found it
    excess_depth: float | None = None  # the part of the mean queue depth that is due to this problem
    duty: float = 1.0  # the share of this interval that counts towards firing
    is_burst: bool = False  # the device had a queue for only part of this interval
    pending_s: float | None = None  # overrides `kind.pending_s`
    felt_on: tuple[str, ...] = ()  # other devices that are affected
    together: tuple[str, ...] = ()  # the separate disks in `felt_on` that got the problem at the same time
    blame: Blame | None = None  # None until processes have been scanned
    # The engine sets the remaining fields.
    remedies: tuple[Any, ...] = ()  # from `judge/remedies`, best first
    impact: float | None = None  # total latency above normal since the problem began, in request-seconds
    occurrences: int = 1  # more than 1 if the problem keeps coming back
    is_resolving: bool = False  # absent from this interval, but not yet for long enough to end
    label: str | None = None  # the device's LVM or LUKS name, or the name of a ZFS pool
    kernel_line: KernelLine | None = None
    archived_since: Instant | None = None  # the start according to sysstat or the recorder, if before launch
    recorded: Incident | None = None  # the recorder's account of it up to launch
    incident: int = 0  # identifies the incident; constant for the life of its alert

    @property
    def began(self) -> Instant:
        """Return the earliest known start of the problem."""
        return self.archived_since or self.since

    @property
    def began_unseen(self) -> bool:
        """Return whether the problem may be older than `began`."""
        return self.recorded.began_unseen if self.recorded else self.began.at_launch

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
    """Return a sort key that is greatest for the worst problem. Within a severity, problems rank by impact."""
    kind = problem.kind
    state_rank = kind.state.rank if kind.state else 0
    return kind.severity, kind.delays_programs, problem.impact or 0, problem.excess_depth or 0, state_rank


def merge_signals(signals: Sequence[Problem], device: str | None, lead: Problem | None = None) -> Problem:
    """Merge signals into one signal on `device`, with the evidence of `lead` or else of the worst signal."""
    felt_on = dict.fromkeys(name for signal in signals for name in signal.devices if name != device)
    return (lead or max(signals, key=rank_key))._replace(
        device=device,
        felt_on=tuple(felt_on),
        excess_depth=sum(signal.excess_depth or 0 for signal in signals) or None,
        duty=max(signal.duty for signal in signals),
    )
