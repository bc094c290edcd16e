"""The immutable result of one interval. Every screen and output is built from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.history import HistoryRead
from iotop_sat.data.metadata import DeviceMetadata, Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.samples import Records, SystemLoad
from iotop_sat.data.settings import Settings
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import Stages
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.capture import CaptureStatus
from iotop_sat.judge.elsewhere import Lead
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.recovery import Recovery
from iotop_sat.judge.slowest_fsyncs import ProgramFsyncs
from iotop_sat.judge.timeline import Entry, RuleFailed
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.stack import Stacks, nvme_head_of
from iotop_sat.measure.usage import TracedInterval, own_usage


class Snapshot(NamedTuple):
    tick: int  # the number of intervals before this interval
    clock_s: float  # seconds since the first sample; unlike wall time, it never jumps
    wall_s: float | None
    interval_s: float | None
    origin: Origin
    targets: Targets | None  # the targets of the iosat run that took the samples
    readings: Mapping[str, Reading]
    problems: tuple[Problem, ...]  # for the whole machine, worst first
    pending: tuple[Problem, ...]  # alerts that will fire if they last
    io_load: float | None  # the total queue depth of the system, counting each request once
    system: SystemLoad
    metadata: Mapping[str, DeviceMetadata]
    records: Records
    entries: tuple[Entry, ...]  # the timeline entries that are new in this interval
    who: ProcessScan | None
    traced_intervals: tuple[TracedInterval, ...]  # the last few traced intervals
    probe: ProbeUpdate | None
    last_healthy_probe: ProbeUpdate | None  # an earlier probe of the same device, while it was healthy
    sweep: SweepUpdate | None
    capture: CaptureStatus | None
    failed_rules: tuple[RuleFailed, ...] = ()  # while a rule is failing, there is no all-clear
    settings: Settings = Settings()
    held: tuple[Problem, ...] = ()  # cgroups at an I/O limit that was set on purpose, which is no alert
    recoveries: tuple[Recovery, ...] = ()  # latest first
    offered: Problem | None = None  # the last incident that is over and had remedies, which may need undoing
    leads: tuple[Lead, ...] = ()  # where else to look, if the disks are healthy
    slowest_fsyncs: tuple[ProgramFsyncs, ...] = ()
    swept: frozenset[str] = frozenset()  # the devices that iosat's own sweep is overloading on purpose
    earlier: HistoryRead | None = None
    run: int = 0  # counts the restarts in a replay. `clock_s` and the numbers of incidents begin again with each
    left_out: int = 0  # the number of devices that the history did not keep

    @property
    def now(self) -> Instant:
        return Instant(self.clock_s, self.wall_s)

    @property
    def process_data(self) -> ProcessData:
        return ProcessData(self.who, self.traced_intervals, self.system, Stacks(self.metadata))

    def stages_of(self, reading: Reading) -> Stages:
        """Return where the device's recent requests spent their time. Only a device with its own queue has stages."""
        return own_usage(reading.name, self.traced_intervals, self.metadata).stages

    def is_hidden(self, reading: Reading) -> bool:
        """Return whether another row already shows this device's requests."""
        kind = reading.metadata.kind
        if kind not in ("path", "partition"):
            return False
        if any(problem.device == reading.name and not problem.kind.propagates_up for problem in reading.problems):
            return False  # no other row has that problem
        if kind == "path":  # some kernels count NVMe requests only on the paths
            head = self.readings.get(nvme_head_of(reading.name) or "")
            is_sum = head is not None and head.delta is not None and head.delta.is_sum_of_paths
            return reading.is_idle or (head is not None and not head.is_idle and not is_sum)
        return True
