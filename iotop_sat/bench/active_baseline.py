"""Measuring an idle disk's baselines: one request at a time, on a scratch file."""

from __future__ import annotations

import contextlib
import os
import random
import time
from collections.abc import Generator, Iterator
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Send, notice_stop
from iotop_sat.bench.child_progress import follow_on, hold_up
from iotop_sat.bench.meter import Meter, refuse_if_loaded
from iotop_sat.bench.scratch import random_buffer, scratch_file
from iotop_sat.bench.target import LoadTarget
from iotop_sat.bench.timings import percentile_ms
from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.events import BaselinesSet
from iotop_sat.measure.baseline import Pool, with_baseline
from iotop_sat.measure.knee import is_stall, shape_of
from iotop_sat.measure.work import load_of, works_of
from iotop_sat.policy import LOW_LOAD_BUSY_DEPTH, MIN_REQUESTS

_READ_AND_WRITE: tuple[Direction, ...] = ("read", "write")


class _Step(NamedTuple):
    direction: Direction
    size_bytes: int
    commits: bool = False  # each write is followed by fdatasync, as a database's are


# Each size serves requests within a factor of two, and the smallest serves all below it. The kernel counts
# a flush as a write of no bytes, so commits of 8K and 64K stand for mean sizes of 4K and 32K.
STEPS = (
    *(_Step(direction, size_kib * units.KIB) for size_kib in (4, 32, 128) for direction in _READ_AND_WRITE),
    *(_Step("write", size_kib * units.KIB, commits=True) for size_kib in (64, 8)),
)
FILE_BYTES = 64 * units.MIB
MAX_STEP_BYTES = 128 * units.MIB  # written; it bounds the wear on a fast disk
MAX_STEP_READS = 1 << 20  # it bounds the latencies held in memory
PATIENCE = 4  # times its share of the time that a step may take to reach enough requests


class ActiveUpdate(NamedTuple):
    device: str
    progress: float = 0.0
    found: tuple[BaselinesSet, ...] = ()  # for the device, and those below it
    done: bool = False
    error: str | None = None
    hold_up: str = ""


class ActivePlan(NamedTuple):
    """All that an active capture will do. Its description is shown, and then it is given to `run_active`."""

    target: LoadTarget
    seconds: float = 8.0

    def describe(self) -> str:
        most = units.size(FILE_BYTES + sum(MAX_STEP_BYTES for step in STEPS if step.direction == "write"))
        return (
            f"Reads and writes a {units.size(FILE_BYTES)} scratch file in {self.target.directory}, one request at "
            f"a time, some with fdatasync, for about {units.duration(self.seconds)}: at most {most} written. "
            "The file is then removed."
        )


def _latencies_ns(file: int, step: _Step, seconds: float) -> list[int]:
    transfer = os.preadv if step.direction == "read" else os.pwritev
    buffers = [random_buffer(step.size_bytes)]
    most = MAX_STEP_BYTES // step.size_bytes if step.direction == "write" else MAX_STEP_READS
    latencies: list[int] = []
    start_ns = time.perf_counter_ns()
    while len(latencies) < most:
        notice_stop()
        offset = random.randrange(FILE_BYTES // step.size_bytes) * step.size_bytes
        allowed_s = seconds if len(latencies) > MIN_REQUESTS else PATIENCE * seconds
        began_ns = time.perf_counter_ns()
        if latencies and began_ns - start_ns > 1e9 * allowed_s:
            break
        transfer(file, buffers, offset)
        if step.commits:
            os.fdatasync(file)
        latencies.append(time.perf_counter_ns() - began_ns)
    return latencies


def _baselines_of(step: _Step, file: int, target: LoadTarget, seconds: float) -> Iterator[tuple[str, Baseline]]:
    """By device. The kernel's own await is the baseline, since that is what it will be compared with."""
    if step.commits:
        os.fdatasync(file)  # what the earlier steps left in the cache is no part of a commit
    meter = Meter(target.roots)
    ordered = sorted(_latencies_ns(file, step, seconds))
    mean_ms = sum(ordered) / len(ordered) / 1e6
    if is_stall(ordered[-1] / 1e6, mean_ms, percentile_ms(ordered, 50)):
        longest = units.latency(ordered[-1] / 1e6)
        raise IosatError(f"no baseline for {target.device}: it stalled for {longest}; try again when it is healthy")
    deltas = meter.read()
    flushes = max((deltas[disk.name].flushes or 0 for disk in target.disks if disk.name in deltas), default=0)
    directions: tuple[Direction, ...] = ("write", "flush") if step.commits else (step.direction,)
    for name in deltas.keys() & target.stack:
        delta = deltas[name]._replace(flushes_below=flushes)
        load, works = (
            load_of(delta, meter.elapsed_s),
            {each.operation: each for each in works_of(delta, meter.elapsed_s)},
        )
        if load.busy_depth > LOW_LOAD_BUSY_DEPTH:  # ours is one request, so somebody else's were in its way
            continue
        for direction in filter(works.__contains__, directions):
            pool = Pool()
            pool.add(works[direction], load.depth, meter.elapsed_s)
            if not pool.is_enough:
                continue
            baseline = pool.baseline(direction, "probed", time.time())
            if not step.commits:
                yield (
                    name,
                    baseline._replace(p95_ratio=shape_of(percentile_ms(ordered, 95), mean_ms, baseline.await_ms)),
                )
            elif baseline.flushing or direction == "flush":  # a disk with no volatile cache is sent no flushes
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
        raise IosatError(
            f"too few requests reached {update.device}, or it does not report wait times; try more --seconds"
        )
    sets = tuple(BaselinesSet(name, baselines) for name, baselines in sorted(found.items()))
    send(update._replace(progress=1.0, found=sets, done=True))


def run_active(plan: ActivePlan) -> Generator[ActiveUpdate, None, None]:
    if plan.target.device is None:
        raise IosatError(f"{plan.target.directory} is on no block device; name a directory on a disk")
    first = ActiveUpdate(plan.target.device)
    with contextlib.closing(follow_on(plan.target, lambda send: _measure(plan, first, send), first)) as updates:
        for update, stalled_s in updates:
            yield update._replace(hold_up=hold_up(plan.target, stalled_s))
