"""The fsync probe: overwrite a block, make it durable, and time the two together."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator, Iterator
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import Histogram
from iotop_sat.base.isolation import Send
from iotop_sat.bench.caching import reaches_a_disk
from iotop_sat.bench.child_progress import REPORT_S, follow
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.scratch import Scratch, random_buffer, scratch_file, whole_size
from iotop_sat.bench.target import LoadTarget
from iotop_sat.bench.timings import probe_result
from iotop_sat.data.bench_results import ProbeResult, ProbeUpdate

MODES = ("fsync", "fdatasync", "dsync", "sync", "direct")
# In each mode. They bound the wear on the disk, the latencies held in memory, and the wait for --count.
MAX_BYTES = 256 * units.MIB
MAX_CALLS = 200_000
MAX_SECONDS = 600.0


def usual_seconds(modes: tuple[str, ...]) -> float:
    """In each mode; less when there are several, so that all of them take about ten seconds."""
    return 5.0 if len(modes) == 1 else 2.0


class ProbePlan(NamedTuple):
    """All that a probe will do. The command or the screen shows its description, then gives it to `run_probe`."""

    target: LoadTarget
    modes: tuple[str, ...] = ("fsync",)
    size_bytes: int = 4096
    seconds: float = 5.0  # in each mode
    calls: int | None = None

    @property
    def most_calls(self) -> int:
        return min(self.calls or MAX_CALLS, MAX_BYTES // self.size_bytes)

    def describe(self) -> str:
        length = f"{self.calls} times" if self.calls else f"for {units.duration(self.seconds)}"
        return (
            f"Overwrites {units.size(self.size_bytes)} at a time {length} with {', '.join(self.modes)}, in a "
            f"{units.size(whole_size(self.size_bytes))} scratch file in {self.target.directory}: at most "
            f"{units.size(self.most_calls * self.size_bytes * len(self.modes))} in all. The file is then removed."
        )


def _timed_calls(file: int, mode: str, plan: ProbePlan, file_bytes: int) -> Iterator[list[int]]:
    """Latencies in nanoseconds, a batch at a time."""
    sync = {"fsync": os.fsync, "fdatasync": os.fdatasync}.get(mode)
    size_bytes, buffer, clock = plan.size_bytes, random_buffer(plan.size_bytes), time.perf_counter_ns
    blocks, batch = file_bytes // size_bytes, []
    end_ns, report_ns = clock() + plan.seconds * 1e9, 0.0
    for call in range(plan.most_calls):
        buffer[:1] = os.urandom(1)  # some storage drops a write that changes nothing
        began_ns = clock()
        os.pwrite(file, buffer, call % blocks * size_bytes)
        if sync:
            sync(file)
        now_ns = clock()
        batch.append(now_ns - began_ns)
        if now_ns >= end_ns:
            break
        if now_ns >= report_ns:
            yield batch
            batch, report_ns = [], now_ns + REPORT_S * 1e9
    if batch:
        yield batch


def _flushes(meter: Meter, target: LoadTarget) -> int | None:
    deltas = meter.read()
    if any(disk.kind == "nfs" for disk in target.disks):  # a small write is stable by itself, and needs no COMMIT
        return None
    counts = [deltas[disk.name].flushes if disk.name in deltas else None for disk in target.disks]
    return round(sum(filter(None, counts))) if counts and None not in counts else None


def _results(scratch: Scratch, mode: str, plan: ProbePlan) -> Iterator[ProbeResult]:
    """The result so far, again and again. Nothing, if the mode cannot be run."""
    flags = {"dsync": os.O_DSYNC, "sync": os.O_SYNC}.get(mode, 0)
    direct = scratch.open_direct(plan.size_bytes, flags)
    if direct is not None and not reaches_a_disk(direct, plan.target):
        os.close(direct)
        direct = None
    if direct is None and mode == "direct":
        return
    file = os.open(scratch.path, os.O_RDWR | flags) if direct is None else direct
    meter, histogram = Meter(plan.target.roots), Histogram()
    ordered: list[int] = []
    for batch in _timed_calls(file, mode, plan, scratch.size_bytes):
        ordered += batch
        ordered.sort()
        histogram = Histogram.merged([histogram, Histogram.of(batch)])
        yield probe_result(
            mode,
            ordered,
            calls=len(ordered),
            mean_ms=histogram.total_ns / len(ordered) / 1e6,
            histogram=histogram,
            flushes=_flushes(meter, plan.target),
            direct=direct is not None,
        )
    os.close(file)


def _probe(plan: ProbePlan, update: ProbeUpdate, send: Send) -> None:
    with scratch_file(plan.target.directory, plan.size_bytes) as scratch:
        for mode in plan.modes:
            earlier = update.results
            for result in _results(scratch, mode, plan):
                update = update._replace(results=(*earlier, result))
                send(update)
    refusal = f"{plan.target.filesystem} here refuses O_DIRECT writes of {units.size(plan.size_bytes)}, or caches them"
    if not update.results:
        raise IosatError(f"{refusal}; try --size 4k, or --mode fdatasync")
    notes = []
    if not all(result.direct for result in update.results):
        skipped = ", and the direct mode was left out" if "direct" in plan.modes else ""
        notes.append(f"{refusal}, so writes went through the page cache{skipped}.")
    if plan.calls is None and any(result.calls == plan.most_calls for result in update.results):
        notes.append(f"It ended early, at the limit of {plan.most_calls} calls.")
    send(update._replace(notes=tuple(notes), done=True))


BLOCKED_AFTER_S = 1.0  # far beyond any healthy disk's fsync


def run_probe(plan: ProbePlan) -> Generator[ProbeUpdate, None, None]:
    target = plan.target
    first = ProbeUpdate(
        device=target.device,
        directory=target.directory,
        size_bytes=plan.size_bytes,
        rotational=target.rotational,
        write_cache=target.disks[0].write_cache if target.disks else None,
    )
    with contextlib.closing(follow(lambda send: _probe(plan, first, send), first)) as updates:
        for update, silent_s in updates:
            # A child that is not blocked reports after the first call to end in each REPORT_S.
            blocked_s = silent_s - REPORT_S
            yield update._replace(blocked_s=round(blocked_s, 1)) if blocked_s >= BLOCKED_AFTER_S else update
