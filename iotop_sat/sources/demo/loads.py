"""The probe and the sweep, run on a simulated disk."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Generator

from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import Histogram
from iotop_sat.base.units import KIB
from iotop_sat.data.events import BaselinesSet, Event, OwnLoad
from iotop_sat.data.loads import ProbeResult, ProbeUpdate, SweepStep, SweepUpdate
from iotop_sat.load.child_progress import percentile_ms
from iotop_sat.measure.knee import DEPTHS, worth_keeping
from iotop_sat.sources.demo.hardware import HARDWARE, Hardware, Tenant
from iotop_sat.sources.demo.simulation import Served
from iotop_sat.sources.source import LoadKind, Offer

NAME = "iosat"
PROBE_TICKS = 5
SWEEP_TICKS = 4  # at each depth; the first lets the queue settle

# A task is sent what its tenant got in each interval, and that interval's length.
Task = Generator[None, tuple[Served, float], None]


def _ordered_ns(waits_ms: list[float]) -> list[int]:
    return sorted(round(wait_ms * 1e6) for wait_ms in waits_ms)


class SimulatedLoads:
    def __init__(self, post: Callable[[Event], None]) -> None:
        self.running: LoadKind | None = None
        self.latest: ProbeUpdate | SweepUpdate | None = None
        self.keepable: BaselinesSet | None = None
        self.hardware = HARDWARE[0]
        self.tenant: Tenant | None = None
        self._post = post
        self._task: Task | None = None
        self._stopping = False

    def offer(self, kind: LoadKind, target: str, modes: tuple[str, ...]) -> Offer:
        hardware = next((each for each in HARDWARE if target in (each.name, each.mount)), None)
        if hardware is None or kind == "baseline":
            raise IosatError("choose a simulated device, and give it one thread for a baseline")
        what = "4K writes, each with an fsync," if kind == "probe" else "16K reads at rising depths"
        return Offer(
            f"Simulates {what} on {hardware.name}. No real disk is touched.", lambda: self.start(kind, hardware)
        )

    def start(self, kind: LoadKind, hardware: Hardware) -> None:
        self.hardware, self.latest, self.keepable, self._stopping = hardware, None, None, False
        task = self._probe() if kind == "probe" else self._sweep()
        next(task)
        self._post(OwnLoad((hardware.name,)))
        self.running, self._task = kind, task

    def stop(self) -> None:
        self._stopping = True

    close = stop

    def keep(self) -> None:
        found, self.keepable = self.keepable, None
        if found:
            self._post(found)

    def advance(self, served: Served | None, seconds: float) -> None:
        if self._task is None:
            return
        try:
            if not self._stopping:
                self._task.send((served or Served(0, [], []), seconds))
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
        self.tenant = Tenant(NAME, 1, "commit", 4 * KIB)
        update = ProbeUpdate(hardware.name, hardware.mount, 4 * KIB, rotational=hardware.rotational)
        waits_ms: list[float] = []
        calls = blocked_s = 0.0
        ticks = 0
        while not update.done:
            self._report(update)
            served, seconds = yield
            waits_ms, calls = waits_ms + served.waits_ms, calls + served.requests
            blocked_s = 0 if served.waits_ms else blocked_s + seconds
            ticks += bool(served.waits_ms)
            update = update._replace(blocked_s=blocked_s or None, done=ticks >= PROBE_TICKS)
            if waits_ms:
                ordered, mean_ms = _ordered_ns(waits_ms), statistics.fmean(waits_ms)
                p50, p95, p99, most = (percentile_ms(ordered, percent) for percent in (50, 95, 99, 100))
                result = ProbeResult(
                    "fsync", round(calls), 1000 / mean_ms, mean_ms, p50, p95, p99, most, Histogram.of(ordered)
                )
                update = update._replace(results=(result._replace(flushes=round(calls)),))
        self._report(update)

    def _sweep(self) -> Task:
        update = SweepUpdate(self.hardware.name, self.hardware.mount, "read", 16 * KIB, DEPTHS, SWEEP_TICKS - 1)
        for depth in DEPTHS:
            self.tenant = Tenant(NAME, depth)
            self._report(update._replace(doing=f"depth {depth}"))
            yield
            waits_ms: list[float] = []
            requests = elapsed_s = 0.0
            while elapsed_s < SWEEP_TICKS - 1 or not waits_ms:
                served, seconds = yield
                waits_ms, requests, elapsed_s = (
                    waits_ms + served.waits_ms,
                    requests + served.requests,
                    elapsed_s + seconds,
                )
            ordered, mean_ms, iops = _ordered_ns(waits_ms), statistics.fmean(waits_ms), requests / elapsed_s
            queue = iops * mean_ms / 1000
            step = SweepStep(depth, iops, mean_ms, percentile_ms(ordered, 95), percentile_ms(ordered, 99), queue)
            step = step._replace(util_pct=100 * min(1.0, queue), await_ms=mean_ms)
            update = update._replace(steps=(*update.steps, step))
        self.keepable = worth_keeping(update, None)
        self._report(update._replace(done=True))
