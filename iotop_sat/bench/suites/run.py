"""Runs a suite with fio, and saves each run's job file and results as soon as that run ends."""

from __future__ import annotations

import bisect
import contextlib
import os
import time
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Send
from iotop_sat.bench import fio
from iotop_sat.bench.child_progress import check_stall, fill_reporter, follow_child_and_disk
from iotop_sat.bench.confidence import p99_bounds
from iotop_sat.bench.scratch import Scratch, rounded_file_size, scratch_file
from iotop_sat.bench.suites import matrices
from iotop_sat.bench.suites.result_file import write_result
from iotop_sat.bench.suites.results import CLASS_EDGES_MS, HostInfo, Run, RunResult, SuiteResult
from iotop_sat.bench.target import LoadTarget
from iotop_sat.data.bench_results import Limits
from iotop_sat.storage.folder import Folder, open_directory

FIO_OVERHEAD_S = 0.5  # the time that fio needs to start and end a run
_EXAMPLE_BYTES_PER_S = 200 * units.MIB  # the disk speed assumed in the plan, because the real speed is not known yet


class SuiteUpdate(NamedTuple):
    doing: str
    result: SuiteResult | None = None
    done: bool = False
    stall_notice: str = ""  # a message to show while the disk is stalled


class SuitePlan(NamedTuple):
    """The settings of a suite. `iosat bench` prints `describe()` before it passes the plan to `run_suite`."""

    suite: str
    target: LoadTarget
    folder: str
    fio_path: str
    seconds: float
    file_bytes: int
    force: bool = False
    limits: Limits = Limits()

    @property
    def runs(self) -> tuple[Run, ...]:
        return matrices.SUITES[self.suite]

    def describe(self) -> str:
        file_bytes = rounded_file_size(self.file_bytes)
        written_bytes = file_bytes + sum(_example_write_bytes_per_s(run) * self.seconds for run in self.runs)
        return (
            f"Suite {self.suite}: {len(self.runs)} runs of {units.duration(self.seconds)}, about "
            f"{units.duration(len(self.runs) * (self.seconds + FIO_OVERHEAD_S))} in total. This will saturate the "
            f"disk. Creates a {units.size(file_bytes)} scratch file in {self.target.directory} and removes it "
            f"afterwards. Writes about {units.size(written_bytes)} in total on a "
            f"{units.throughput(_EXAMPLE_BYTES_PER_S)} disk, and more on a faster one."
        )


def _example_write_bytes_per_s(run: Run) -> int:
    """Return how fast the run would write on a disk whose top speed is _EXAMPLE_BYTES_PER_S."""
    if not matrices.is_write(run):
        return 0
    if not run.rate_iops:
        return _EXAMPLE_BYTES_PER_S
    return min(run.rate_iops * run.jobs * run.size_bytes, _EXAMPLE_BYTES_PER_S)


def _host_info(target: LoadTarget) -> HostInfo:
    space, system = os.statvfs(target.directory), os.uname()
    return HostInfo(
        host=system.nodename,
        kernel=system.release,
        cpus=os.cpu_count(),
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        fio_version="",  # filled in after the first run
        directory=target.directory,
        filesystem=target.filesystem,
        full_pct=100 * (1 - space.f_bfree / space.f_blocks) if space.f_blocks else None,
        disks=target.disks,
    )


def _class_shares_pct(bins: list[tuple[int, int]]) -> tuple[float, ...]:
    """Return the percentage of requests in each latency class, from fio's (nanoseconds, requests) bins."""
    counts = [0] * (len(CLASS_EDGES_MS) + 1)
    for latency_ns, requests in bins:
        counts[bisect.bisect(CLASS_EDGES_MS, latency_ns / 1e6)] += requests
    return tuple(100 * count / max(1, sum(counts)) for count in counts)


def _run(plan: SuitePlan, run: Run, scratch: Scratch, fio_folder: Folder) -> tuple[RunResult, str]:
    """Execute one run, and return its result and fio's version."""
    folder = Path(f"/proc/self/fd/{fio_folder.descriptor}")
    job = fio.job_text(run.name, matrices.options_for(run, plan.seconds, scratch.size_bytes))
    (folder / f"{run.name}.fio").write_text(job)
    os.close(scratch.require_direct(run.size_bytes, plan.target))
    text = fio.run_job(plan.fio_path, job, scratch, folder=str(folder))
    (folder / f"{run.name}.json").write_text(text)
    result, step_ms = fio.parse_result(text), matrices.log_step_ms(plan.seconds)
    outcome = RunResult(
        run=run,
        iops=result.iops,
        bytes_per_s=result.bytes_per_s,
        mean_ms=result.mean_ms,
        min_ms=result.min_ms,
        max_ms=result.max_ms,
        stdev_ms=result.stdev_ms,
        p95_ms=result.p95_ms,
        p99_ms=result.p99_ms,
        class_shares_pct=_class_shares_pct(result.bins),
        histogram=result.histogram,
        iops_over_time=fio.iops_over_time(folder / f"{run.name}_iops.log", step_ms, plan.seconds),
        # fio's log has the latency of the writes, and not of the fdatasync calls.
        latency_over_time=()
        if run.test == "fdatasync"
        else fio.latency_over_time(folder / f"{run.name}_lat.log", step_ms),
        p99_bounds=p99_bounds((ns / 1e6, ns / 1e6, requests) for ns, requests in result.bins),
    )
    return outcome, result.version


def _run_all(plan: SuitePlan, send: Send) -> None:
    on_fill_progress = fill_reporter(lambda doing: send(SuiteUpdate(doing)))
    with contextlib.ExitStack() as cleanup:
        scratch = cleanup.enter_context(scratch_file(plan.target.directory, plan.file_bytes, on_fill_progress))
        scratch.refuse_if_cached(plan.target, plan.force)
        folder = cleanup.enter_context(open_directory(plan.folder))
        fio_folder = cleanup.enter_context(folder.private_subdirectory("fio"))
        result = SuiteResult(
            suite=plan.suite,
            started_s=time.time(),
            seconds=plan.seconds,
            file_bytes=scratch.size_bytes,
            planned_runs=len(plan.runs),
            machine=_host_info(plan.target),
            limits=plan.limits,
        )
        for number, run in enumerate(plan.runs, 1):
            send(SuiteUpdate(f"run {number} of {len(plan.runs)}: {run.name}", result))
            try:
                outcome, version = _run(plan, run, scratch, fio_folder)
                machine = result.machine._replace(fio_version=version)
                result = result._replace(outcomes=(*result.outcomes, outcome), machine=machine)
            except IosatError as error:  # for example, 1K writes to 4K sectors; continue with the other runs
                result = result._replace(failures=(*result.failures, (run.name, str(error))))
            write_result(folder, result)
    send(SuiteUpdate("", result, done=True))


def run_suite(plan: SuitePlan) -> Generator[SuiteUpdate, None, None]:
    """Run the suite in a child process, and yield the results so far.

    Unlike the sweep, a suite does not abort when the disk stalls, because finding stalls is one of its purposes.
    """
    first = SuiteUpdate("starting")
    with contextlib.closing(follow_child_and_disk(plan.target, lambda send: _run_all(plan, send), first)) as updates:
        for update, stalled_s in updates:
            yield update._replace(stall_notice=check_stall(plan.target, stalled_s, give_up=False))
