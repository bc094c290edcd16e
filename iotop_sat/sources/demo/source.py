"""The demo: simulated counters through the real model."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram
from iotop_sat.data.events import DevicesSeen, Note
from iotop_sat.data.facts import Origin
from iotop_sat.data.frames import Frame, Traced
from iotop_sat.data.processes import ProcessIo, WhoScanned
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.sources.demo.hardware import HARDWARE, Tenant
from iotop_sat.sources.demo.loads import NAME, SimulatedLoads
from iotop_sat.sources.demo.scenarios import Step, readers
from iotop_sat.sources.demo.simulation import Served, SimulatedDisk
from iotop_sat.sources.sampled import SampledSource

SEED = 750
THREAD_COUNTS = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256)
FIRST_PID = 4100


def _histogram(waits_ms: list[float], requests: float) -> Histogram:
    """Scaled up from the requests that were followed to all of them."""
    sample = Histogram.of(round(wait_ms * 1e6) for wait_ms in waits_ms)
    scale = requests / len(waits_ms) if waits_ms else 0
    buckets = tuple((bucket, round(scale * count)) for bucket, count in sample.buckets)
    return Histogram(buckets, round(scale * sample.total_ns))


def _traced(tenants: Sequence[Tenant], served: dict[str, Served]) -> Traced:
    reads, writes, flushes = [], [], []
    for tenant in tenants:
        if got := served.get(tenant.name):
            waits = _histogram(got.waits_ms, got.requests)
            if tenant.operation == "read":
                reads.append(waits)
            else:
                writes.append(waits)
            flushes.append(_histogram(got.flush_waits_ms, got.requests))
    return Traced(read=Histogram.merged(reads), write=Histogram.merged(writes), flush=Histogram.merged(flushes))


class DemoSource(SampledSource):
    """Owns the simulated disks, their clock and the scenario's step. It is also the screen's `Controls`."""

    word = "SIMULATED"
    can_trace = True
    workload_moves = True
    can_choose_directory = can_choose_probe_mode = can_load_for_baseline = False

    def __init__(self, steps: Sequence[Step], scope: Scope | None = None, started_s: float | None = None) -> None:
        super().__init__(scope or Scope(), 1.0)
        self.label = self.word
        self.controls = self
        self.loads = self._loads = SimulatedLoads(self.post)
        self._disks = {hardware: SimulatedDisk(hardware, SEED) for hardware in HARDWARE}
        self._steps, self._index, self._step = steps, 0, steps[0]
        self._guided, self._step_s = len(steps) > 1, 0.0
        self._started_s = time.time() if started_s is None else started_s
        self._clock_s: float | None = None
        for disk in self._disks.values():  # a quiet past, for a since-boot average
            disk.set_tenants(readers(1))
            disk.advance(3)
            disk.set_tenants(())
            disk.advance(0.1)
        self.post(
            Origin(host="demo", utc_offset_s=time.localtime().tm_gmtoff if started_s is None else 0, simulated=True)
        )
        self.post(DevicesSeen(tuple(hardware.facts for hardware in HARDWARE)))
        self._begin(0)

    def play(self) -> Iterator[Snapshot]:
        """Every step to its end, as fast as it can be simulated."""
        self.sample()
        while self._guided:
            if snapshot := self.sample():
                yield snapshot

    def caption(self) -> tuple[str, str]:
        step = self._step
        threads = sum(tenant.threads for tenant in step.tenants)
        progress = f"step {self._index + 1} of {len(self._steps)}: " if self._guided else ""
        return f"{progress}{step.hardware.title}, {units.plural(threads, 'thread')}", step.narration

    def change_threads(self, steps: int) -> None:
        *others, last = self._step.tenants or readers(0)
        at = min(range(len(THREAD_COUNTS)), key=lambda index: abs(THREAD_COUNTS[index] - last.threads))
        threads = THREAD_COUNTS[max(0, min(len(THREAD_COUNTS) - 1, at + steps))]
        self._take_over(self._step._replace(tenants=(*others, last._replace(threads=threads))))

    def next_device(self) -> None:
        hardware = HARDWARE[(HARDWARE.index(self._step.hardware) + 1) % len(HARDWARE)]
        self._take_over(self._step._replace(hardware=hardware))

    def next_step(self) -> None:
        if self._index + 1 < len(self._steps):
            self._guided = True
            self._begin(self._index + 1)
        else:
            self._take_over(self._step)

    def toggle_trace(self) -> None:
        self.tracing = not self.tracing
        self.tell("p95 is now the simulated requests' own." if self.tracing else "p95 is estimated again.")

    def read_frame(self) -> Frame:
        if self._clock_s is None:
            self._clock_s, traced = 0.0, {}
        else:
            seconds = self.interval_s if self._clock_s else self.first_interval_s
            self._clock_s += seconds
            traced = self._advance(seconds)
        counters = {hardware.name: disk.counters for hardware, disk in self._disks.items()}
        return Frame(
            monotonic_s=self._clock_s, wall_s=self._started_s + self._clock_s, counters=counters, traced=traced
        )

    def _take_over(self, step: Step) -> None:
        narration = "Your turn: change the threads or the device." if self._guided else step.narration
        self._guided, self._step = False, step._replace(stalled=False, narration=narration)

    def _begin(self, index: int) -> None:
        self._index, self._step, self._step_s = index, self._steps[index], 0.0
        self.tracing = self._step.traced
        if self._guided:
            self.post(Note(self._step.narration))
        if self._step.probe:
            self._loads.start("probe", self._step.hardware)

    def _advance(self, seconds: float) -> dict[str, Traced]:
        if self._guided and self._step_s >= self._step.seconds:
            self.next_step()
        self._step_s += seconds
        step, loads = self._step, self._loads
        traced, processes = {}, []
        for hardware, disk in self._disks.items():
            own = (loads.tenant,) if loads.tenant and hardware is loads.hardware else ()
            in_use = hardware is step.hardware and not (own and loads.running == "sweep")
            tenants = (step.tenants if in_use else ()) + own
            disk.stalled = step.stalled and hardware is step.hardware
            disk.set_tenants(tenants)
            served = disk.advance(seconds)
            traced[hardware.name] = _traced(tenants, served)
            processes += _processes(tenants, served, disk, seconds)
            if own:
                loads.advance(served.get(NAME), seconds)
        self.post(WhoScanned(tuple(processes)))
        return traced if self.tracing else {}


def _processes(
    tenants: Sequence[Tenant], served: dict[str, Served], disk: SimulatedDisk, seconds: float
) -> list[ProcessIo]:
    found = []
    for pid, tenant in enumerate(tenants, FIRST_PID):
        if not tenant.threads:
            continue
        bytes_s = served[tenant.name].requests * tenant.size_bytes / seconds if tenant.name in served else 0
        is_reader = tenant.operation == "read"
        process = ProcessIo(
            pid=pid,
            name=tenant.name,
            user="demo",
            command=tenant.name,
            unit=tenant.unit or None,
            read_bytes_s=bytes_s if is_reader else 0.0,
            write_bytes_s=0.0 if is_reader else bytes_s,
            blocked_threads=tenant.threads,
            devices=(disk.hardware.name,),
            inferred=False,
        )
        found.append(process)
    return found
