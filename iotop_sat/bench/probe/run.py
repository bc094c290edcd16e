"""Runs the fsync probe: overwrite a block, make it durable, and time the two steps together."""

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
from iotop_sat.bench.child_progress import REPORT_S, follow_child
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.scratch import Scratch, random_buffer, rounded_file_size, scratch_file
from iotop_sat.bench.target import LoadTarget
from iotop_sat.bench.timings import probe_result
from iotop_sat.data.bench_results import DEFAULT_PROBE_MODES, ProbeResult, ProbeUpdate

MODES = ("fsync", "fdatasync", "dsync", "sync", "direct")
# Limits for each mode: on disk wear, on the memory used for latencies, and on the run time with --count.
MAX_BYTES = 256 * units.MIB
MAX_CALLS = 200_000
MAX_SECONDS = 600.0


def default_seconds(modes: tuple[str, ...]) -> float:
    """Return the default run time per mode. With all the modes it is shorter, so that they too take 10 s."""
    return 5.0 if len(modes) <= len(DEFAULT_PROBE_MODES) else 2.0


class ProbePlan(NamedTuple):
    """The settings of a probe. The user is shown `describe()` before the plan goes to `run_probe`."""

    target: LoadTarget
    modes: tuple[str, ...] = DEFAULT_PROBE_MODES
    size_bytes: int = 4096
    seconds: float = 5.0  # in each mode
    calls: int | None = None

    @property
    def max_calls(self) -> int:
        return min(self.calls or MAX_CALLS, MAX_BYTES // self.size_bytes)

    def describe(self) -> str:
        length = f"{self.calls} times" if self.calls else f"for {units.duration(self.seconds)}"
        modes = " and then ".join(self.modes) if len(self.modes) <= 2 else f"each of {', '.join(self.modes)}"
        max_written = units.size(self.max_calls * self.size_bytes * len(self.modes))
        return (
            f"Creates a {units.size(rounded_file_size(self.size_bytes))} scratch file in {self.target.directory}. "
            f"Overwrites {units.size(self.size_bytes)} at a time, {length}, with {modes} "
            f"(at most {max_written} more). The file is then removed."
        )


def _timed_calls(file: int, mode: str, plan: ProbePlan, file_bytes: int) -> Iterator[list[int]]:
    """Write and sync repeatedly, and yield the latencies in nanoseconds, in one batch every REPORT_S."""
    sync = {"fsync": os.fsync, "fdatasync": os.fdatasync}.get(mode)
    size_bytes, buffer, clock = plan.size_bytes, random_buffer(plan.size_bytes), time.perf_counter_ns
    blocks, batch = file_bytes // size_bytes, []
    end_ns, next_report_ns = clock() + plan.seconds * 1e9, 0.0
    for call in range(plan.max_calls):
        buffer[:1] = os.urandom(1)  # some storage skips a write whose data is unchanged
        began_ns = clock()
        os.pwrite(file, buffer, call % blocks * size_bytes)
        if sync:
            sync(file)
        now_ns = clock()
        batch.append(now_ns - began_ns)
        if now_ns >= end_ns:
            break
        if now_ns >= next_report_ns:
            yield batch
            batch, next_report_ns = [], now_ns + REPORT_S * 1e9
    if batch:
        yield batch


def _flushes(meter: Meter, target: LoadTarget) -> int | None:
    """Return the number of cache flushes that the target's disks received, or None if it is unknown."""
    deltas = meter.read()
    # NFS sends a small write as a stable write, which needs no COMMIT, so a count of 0 would be misleading.
    if any(disk.kind == "nfs" for disk in target.disks):
        return None
    counts = [deltas[disk.name].flushes if disk.name in deltas else None for disk in target.disks]
    return round(sum(filter(None, counts))) if counts and None not in counts else None


def _results(scratch: Scratch, mode: str, plan: ProbePlan) -> Iterator[ProbeResult]:
    """Run one mode, and yield the cumulative result after each batch.

    Use O_DIRECT if it reaches the disk, and the page cache otherwise. In that case the "direct" mode yields nothing.
    """
    flags = {"dsync": os.O_DSYNC, "sync": os.O_SYNC}.get(mode, 0)
    direct = scratch.open_direct(plan.size_bytes, flags)
    if direct is not None and not reaches_a_disk(direct, plan.target):
        os.close(direct)
        direct = None
    if direct is None and mode == "direct":
        return
    file = os.open(scratch.path, os.O_RDWR | flags) if direct is None else direct
    meter, histogram = Meter(plan.target.roots), Histogram()
    latencies_ns: list[int] = []
    for batch in _timed_calls(file, mode, plan, scratch.size_bytes):
        latencies_ns += batch
        histogram = Histogram.merged([histogram, Histogram.of(batch)])
        yield probe_result(
            mode,
            latencies_ns,
            calls=len(latencies_ns),
            mean_ms=histogram.total_ns / len(latencies_ns) / 1e6,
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
        skipped = ", and the direct mode was skipped" if "direct" in plan.modes else ""
        notes.append(f"{refusal}, so writes went through the page cache{skipped}.")
    if plan.calls is None and any(result.calls == plan.max_calls for result in update.results):
        notes.append(f"The probe ended early, at the limit of {plan.max_calls} calls.")
    send(update._replace(notes=tuple(notes), done=True))


BLOCKED_AFTER_S = 1.0  # show a call as blocked after this long; far above any healthy disk's fsync latency


def run_probe(plan: ProbePlan) -> Generator[ProbeUpdate, None, None]:
    """Run the probe in a child process, and yield the results so far. Set `blocked_s` while a call is blocked."""
    target = plan.target
    first = ProbeUpdate(
        device=target.device,
        directory=target.directory,
        size_bytes=plan.size_bytes,
        rotational=target.rotational,
        write_cache=target.disks[0].write_cache if target.disks else None,
    )
    with contextlib.closing(follow_child(lambda send: _probe(plan, first, send), first)) as updates:
        for update, silent_s in updates:
            # The child reports when the first call ends after each REPORT_S, so any silence beyond that was spent in
            # one call.
            blocked_s = silent_s - REPORT_S
            yield update._replace(blocked_s=round(blocked_s, 1)) if blocked_s >= BLOCKED_AFTER_S else update
