"""Inputs to the engine other than counters. Events are attached to samples, so they are recorded and replayed."""

from __future__ import annotations

from typing import NamedTuple, Optional, Union

from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.history import FileBegan, HistoryRead, IncidentsNoted, LevelsLearned
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.settings import DeclaredClass, Settings
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced


class DevicesSeen(NamedTuple):
    """Device metadata that is new or has changed."""

    metadata: tuple[DeviceMetadata, ...]


class BaselinesSet(NamedTuple):
    """Baselines that were not learned from the samples: saved earlier, or measured with a scratch file."""

    device: str
    baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None


class ClassDeclared(NamedTuple):
    """The class of disk that the user declared with --class, or on the screen."""

    name: DeclaredClass
    targets: Optional[Targets] = None  # None means every disk that iosat cannot identify


class CaptureAsked(NamedTuple):
    """A request to build a baseline from the device's next `seconds` of I/O. A value of 0 cancels the capture."""

    device: str
    seconds: float


class OwnLoad(NamedTuple):
    """The devices that are under iosat's own test load, from this event until the next `OwnLoad`."""

    devices: tuple[str, ...]


class Gap(NamedTuple):
    """Marks that samples are missing before the sample that carries this event."""

    samples: int
    damaged: bool = False  # the counters do not continue from the previous sample


class Note(NamedTuple):
    """A line of text that a source adds to the timeline."""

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
    Settings,
    FileBegan,
    LevelsLearned,
    IncidentsNoted,
    HistoryRead,
]
