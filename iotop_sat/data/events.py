"""What happens besides counting. Events travel with frames, so they are recorded and replayed."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional, Union

from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced


class DevicesSeen(NamedTuple):
    """Facts that are new or have changed."""

    metadata: tuple[DeviceMetadata, ...]


class BaselinesSet(NamedTuple):
    """Baselines that come from outside the stream: saved earlier, or measured with a scratch file."""

    device: str
    baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None


DeclaredClass = Literal["nvme", "ssd", "cloud", "hdd"]


class ClassDeclared(NamedTuple):
    """What the user has said, with --class, that the disks are."""

    name: DeclaredClass
    targets: Optional[Targets] = None  # None for every disk that iosat cannot identify


class CaptureAsked(NamedTuple):
    """Pool the next seconds of a device into a baseline. Zero seconds cancels."""

    device: str
    seconds: float


class OwnLoad(NamedTuple):
    """The devices that iosat itself is loading from now on."""

    devices: tuple[str, ...]


class Gap(NamedTuple):
    """Frames are missing before this one."""

    samples: int
    damaged: bool = False  # the counters do not continue from the frame before


class Note(NamedTuple):
    """A source's own line for the timeline."""

    text: str


Event = Union[
    Origin,
    Targets,
    DevicesSeen,
    BaselinesSet,
    CaptureAsked,
    OwnLoad,
    ProbeUpdate,
    SweepUpdate,
    ProcessScan,
    IoTraced,
    Gap,
    Note,
    ArchiveRead,
    ClassDeclared,
]
