"""Measures an idle disk's baseline latencies by sending one request at a time to a scratch file."""

from __future__ import annotations

import contextlib
import os
import random
import time
from collections.abc import Generator, Iterator
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Send, check_for_stop
from iotop_sat.bench.child_progress import check_stall, follow_child_and_disk
from iotop_sat.bench.meter import Meter, refuse_if_loaded
from iotop_sat.bench.scratch import random_buffer, scratch_file
from iotop_sat.bench.target import LoadTarget
from iotop_sat.bench.timings import percentile_ms
from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.events import BaselinesSet
from iotop_sat.measure.baseline import RequestPool, with_baseline
from iotop_sat.measure.knee import is_stall, p95_ratio_of
from iotop_sat.measure.workload import load_of, workloads_of
from iotop_sat.policy import LOW_LOAD_BUSY_DEPTH, MIN_REQUESTS

_READ_AND_WRITE: tuple[Direction, ...] = ("read", "write")


class _Step(NamedTuple):
    direction: Direction
    size_bytes: int
    with_fdatasync: bool = False  # follow each write with fdatasync, as a database commit does


# A baseline applies to requests within a factor of 2 of its size, and the smallest also applies to all smaller
# requests. The kernel counts a cache flush as a write of 0 bytes, so writes of 8K and 64K with fdatasync produce
# baselines for mean sizes of 4K and 32K.
STEPS = (
    *(_Step(direction, size_kib * units.KIB) for size_kib in (4, 32, 128) for direction in _READ_AND_WRITE),
    *(_Step("write", size_kib * units.KIB, with_fdatasync=True) for size_kib in (64, 8)),
)
FILE_BYTES = 64 * units.MIB
MAX_STEP_BYTES = 128 * units.MIB  # bytes written per step; limits the wear on a fast disk
MAX_STEP_READS = 1 << 20  # reads per step; limits the memory used for latencies
MAX_STEP_TIME_MULTIPLE = 4  # a step may run this many times its planned length to reach MIN_REQUESTS


class ActiveUpdate(NamedTuple):
    """The progress of an active baseline capture, and finally its result."""

    device: str
    progress: float = 0.0
    found: tuple[BaselinesSet, ...] = ()  # for the device and for each device below it
    done: bool = False
    error: str | None = None
    stall_notice: str = ""  # a message to show while the disk is stalled


class ActivePlan(NamedTuple):
    """The settings of an active capture. The user is shown `describe()` before the plan goes to `run_active`."""

    target: LoadTarget
    seconds: float = 8.0

    def describe(self) -> str:
        max_written = units.size(FILE_BYTES + sum(MAX_STEP_BYTES for step in STEPS if step.direction == "write"))
        return (
            f"Reads and writes a {units.size(FILE_BYTES)} scratch file in {self.target.directory} for about "
            f"{units.duration(self.seconds)}, one request at a time, some with fdatasync. "
            f"Writes at most {max_written} in total. The file is then removed."
        )


def _latencies_ns(file: int, step: _Step, seconds: float) -> list[int]:
    """Run one step, and return the latency of each request."""
    transfer = os.preadv if step.direction == "read" else os.pwritev
    buffers = [random_buffer(step.size_bytes)]
    max_requests = MAX_STEP_BYTES // step.size_bytes if step.direction == "write" else MAX_STEP_READS
    latencies: list[int] = []
    start_ns = time.perf_counter_ns()
    while len(latencies) < max_requests:
        check_for_stop()
        offset = random.randrange(FILE_BYTES // step.size_bytes) * step.size_bytes
        allowed_s = seconds if len(latencies) > MIN_REQUESTS else MAX_STEP_TIME_MULTIPLE * seconds
        began_ns = time.perf_counter_ns()
        if latencies and began_ns - start_ns > 1e9 * allowed_s:
            break
        transfer(file, buffers, offset)
        if step.with_fdatasync:
            os.fdatasync(file)
        latencies.append(time.perf_counter_ns() - began_ns)
    return latencies


def _baselines_of(step: _Step, file: int, target: LoadTarget, seconds: float) -> Iterator[tuple[str, Baseline]]:
    """Run one step, and yield (device name, baseline) for each device in the target's stack.

    The baseline latency comes from the kernel's counters and not from the timings taken here, because the monitor will
    compare it with the kernel's counters.
    """
    if step.with_fdatasync:
        os.fdatasync(file)  # flush the earlier steps' writes now, so that they do not slow this step's first fdatasync
    meter = Meter(target.roots)
    sorted_ns = sorted(_latencies_ns(file, step, seconds))
    mean_ms = sum(sorted_ns) / len(sorted_ns) / 1e6
    if is_stall(sorted_ns[-1] / 1e6, mean_ms, percentile_ms(sorted_ns, 50)):
        longest = units.latency(sorted_ns[-1] / 1e6)
        raise IosatError(f"no baseline for {target.device}: it stalled for {longest}; try again when it is healthy")
    deltas = meter.read()
    flushes = max((deltas[disk.name].flushes or 0 for disk in target.disks if disk.name in deltas), default=0)
    directions: tuple[Direction, ...] = ("write", "flush") if step.with_fdatasync else (step.direction,)
    for name in deltas.keys() & target.stack:
        delta = deltas[name]._replace(flushes_below=flushes)
        load, works = (
            load_of(delta, meter.elapsed_s),
            {each.operation: each for each in workloads_of(delta, meter.elapsed_s)},
        )
        # This step has only one request in flight, so a deeper queue means that another program used the device.
        if load.busy_depth > LOW_LOAD_BUSY_DEPTH:
            continue
        for direction in filter(works.__contains__, directions):
            pool = RequestPool()
            pool.add(works[direction], load.depth, meter.elapsed_s)
            if not pool.is_enough:
                continue
            baseline = pool.baseline(direction, "probed", time.time())
            if not step.with_fdatasync:
                yield (
                    name,
                    baseline._replace(p95_ratio=p95_ratio_of(percentile_ms(sorted_ns, 95), mean_ms, baseline.await_ms)),
                )
            # A disk without a volatile cache receives no flushes, and then this step yields no baseline.
            elif baseline.flushing or direction == "flush":
                yield name, baseline


def _measure(plan: ActivePlan, update: ActiveUpdate, send: Send) -> None:
    target = plan.target
    refuse_if_loaded(target, "capture without a scratch file, or wait until it is idle")
    found: dict[str, tuple[Baseline, ...]] = {}
    with scratch_file(target.directory, FILE_BYTES) as scratch:
        scratch.refuse_if_cached(target)
        file = scratch.require_direct(STEPS[0].size_bytes, target)
        for number, step in enumerate(STEPS, 1):
            for name, baseline in _baselines_of(step, file, target, plan.seconds / len(STEPS)):
                found[name] = with_baseline(found.get(name, ()), baseline)
            send(update._replace(progress=number / len(STEPS)))
    if not found:
        raise IosatError(f"too few requests reached {update.device}, or it does not report latency; increase --seconds")
    sets = tuple(BaselinesSet(name, baselines) for name, baselines in sorted(found.items()))
    send(update._replace(progress=1.0, found=sets, done=True))


def run_active(plan: ActivePlan) -> Generator[ActiveUpdate, None, None]:
    """Run the capture in a child process, and yield its progress. The last update holds the baselines."""
    if plan.target.device is None:
        raise IosatError(f"{plan.target.directory} is on no block device; name a directory on a disk")
    first = ActiveUpdate(plan.target.device)
    with contextlib.closing(
        follow_child_and_disk(plan.target, lambda send: _measure(plan, first, send), first)
    ) as updates:
        for update, stalled_s in updates:
            yield update._replace(stall_notice=check_stall(plan.target, stalled_s))
