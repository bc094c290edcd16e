"""Running a suite: each run on fio, with its job file and results kept as soon as it ends."""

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
from iotop_sat.bench.child_progress import fill_reporter, follow_on, hold_up
from iotop_sat.bench.scratch import Scratch, scratch_file, whole_size
from iotop_sat.bench.suites import matrices
from iotop_sat.bench.suites.result_file import write_result
from iotop_sat.bench.suites.results import CLASS_EDGES_MS, HostInfo, Run, RunResult, SuiteResult
from iotop_sat.bench.target import LoadTarget
from iotop_sat.storage.folder import Folder, folder_at

FIO_OVERHEAD_S = 0.5  # to start and end a run
_EXAMPLE_BYTES_PER_S = 200 * units.MIB  # the disk's own speed is not known before it is run


class SuiteUpdate(NamedTuple):
    doing: str
    result: SuiteResult | None = None
    done: bool = False
    hold_up: str = ""


class SuitePlan(NamedTuple):
    """All that a suite will do. `iosat bench` shows its description, then gives it to `run_suite`."""

    suite: str
    target: LoadTarget
    folder: str
    fio_path: str
    seconds: float
    file_bytes: int
    force: bool = False

    @property
    def runs(self) -> tuple[Run, ...]:
        return matrices.SUITES[self.suite]

    def describe(self) -> str:
        writes = [run for run in self.runs if matrices.is_write(run)]
        paced_bytes = sum((run.rate_iops or 0) * run.jobs * run.size_bytes * self.seconds for run in writes)
        unpaced_s = sum(self.seconds for run in writes if not run.rate_iops)
        paced = f", up to {units.size(paced_bytes)} in the paced runs," if paced_bytes else ""
        return (
            f"Suite {self.suite}: {len(self.runs)} runs of {units.duration(self.seconds)}, about "
            f"{units.duration(len(self.runs) * (self.seconds + FIO_OVERHEAD_S))} in all, and they will saturate the "
            f"disk. Writes a {units.size(whole_size(self.file_bytes))} scratch file in {self.target.directory}{paced} "
            f"and all that the disk takes for {units.duration(unpaced_s)} ({units.size(unpaced_s * _EXAMPLE_BYTES_PER_S)} "
            f"at {units.throughput(_EXAMPLE_BYTES_PER_S)}). The file is then removed."
        )


def _machine(target: LoadTarget) -> HostInfo:
    space, system = os.statvfs(target.directory), os.uname()
    return HostInfo(
        host=system.nodename,
        kernel=system.release,
        cpus=os.cpu_count(),
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        fio_version="",  # until the first run tells it
        directory=target.directory,
        filesystem=target.filesystem,
        full_pct=100 * (1 - space.f_bfree / space.f_blocks) if space.f_blocks else None,
        disks=target.disks,
    )


def _class_shares_pct(bins: list[tuple[int, int]]) -> tuple[float, ...]:
    counts = [0] * (len(CLASS_EDGES_MS) + 1)
    for latency_ns, requests in bins:
        counts[bisect.bisect(CLASS_EDGES_MS, latency_ns / 1e6)] += requests
    return tuple(100 * count / max(1, sum(counts)) for count in counts)


def _run(plan: SuitePlan, run: Run, scratch: Scratch, workshop: Folder) -> tuple[RunResult, str]:
    """The outcome, and the version of fio that gave it."""
    folder = Path(f"/proc/self/fd/{workshop.descriptor}")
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
        latency_over_time=fio.latency_over_time(folder / f"{run.name}_lat.log", step_ms),
    )
    return outcome, result.version


def _run_all(plan: SuitePlan, send: Send) -> None:
    filling = fill_reporter(lambda doing: send(SuiteUpdate(doing)))
    with contextlib.ExitStack() as undo:
        scratch = undo.enter_context(scratch_file(plan.target.directory, plan.file_bytes, filling))
        scratch.refuse_if_cached(plan.target, plan.force)
        folder = undo.enter_context(folder_at(plan.folder))
        workshop = undo.enter_context(folder.workshop("fio"))
        result = SuiteResult(
            suite=plan.suite,
            started_s=time.time(),
            seconds=plan.seconds,
            file_bytes=scratch.size_bytes,
            planned_runs=len(plan.runs),
            machine=_machine(plan.target),
        )
        for number, run in enumerate(plan.runs, 1):
            send(SuiteUpdate(f"run {number} of {len(plan.runs)}: {run.name}", result))
            try:
                outcome, version = _run(plan, run, scratch, workshop)
                machine = result.machine._replace(fio_version=version)
                result = result._replace(outcomes=(*result.outcomes, outcome), machine=machine)
            except IosatError as error:  # such as 1K writes to 4K sectors; the other runs still stand
                result = result._replace(failures=(*result.failures, (run.name, str(error))))
            write_result(folder, result)
    send(SuiteUpdate("", result, done=True))


def run_suite(plan: SuitePlan) -> Generator[SuiteUpdate, None, None]:
    """It waits for a stalled disk, since a stall is one of the things that it is there to find."""
    first = SuiteUpdate("starting")
    with contextlib.closing(follow_on(plan.target, lambda send: _run_all(plan, send), first)) as updates:
        for update, stalled_s in updates:
            yield update._replace(hold_up=hold_up(plan.target, stalled_s, gives_up=False))
