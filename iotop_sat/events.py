"""What happens besides counting. Events travel with frames, so they are recorded and replayed."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional, Union

from iotop_sat.histogram import Histogram

# "mixed" is reads and writes together, for logs that do not tell them apart.
Direction = Literal["read", "write", "mixed"]
BaselineSource = Literal["captured", "probed", "learned", "since-boot"]
DeviceKind = Literal["disk", "partition", "stacked", "loop", "path"]


class Origin(NamedTuple):
    """The machine that the figures describe."""

    host: Optional[str] = None
    kernel: Optional[str] = None
    utc_offset_s: Optional[int] = 0  # None: times are as a log wrote them, in an unknown zone
    simulated: bool = False


class DeviceFacts(NamedTuple):
    """What a device is and where it sits. Devices are always referred to by kernel name."""

    name: str
    kind: DeviceKind = "disk"
    label: Optional[str] = None  # the LVM, LUKS or md name
    model: Optional[str] = None
    size_bytes: Optional[int] = None
    rotational: Optional[bool] = None
    scheduler: Optional[str] = None
    write_cache: Optional[str] = None
    members: tuple[str, ...] = ()  # the devices directly below it
    mounts: tuple[str, ...] = ()  # its own, then those of everything above it
    passes_on: bool = False  # its requests are counted again by a device below it
    accounted: bool = True  # False when queue/iostats is 0
    diskseq: Optional[int] = None


class DevicesSeen(NamedTuple):
    """Facts that are new or have changed."""

    facts: tuple[DeviceFacts, ...]


class Baseline(NamedTuple):
    """A device's await at low load, for one direction and one kind of request."""

    direction: Direction
    await_ms: float
    size_bytes: Optional[float]
    source: BaselineSource
    requests: int
    queue: Optional[float] = None
    flushing: bool = False  # cache flushes were mixed in, and their waits count as writes
    taken_s: Optional[float] = None  # wall time
    p95_ratio: Optional[float] = None  # p95 over mean, where single requests were timed
    corroborated: bool = False  # learned, and in keeping with one from before this run


class Capacity(NamedTuple):
    """The knee that a sweep found."""

    direction: Direction
    size_bytes: int
    depth: int
    iops: float


class BaselinesSet(NamedTuple):
    """Baselines that come from outside the stream: saved earlier, or measured with a scratch file."""

    device: str
    baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None


class CaptureAsked(NamedTuple):
    """Pool the next seconds of a device into a baseline. Zero seconds cancels."""

    device: str
    seconds: float


class OwnLoad(NamedTuple):
    """The devices that iosat itself is loading from now on."""

    devices: tuple[str, ...]


class ProbeResult(NamedTuple):
    mode: str
    calls: int
    rate_per_s: float
    mean_ms: float
    p50_ms: float
    p95_ms: float
    p99_ms: float
    max_ms: float
    histogram: Histogram
    flushes: Optional[int] = None  # that reached the disks below while it ran
    direct: bool = True


class ProbeUpdate(NamedTuple):
    """An fsync probe so far."""

    device: Optional[str]
    directory: str
    size_bytes: int
    results: tuple[ProbeResult, ...] = ()
    blocked_s: Optional[float] = None  # the age of a call that has not returned
    notes: tuple[str, ...] = ()
    done: bool = False
    error: Optional[str] = None
    rotational: Optional[bool] = None
    write_cache: Optional[str] = None


class SweepStep(NamedTuple):
    depth: int
    iops: float
    mean_ms: float
    p95_ms: float
    p99_ms: float
    queue: Optional[float] = None
    util_pct: Optional[float] = None
    await_ms: Optional[float] = None
    device_iops: Optional[float] = None
    engine_cpu_pct: Optional[float] = None


class SweepUpdate(NamedTuple):
    """A concurrency sweep so far."""

    device: Optional[str]
    directory: str
    operation: str
    size_bytes: int
    depths: tuple[int, ...]
    seconds: float  # at each depth
    steps: tuple[SweepStep, ...] = ()
    doing: str = ""
    done: bool = False
    error: Optional[str] = None
    rotational: Optional[bool] = None


class ProcessIo(NamedTuple):
    pid: int
    name: str
    user: Optional[str] = None
    command: str = ""  # with its arguments, which may hold secrets: never recorded or copied
    unit: Optional[str] = None  # systemd unit or container
    read_bytes_s: Optional[float] = None
    write_bytes_s: Optional[float] = None
    blocked_threads: int = 0
    kernel_thread: bool = False
    devices: tuple[str, ...] = ()
    inferred: bool = True  # devices come from its open files, not from its cgroup's counters


class CgroupIo(NamedTuple):
    path: str
    device: str
    read_bytes_s: float
    write_bytes_s: float
    iops: float


class WhoScanned(NamedTuple):
    processes: tuple[ProcessIo, ...] = ()
    cgroups: tuple[CgroupIo, ...] = ()
    unreadable: int = 0  # processes whose counters this user may not read


class Gap(NamedTuple):
    """Frames are missing before this one."""

    frames: int
    damaged: bool = False  # the counters do not continue from the frame before


class Note(NamedTuple):
    """A line for the timeline."""

    text: str


Event = Union[Origin, DevicesSeen, BaselinesSet, CaptureAsked, OwnLoad, ProbeUpdate, SweepUpdate, WhoScanned, Gap, Note]
