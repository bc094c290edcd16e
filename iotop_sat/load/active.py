"""Measuring an idle disk's baselines: one request at a time, on a scratch file."""

from __future__ import annotations

import contextlib
import os
import random
import time
from collections.abc import Generator
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Send, notice_stop
from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.events import BaselinesSet
from iotop_sat.load.child_progress import GIVE_UP_S, follow
from iotop_sat.load.meter import Meter, refuse_if_loaded
from iotop_sat.load.scratch import random_buffer, scratch_file
from iotop_sat.load.target import LoadTarget
from iotop_sat.load.timings import percentile_ms
from iotop_sat.measure.baseline import MIN_REQUESTS, Pool
from iotop_sat.measure.knee import shape_of
from iotop_sat.measure.work import busy_depth

# Each size serves requests within a factor of two, and the smallest serves all below it.
SIZES = (4 * units.KIB, 32 * units.KIB, 128 * units.KIB)
DIRECTIONS: tuple[Direction, ...] = ("read", "write")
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


class ActivePlan(NamedTuple):
    """All that an active capture will do. Its description is shown, and then it is given to `run_active`."""

    target: LoadTarget
    seconds: float = 6.0

    def describe(self) -> str:
        most = units.size(FILE_BYTES + len(SIZES) * MAX_STEP_BYTES)
        return (
            f"Reads and writes a {units.size(FILE_BYTES)} scratch file in {self.target.directory}, one request at "
            f"a time, for about {units.duration(self.seconds)}: at most {most} written. The file is then removed."
        )


def _latencies_ns(file: int, direction: Direction, size_bytes: int, seconds: float) -> list[int]:
    transfer = os.preadv if direction == "read" else os.pwritev
    buffers = [random_buffer(size_bytes)]
    most = MAX_STEP_BYTES // size_bytes if direction == "write" else MAX_STEP_READS
    latencies: list[int] = []
    start_ns = time.perf_counter_ns()
    while len(latencies) < most:
        notice_stop()
        offset = random.randrange(FILE_BYTES // size_bytes) * size_bytes
        allowed_s = seconds if len(latencies) > MIN_REQUESTS else PATIENCE * seconds
        began_ns = time.perf_counter_ns()
        if latencies and began_ns - start_ns > 1e9 * allowed_s:
            break
        transfer(file, buffers, offset)
        latencies.append(time.perf_counter_ns() - began_ns)
    return latencies


MAX_BUSY_DEPTH = 2  # ours is one request; with more, somebody else's were in its way


def _step(
    file: int, target: LoadTarget, *, direction: Direction, size_bytes: int, seconds: float
) -> dict[str, Baseline]:
    """The kernel's own await is the baseline, since that is what it will be compared with."""
    meter = Meter(target.roots)
    ordered = sorted(_latencies_ns(file, direction, size_bytes, seconds))
    activities = meter.read()
    found = {}
    for name in activities.keys() & target.stack:
        pool = Pool(direction)
        pool.add(activities[name], meter.elapsed_s)
        if pool.is_enough and busy_depth(activities[name]) <= MAX_BUSY_DEPTH:
            baseline = pool.baseline("probed", time.time())
            mean_ms = sum(ordered) / len(ordered) / 1e6
            found[name] = baseline._replace(p95_ratio=shape_of(percentile_ms(ordered, 95), mean_ms, baseline.await_ms))
    return found


def _measure(plan: ActivePlan, update: ActiveUpdate, send: Send) -> None:
    target = plan.target
    refuse_if_loaded(target, "capture without a scratch file, or wait until it is idle")
    steps = [(direction, size_bytes) for size_bytes in SIZES for direction in DIRECTIONS]
    found: dict[str, list[Baseline]] = {}
    with scratch_file(target.directory, FILE_BYTES) as scratch:
        file = scratch.require_direct(SIZES[0], target)
        for number, (direction, size_bytes) in enumerate(steps, 1):
            baselines = _step(
                file, target, direction=direction, size_bytes=size_bytes, seconds=plan.seconds / len(steps)
            )
            for name, baseline in baselines.items():
                found.setdefault(name, []).append(baseline)
            send(update._replace(progress=number / len(steps)))
    if not found:
        raise IosatError(f"too few requests reached {update.device}, or it books no times; try more --seconds")
    sets = tuple(BaselinesSet(name, tuple(baselines)) for name, baselines in sorted(found.items()))
    send(update._replace(progress=1.0, found=sets, done=True))


def run_active(plan: ActivePlan) -> Generator[ActiveUpdate, None, None]:
    if plan.target.device is None:
        raise IosatError(f"{plan.target.directory} is on no block device; name a directory on a disk")
    first = ActiveUpdate(plan.target.device)
    with contextlib.closing(follow(lambda send: _measure(plan, first, send), first)) as updates:
        for update, silent_s in updates:
            if silent_s > GIVE_UP_S + PATIENCE * plan.seconds:
                raise IosatError(f"{update.device} stopped answering; try again when it is healthy")
            yield update
