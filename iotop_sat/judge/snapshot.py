"""The one immutable value that everything shown is drawn from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from iotop_sat.data.facts import DeviceFacts, Origin
from iotop_sat.data.frames import SystemLoad
from iotop_sat.data.loads import ProbeUpdate, SweepUpdate
from iotop_sat.data.processes import WhoScanned
from iotop_sat.judge.reading import Onset, Reading, State
from iotop_sat.measure.capture import CaptureStatus
from iotop_sat.measure.stack import nvme_head_of


class Entry(NamedTuple):
    """A line of the timeline: a change of state, or a note."""

    tick: int
    onset: Onset
    device: str | None = None
    state: State | None = None
    text: str = ""
    reading: Reading | None = None  # the evidence for a change of state


class Snapshot(NamedTuple):
    tick: int  # intervals before this one
    clock_s: float  # since the first frame; unlike wall time, it never steps
    wall_s: float | None
    interval_s: float | None
    origin: Origin
    readings: Mapping[str, Reading]
    io_load: float | None  # requests waiting in the whole system, each counted once
    system: SystemLoad
    facts: Mapping[str, DeviceFacts]
    entries: tuple[Entry, ...] = ()  # new in this interval
    who: WhoScanned | None = None
    probe: ProbeUpdate | None = None
    quiet_probe: ProbeUpdate | None = None  # an earlier probe of the same device, while it was healthy
    sweep: SweepUpdate | None = None
    capture: CaptureStatus | None = None
    left_out: int = 0  # devices that the history did not keep

    def is_hidden(self, reading: Reading) -> bool:
        """Whether another row already shows this device's requests."""
        kind = reading.facts.kind
        if kind == "path":  # some kernels count NVMe requests on the paths alone
            head = self.readings.get(nvme_head_of(reading.name) or "")
            return reading.state is State.IDLE or (head is not None and head.state is not State.IDLE)
        return kind == "partition"


def concern(reading: Reading) -> tuple[int, float]:
    """A sort key that puts the worst device first."""
    return -reading.state, -(reading.queue or 0)


class Scope(NamedTuple):
    """Which devices the user asked to see."""

    named: Callable[[DeviceFacts], bool] | None = None
    show_all: bool = False

    def watched(self, snapshot: Snapshot) -> list[Reading]:
        """The devices in scope, idle or not."""
        readings = snapshot.readings.values()
        if self.named:
            return [reading for reading in readings if self.named(reading.facts)]
        if self.show_all:
            return list(readings)
        return [reading for reading in readings if reading.facts.kind == "disk" or not snapshot.is_hidden(reading)]

    def shown(self, snapshot: Snapshot) -> list[Reading]:
        """The devices that get a row."""
        watched = self.watched(snapshot)
        if self.named or self.show_all:
            return watched
        return [reading for reading in watched if reading.state is not State.IDLE]
