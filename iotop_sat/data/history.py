"""What the flight recorder keeps besides samples: learned latency levels, and incidents."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

from iotop_sat.data.baselines import Baseline


class FileBegan(NamedTuple):
    """The first event of each of the recorder's files. The events after it restore what the judge knew by then."""

    run: str  # identifies one run of the recorder
    boot: str  # the kernel's boot id. Device names and monotonic times mean nothing in another boot
    # Samples up to this monotonic time repeat the previous file. They only warm up the judge, and are not shown.
    shown_after_s: Optional[float] = None


class StoredLevel(NamedTuple):
    """A `judge.normal.Level` and its `Workload`."""

    operation: Literal["read", "write", "mixed", "flush", "fsync", "call"]
    requests: float
    iops: float
    latency_ms: float
    own_depth: float
    size_bytes: Optional[float]
    flush_share: float
    flush_ms: Optional[float]
    read_share: Optional[float]
    owner: str
    source: Literal["captured", "probed", "learned", "since-boot", "sysstat"]
    is_low_load: bool
    depth: float
    seconds: float
    entries: int
    baseline: Optional[Baseline]


class LongRunTotal(NamedTuple):
    """A disk's totals over a long span, which are compared with those of its peers."""

    seconds: float
    sums: tuple[float, float, float, float, float, float, float, float, float]  # as in `LongRunTotals`


class LevelsLearned(NamedTuple):
    """What is normal for one device."""

    device: str
    identity: Optional[str] = None  # survives a reboot or a new name
    levels: tuple[StoredLevel, ...] = ()
    totals: tuple[LongRunTotal, ...] = ()
    # True in the recorder's files, where it replaces all levels. Otherwise it has only the levels learned from samples.
    is_checkpoint: bool = False


class Culprit(NamedTuple):
    name: str
    pid: Optional[int] = None
    role: Optional[str] = None
    unit: Optional[str] = None
    container: Optional[str] = None


class Incident(NamedTuple):
    """One incident, with the verdict that was given live. All times are wall times."""

    id: str
    kind: str
    family: str  # as in `Problem.key`
    began_s: float
    last_s: float  # when the problem was last seen
    seconds: float  # its length, which a change of the clock does not affect
    worst_s: float
    title: str  # where it was, as in "sdb (/data)"
    what: str  # as in "saturated or slow"
    at_worst: str  # the evidence
    is_over: bool = False
    began_unseen: bool = False  # it was already under way when the recorder started
    is_critical: bool = False
    devices: tuple[str, ...] = ()
    identities: tuple[Optional[str], ...] = ()  # of `devices`
    mount: Optional[str] = None
    subject: Optional[str] = None
    excess_depth: float = 0.0  # at its worst
    impact: Optional[float] = None
    occurrences: int = 1
    culprits: tuple[Culprit, ...] = ()
    victims: tuple[str, ...] = ()
    cause: Optional[str] = None  # a sentence, as is `harm`
    harm: Optional[str] = None
    problem_json: str = ""  # the problem at its worst, as `--json` prints it
    # The reader sets the remaining fields.
    is_cut_short: bool = False  # the recorder stopped before it was over
    devices_now: tuple[str, ...] = ()  # the latest names of `devices`

    @property
    def is_ongoing(self) -> bool:
        return not (self.is_over or self.is_cut_short)


class IncidentsNoted(NamedTuple):
    """The recorder's own verdicts, for its index. The judge ignores them, and reaches them again from the samples."""

    incidents: tuple[Incident, ...] = ()
    withdrawn: tuple[str, ...] = ()  # the ids of incidents that turned out to be part of another
    held: tuple[tuple[str, str], ...] = ()  # (cgroup, device) for each I/O limit that was found to be intended


class HistoryRead(NamedTuple):
    """What was known at launch about the time before it."""

    incidents: tuple[Incident, ...] = ()  # newest first
    is_recording: bool = False
    recorded_until_s: Optional[float] = None  # None if nothing has been recorded
    is_denied: bool = False  # there is a history that this user may not read
    pressure_pct: Optional[tuple[float, float]] = None  # the kernel's averages over 60 s and 300 s
    held: tuple[tuple[str, str], ...] = ()  # as in `IncidentsNoted`
