"""Runs the queue depth sweep: the same random I/O at a series of increasing queue depths."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Send
from iotop_sat.bench import fio
from iotop_sat.bench.aio import AioLoad
from iotop_sat.bench.child_progress import check_stall, fill_reporter, follow_child_and_disk
from iotop_sat.bench.meter import Meter, refuse_if_loaded
from iotop_sat.bench.scratch import Scratch, rounded_file_size, scratch_file
from iotop_sat.bench.target import LoadTarget
from iotop_sat.bench.timings import percentile_ms
from iotop_sat.data.bench_results import SweepStep, SweepUpdate
from iotop_sat.data.samples import Delta
from iotop_sat.measure.knee import DEPTHS

WARM_UP_S = 0.3  # the start of each step is not measured, because the queue is still filling
REPEAT_S = 2.0  # the first depth is run again at the end, for at most this long, to show whether the speed changed
MAX_UNSPLIT_BYTES = 64 * units.KIB  # the kernel may split a larger request, so those are counted by their bytes
IF_LOADED = "wait until it is idle, or run `iosat sweep --force`"


class SweepPlan(NamedTuple):
    """The settings of a sweep. The user is shown `describe()` before the plan goes to `run_sweep`."""

    target: LoadTarget
    depths: tuple[int, ...] = DEPTHS
    seconds: float = 5.0  # at each depth
    file_bytes: int = units.GIB
    size_bytes: int = 16 * units.KIB
    operation: str = "read"
    fio_path: str | None = None  # None for the built-in engine
    force: bool = False

    def describe(self) -> str:
        action = "reads it" if self.operation == "read" else "overwrites it at full speed"
        return (
            f"Writes a {units.size(rounded_file_size(max(self.file_bytes, self.size_bytes)))} scratch file "
            f"in {self.target.directory}, then "
            f"{action} in random {units.size(self.size_bytes)} blocks. Runs for {units.duration(self.seconds)} at "
            f"each queue depth: {', '.join(map(str, self.depths))}. This will saturate the disk. "
            "The file is then removed."
        )


def _other_depth(delta: Delta, elapsed_s: float, plan: SweepPlan, own_iops: float) -> float | None:
    """Return the queue depth of other programs' requests, taking them to wait as long as the sweep's own."""
    is_read = plan.operation == "read"
    requests, latency_ms = (delta.reads, delta.read_ms) if is_read else (delta.writes, delta.write_ms)
    if plan.size_bytes > MAX_UNSPLIT_BYTES:
        requests = ((delta.read_bytes if is_read else delta.write_bytes) or 0) / plan.size_bytes
    if not requests or latency_ms is None or delta.total_latency_ms is None:
        return None
    own_ms = latency_ms * min(1.0, own_iops * elapsed_s / requests)
    return (delta.total_latency_ms - own_ms) / (1000 * elapsed_s)


def _device_stats(delta: Delta | None, elapsed_s: float, plan: SweepPlan, own_iops: float) -> dict[str, float | None]:
    """Return the SweepStep fields that come from the kernel's counters, or {} if the device has none."""
    if delta is None:
        return {}
    reading = plan.operation == "read"
    requests, total_latency_ms = (delta.reads, delta.read_ms) if reading else (delta.writes, delta.write_ms)
    elapsed_ms = 1000 * elapsed_s
    return {
        "queue_depth": None if delta.weighted_ms is None else delta.weighted_ms / elapsed_ms,
        "util_pct": None if delta.busy_ms is None else min(100.0, 100 * delta.busy_ms / elapsed_ms),
        "await_ms": total_latency_ms / requests if requests and total_latency_ms else None,
        "device_iops": (requests or 0) / elapsed_s,
        "other_depth": _other_depth(delta, elapsed_s, plan, own_iops),
    }


def _builtin_step(plan: SweepPlan, scratch: Scratch, depth: int) -> SweepStep:
    file = scratch.require_direct(plan.size_bytes, plan.target)
    try:
        load = AioLoad(
            file,
            file_bytes=scratch.size_bytes,
            block_bytes=plan.size_bytes,
            depth=depth,
            writing=plan.operation == "write",
        )
    except OSError as error:
        raise IosatError(f"kernel AIO is not available: {error.strerror}; try --engine fio") from None
    # The first requests entered an empty queue, so their latency is too low. Let them all complete before measuring.
    warm_up = load.run(WARM_UP_S)
    queue_turnover_s = depth / warm_up.iops
    load.run(min(plan.seconds, max(0.001, queue_turnover_s - WARM_UP_S)))
    meter = Meter(plan.target.roots)
    timings = load.run(plan.seconds)
    delta = meter.read().get(plan.target.device or "")
    device_stats = _device_stats(delta, meter.elapsed_s, plan, timings.iops)
    load.finish()
    os.close(file)
    sorted_ns = sorted(timings.sampled_latencies_ns)
    return SweepStep(
        depth=depth,
        iops=timings.iops,
        mean_ms=timings.mean_ms,
        p95_ms=percentile_ms(sorted_ns, 95),
        p99_ms=percentile_ms(sorted_ns, 99),
        engine_cpu_pct=timings.cpu_pct,
        p50_ms=percentile_ms(sorted_ns, 50),
        max_ms=timings.max_ms,
        **device_stats,
    )


def _fio_step(plan: SweepPlan, scratch: Scratch, depth: int) -> SweepStep:
    os.close(scratch.require_direct(plan.size_bytes, plan.target))
    options = {
        "ioengine": "libaio",
        "rw": f"rand{plan.operation}",
        "bs": plan.size_bytes,
        "iodepth": depth,
        "ramp_time": f"{WARM_UP_S * 1000:.0f}ms",
        "runtime": f"{plan.seconds * 1000:.0f}ms",
    }
    began_s = time.monotonic()
    meter: Meter | None = None
    delta: Delta | None = None

    def measure_while_running() -> None:
        """Read the device's counters only in the middle of the run. The device is idle while fio starts and stops."""
        nonlocal meter, delta
        elapsed_s = time.monotonic() - began_s
        if meter is None and elapsed_s >= 2 * WARM_UP_S:
            meter = Meter(plan.target.roots)
        elif meter and elapsed_s <= WARM_UP_S + plan.seconds:
            delta = meter.read().get(plan.target.device or "")

    job = fio.job_text("sweep", options)
    result = fio.parse_result(
        fio.run_job(plan.fio_path or "fio", job, scratch, folder="/", on_poll=measure_while_running)
    )
    return SweepStep(
        depth=depth,
        iops=result.iops,
        mean_ms=result.mean_ms,
        p95_ms=result.p95_ms,
        p99_ms=result.p99_ms,
        engine_cpu_pct=result.cpu_pct,
        p50_ms=result.histogram.percentile_ms(50),
        max_ms=result.max_ms,
        **_device_stats(delta, meter.elapsed_s if meter else 0, plan, result.iops),
    )


def _sweep(plan: SweepPlan, update: SweepUpdate, send: Send) -> None:
    if not plan.force:
        refuse_if_loaded(plan.target, IF_LOADED)
    on_fill_progress = fill_reporter(lambda doing: send(update._replace(doing=doing)))
    run_step = _fio_step if plan.fio_path else _builtin_step
    with scratch_file(plan.target.directory, max(plan.file_bytes, plan.size_bytes), on_fill_progress) as scratch:
        scratch.refuse_if_cached(plan.target, plan.force)
        for number, depth in enumerate(plan.depths, 1):
            update = update._replace(doing=f"queue depth {depth}, step {number} of {len(plan.depths)}")
            send(update)
            step = run_step(plan, scratch, depth)
            update = update._replace(steps=(*update.steps, step))
        if len(plan.depths) > 1:
            send(update._replace(doing=f"queue depth {plan.depths[0]} again"))
            again = run_step(plan._replace(seconds=min(plan.seconds, REPEAT_S)), scratch, plan.depths[0])
            update = update._replace(steps=(update.steps[0]._replace(repeat_mean_ms=again.mean_ms), *update.steps[1:]))
    send(update._replace(doing="", done=True))


def run_sweep(plan: SweepPlan) -> Generator[SweepUpdate, None, None]:
    """Run the sweep in a child process, and yield the results so far until it is done."""
    first = SweepUpdate(
        device=plan.target.device,
        directory=plan.target.directory,
        operation=plan.operation,
        size_bytes=plan.size_bytes,
        depths=plan.depths,
        seconds=plan.seconds,
        doing="checking that the disk is idle",
        rotational=plan.target.rotational,
    )
    with contextlib.closing(
        follow_child_and_disk(plan.target, lambda send: _sweep(plan, first, send), first)
    ) as updates:
        for update, stalled_s in updates:
            yield update._replace(doing=check_stall(plan.target, stalled_s) or update.doing)
