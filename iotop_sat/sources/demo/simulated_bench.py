"""Simulated versions of the fsync probe and the sweep."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Generator

from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import Histogram
from iotop_sat.base.units import KIB
from iotop_sat.bench.timings import percentile_ms, probe_result
from iotop_sat.data.bench_results import ProbeResult, ProbeUpdate, SweepStep, SweepUpdate
from iotop_sat.data.events import BaselinesSet, Event, OwnLoad
from iotop_sat.measure.knee import DEPTHS, results_to_save
from iotop_sat.sources.demo.hardware import HARDWARE, Hardware, Tenant
from iotop_sat.sources.demo.simulation import Served
from iotop_sat.sources.source import LoadKind, LoadOffer

NAME = "iosat"
PROBE_TICKS = 5  # the probe ends after this many intervals in which calls completed
SWEEP_STEP_S = 3  # time measured at each queue depth, after one interval that lets the queue settle

# A running probe or sweep. After each interval, the generator is sent its completed requests and the interval's length
# in seconds.
Task = Generator[None, tuple[Served, float], None]


def _ordered_ns(latencies_ms: list[float]) -> list[int]:
    return sorted(round(latency_ms * 1e6) for latency_ms in latencies_ms)


def _probe_result(latencies_ms: list[float], calls: int) -> ProbeResult:
    latencies_ns = [round(latency_ms * 1e6) for latency_ms in latencies_ms]
    return probe_result(
        "fsync",
        latencies_ns,
        calls=calls,
        mean_ms=statistics.fmean(latencies_ms),
        histogram=Histogram.of(latencies_ns),
        flushes=calls,
        direct=True,
    )


def _sweep_step(depth: int, latencies_ms: list[float], iops: float) -> SweepStep:
    ordered, mean_ms = _ordered_ns(latencies_ms), statistics.fmean(latencies_ms)
    queue_depth = iops * mean_ms / 1000
    return SweepStep(
        depth=depth,
        iops=iops,
        mean_ms=mean_ms,
        p95_ms=percentile_ms(ordered, 95),
        p99_ms=percentile_ms(ordered, 99),
        queue_depth=queue_depth,
        util_pct=100 * min(1.0, queue_depth),
        await_ms=mean_ms,
    )


class SimulatedBench:
    """The demo's implementation of `LoadRunner`.

    `SimulatedHost` runs `tenant` on the disk, and passes the completed requests to `advance` after each interval.
    """

    def __init__(self, post: Callable[[Event], None]) -> None:
        self.running: LoadKind | None = None
        self.latest: ProbeUpdate | SweepUpdate | None = None
        self.keepable_result: BaselinesSet | None = None
        self.hardware = HARDWARE[0]
        self.tenant: Tenant | None = None
        self._post = post
        self._task: Task | None = None
        self._stopping = False
        self.needs_interval = False  # a load was just started or stopped, which takes effect in the next interval

    def offer(self, kind: LoadKind, target: str, modes: tuple[str, ...]) -> LoadOffer:
        hardware = next((each for each in HARDWARE if target in (each.name, each.mount)), None)
        if hardware is None or kind == "baseline":
            raise IosatError("choose a simulated device, and give it one thread for a baseline")
        what = "4K writes, each with an fsync," if kind == "probe" else "16K reads at rising queue depths"
        description = f"Simulates {what} on {hardware.name}. No real disk is touched."
        return LoadOffer(description, lambda: self.start(kind, hardware), is_simulated=True)

    def start(self, kind: LoadKind, hardware: Hardware) -> None:
        self.hardware, self.latest, self.keepable_result, self._stopping = hardware, None, None, False
        task = self._probe() if kind == "probe" else self._sweep()
        next(task)
        self._post(OwnLoad((hardware.name,)))
        self.running, self._task, self.needs_interval = kind, task, True

    def stop(self) -> None:
        self._stopping, self.needs_interval = True, self._task is not None

    close = stop

    def keep(self) -> None:
        found, self.keepable_result = self.keepable_result, None
        if found:
            self._post(found)

    def advance(self, served: Served | None, seconds: float) -> None:
        self.needs_interval = False
        if self._task is None:
            return
        try:
            if not self._stopping:
                self._task.send((served or Served.nothing(), seconds))
                return
            if self.latest:
                self._report(self.latest._replace(done=True, error="stopped"))
        except StopIteration:
            pass
        self.running = self.tenant = self._task = None
        self._post(OwnLoad(()))

    def _report(self, update: ProbeUpdate | SweepUpdate) -> None:
        self.latest = update
        self._post(update)

    def _probe(self) -> Task:
        hardware = self.hardware
        self.tenant = Tenant(NAME, threads=1, operation="commit", size_bytes=4 * KIB)
        update = ProbeUpdate(hardware.name, hardware.mount, size_bytes=4 * KIB, rotational=hardware.rotational)
        latencies_ms: list[float] = []
        calls = blocked_s = 0.0
        ticks = 0
        while not update.done:
            self._report(update)
            served, seconds = yield
            latencies_ms += served.latencies_ms
            calls += served.requests
            if served.latencies_ms:
                ticks += 1
                blocked_s = 0
            else:
                blocked_s += seconds
            results = (_probe_result(latencies_ms, round(calls)),) if latencies_ms else ()
            update = update._replace(results=results, blocked_s=blocked_s or None, done=ticks >= PROBE_TICKS)
        self._report(update)

    def _sweep(self) -> Task:
        update = SweepUpdate(
            device=self.hardware.name,
            directory=self.hardware.mount,
            operation="read",
            size_bytes=16 * KIB,
            depths=DEPTHS,
            seconds=SWEEP_STEP_S,
        )
        for depth in DEPTHS:
            self.tenant = Tenant(NAME, threads=depth)
            self._report(update._replace(doing=f"depth {depth}"))
            yield
            latencies_ms: list[float] = []
            requests = elapsed_s = 0.0
            while elapsed_s < SWEEP_STEP_S or not latencies_ms:
                served, seconds = yield
                latencies_ms += served.latencies_ms
                requests += served.requests
                elapsed_s += seconds
            step = _sweep_step(depth, latencies_ms, iops=requests / elapsed_s)
            update = update._replace(steps=(*update.steps, step))
        self.keepable_result = results_to_save(update, wall_s=None)
        self._report(update._replace(done=True))
