"""The concurrency sweep: the same random I/O at rising depths."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Send
from iotop_sat.data.loads import SweepStep, SweepUpdate
from iotop_sat.load import fio
from iotop_sat.load.aio import AioLoad
from iotop_sat.load.child_progress import fill_reporter, follow, percentile_ms
from iotop_sat.load.scratch import Scratch, scratch_file, whole_size
from iotop_sat.load.target import LoadTarget, Meter, refuse_if_loaded
from iotop_sat.measure.knee import DEPTHS

WARM_UP_S = 0.3


class SweepPlan(NamedTuple):
    place: LoadTarget
    depths: tuple[int, ...] = DEPTHS
    seconds: float = 5.0  # at each depth
    file_bytes: int = units.GIB
    size_bytes: int = 16 * units.KIB
    operation: str = "read"
    fio_path: str | None = None  # None for the built-in engine
    force: bool = False

    def describe(self) -> str:
        then = "reads it" if self.operation == "read" else "overwrites it as fast as the disk allows,"
        return (
            f"Writes a {units.size(whole_size(self.file_bytes))} scratch file in {self.place.directory}, then "
            f"{then} at random, {units.size(self.size_bytes)} at a time, for {units.duration(self.seconds)} at each "
            f"of depths {', '.join(map(str, self.depths))}. This will saturate the disk. The file is then removed."
        )


def open_direct(scratch: Scratch, block_bytes: int, place: LoadTarget) -> int:
    file = scratch.open_direct(block_bytes)
    if file is None:
        raise IosatError(
            f"{place.filesystem} in {place.directory} refuses O_DIRECT at {units.size(block_bytes)}, so this "
            "would measure the page cache; use a multiple of 4k, or another filesystem"
        )
    return file


def _device_figures(meter: Meter, plan: SweepPlan) -> dict[str, float | None]:
    activity = meter.read().get(plan.place.device or "")
    if activity is None:
        return {}
    reading = plan.operation == "read"
    requests, waited_ms = (activity.reads, activity.read_ms) if reading else (activity.writes, activity.write_ms)
    elapsed_ms = 1000 * meter.elapsed_s
    return {
        "queue": None if activity.weighted_ms is None else activity.weighted_ms / elapsed_ms,
        "util_pct": None if activity.busy_ms is None else min(100.0, 100 * activity.busy_ms / elapsed_ms),
        "await_ms": waited_ms / requests if requests and waited_ms else None,
        "device_iops": (requests or 0) / meter.elapsed_s,
    }


def _builtin_step(plan: SweepPlan, scratch: Scratch, depth: int) -> SweepStep:
    file = open_direct(scratch, plan.size_bytes, plan.place)
    try:
        load = AioLoad(file, scratch.size_bytes, plan.size_bytes, depth, writing=plan.operation == "write")
    except OSError as error:
        raise IosatError(f"kernel AIO is not available: {error.strerror}; try --engine fio") from None
    # The first requests found an empty queue, so wait until all of them have passed through it.
    warm_up = load.run(WARM_UP_S)
    load.run(min(plan.seconds, max(0.001, depth / warm_up.iops - WARM_UP_S)))
    meter = Meter(plan.place.roots)
    timings = load.run(plan.seconds)
    figures = _device_figures(meter, plan)
    load.finish()
    os.close(file)
    ordered = sorted(timings.sample_ns)
    p95_ms, p99_ms = percentile_ms(ordered, 95), percentile_ms(ordered, 99)
    return SweepStep(depth, timings.iops, timings.mean_ms, p95_ms, p99_ms, engine_cpu_pct=timings.cpu_pct, **figures)


def _fio_step(plan: SweepPlan, scratch: Scratch, depth: int) -> SweepStep:
    os.close(open_direct(scratch, plan.size_bytes, plan.place))
    options = {
        "ioengine": "libaio",
        "rw": f"rand{plan.operation}",
        "bs": plan.size_bytes,
        "iodepth": depth,
        "ramp_time": f"{WARM_UP_S * 1000:.0f}ms",
        "runtime": f"{plan.seconds * 1000:.0f}ms",
    }
    began_s = time.monotonic()
    meters: list[Meter] = []
    figures: dict[str, float | None] = {}

    def meter_the_middle() -> None:
        """fio takes a moment to start and to stop, and the device is idle then."""
        elapsed_s = time.monotonic() - began_s
        if not meters and elapsed_s >= 2 * WARM_UP_S:
            meters.append(Meter(plan.place.roots))
        elif meters and elapsed_s <= WARM_UP_S + plan.seconds:
            figures.update(_device_figures(meters[0], plan))

    job = fio.job_text("sweep", options)
    result = fio.parse_result(fio.run_job(plan.fio_path or "fio", job, scratch, "/", meter_the_middle))
    return SweepStep(
        depth, result.iops, result.mean_ms, result.p95_ms, result.p99_ms, engine_cpu_pct=result.cpu_pct, **figures
    )


def _sweep(plan: SweepPlan, update: SweepUpdate, send: Send) -> None:
    if not plan.force:
        refuse_if_loaded(plan.place, "wait until it is quiet, or run `iosat sweep --force`")
    filling = fill_reporter(lambda doing: send(update._replace(doing=doing)))
    run_step = _fio_step if plan.fio_path else _builtin_step
    with scratch_file(plan.place.directory, max(plan.file_bytes, plan.size_bytes), filling) as scratch:
        for number, depth in enumerate(plan.depths, 1):
            update = update._replace(doing=f"depth {depth}, step {number} of {len(plan.depths)}")
            send(update)
            step = run_step(plan, scratch, depth)
            update = update._replace(steps=(*update.steps, step))
    send(update._replace(doing="", done=True))


def run_sweep(plan: SweepPlan) -> Generator[SweepUpdate, None, None]:
    place = plan.place
    first = SweepUpdate(place.device, place.directory, plan.operation, plan.size_bytes, plan.depths, plan.seconds)
    first = first._replace(doing="checking that the disk is quiet", rotational=place.rotational)
    with contextlib.closing(follow(lambda send: _sweep(plan, first, send), first)) as updates:
        yield from (update for update, _ in updates)
