"""The `iosat bench SUITE TARGET -o FOLDER` command, which runs a suite of fio benchmarks."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import IosatError, UsageError
from iotop_sat.bench.fio import find_fio
from iotop_sat.bench.meter import refuse_if_loaded
from iotop_sat.bench.scratch import check_space, remove_leftovers
from iotop_sat.bench.suites import text as suites
from iotop_sat.bench.suites.findings import verdict_of
from iotop_sat.bench.suites.result_file import RECORDING_FILE
from iotop_sat.bench.suites.results import SuiteResult
from iotop_sat.bench.suites.run import SuitePlan, run_suite
from iotop_sat.bench.target import find_load_target
from iotop_sat.cli import console
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.data.bench_results import Limits
from iotop_sat.data.events import Note, OwnLoad
from iotop_sat.judge.scope import Scope
from iotop_sat.output.stream import warn
from iotop_sat.sources.live.source import LiveSource
from iotop_sat.storage.folder import open_directory
from iotop_sat.storage.recording.recorder import Recorder

PREPARE_TIMEOUT_S = 30  # removing a large scratch file that was left behind can take many seconds


def _prepare(plan: SuitePlan) -> None:
    """Remove leftover scratch files, check the free space, and create the output directory, which must be empty."""
    remove_leftovers(plan.target.directory)
    check_space(plan.target.directory, plan.file_bytes)
    try:
        with open_directory(plan.folder, new_mode=0o777) as folder:
            if os.listdir(folder.path):
                raise IosatError(f"{plan.folder} is not empty, and results are never overwritten; name a new directory")
    except OSError as error:
        raise IosatError(f"cannot use {plan.folder}: {error.strerror}; name another directory") from None


@contextlib.contextmanager
def _recording(plan: SuitePlan, topology: Topology) -> Iterator[LiveSource]:
    """Record the disks' statistics in the output directory while the suite runs, for replay and reports."""
    with contextlib.closing(LiveSource(topology, Scope(), 1.0)) as source:
        source.leave_drives_alone()  # a query would disturb the measurement
        source.scans_processes, source.deliver = False, lambda snapshot: None
        source.recorder = Recorder(os.path.join(plan.folder, RECORDING_FILE))
        source.post(OwnLoad(plan.target.neighbours))
        source.start()
        yield source
    if source.loss:
        warn(source.loss.words)


def _print(result: SuiteResult) -> None:
    main, others = suites.conclusions(result)
    console.print_wrapped([*suites.headline(result), "", *(f"- {each}" for each in main), ""])
    console.print_result("\n\n".join(table.as_text() for table in suites.tables(result)))
    console.print_wrapped(["", *(f"- {each}" for each in others), "", suites.describe_machine(result)])


def run(options: Namespace) -> int:
    if not (options.output or options.dry_run):
        raise UsageError("the results need a directory; add -o DIR, or --dry-run to see only the plan")
    fio_path, topology = find_fio(), Topology.taken(Roots.from_environment())
    target = find_load_target(options.target, topology)
    plan = SuitePlan(
        suite=options.suite,
        target=target,
        folder=os.path.abspath(options.output or ""),
        fio_path=fio_path,
        seconds=options.seconds,
        file_bytes=options.file_size,
        force=options.force,
        limits=Limits(options.max_p99, options.min_rate),
    )
    console.print_status(plan.describe())
    if options.dry_run:
        print("\n".join(run.name for run in plan.runs))
        return 0
    if not options.force:
        refuse_if_loaded(target, "wait until it is idle, or add --force")
    timed_calls.call(lambda: _prepare(plan), timeout_s=PREPARE_TIMEOUT_S, what=f"preparing {options.output}")

    result, doing = None, ""
    try:
        with (
            _recording(plan, topology) as source,
            console.Progress() as progress,
            contextlib.closing(run_suite(plan)) as updates,
        ):
            for update in updates:
                result = update.result
                is_in_a_run = result is not None and not update.done
                if is_in_a_run and update.doing != doing:
                    source.post(Note(update.doing))
                doing = update.doing
                progress.update(update.stall_notice or doing, is_stage=is_in_a_run or bool(update.stall_notice))
    finally:
        if result and result.outcomes:
            with contextlib.suppress(OSError):
                _print(result)
                console.print_status(f"Results are in {options.output}. Use `iosat report` to chart them.")
    if result and not result.outcomes:
        _, why = result.failures[0]
        raise IosatError(f"no run succeeded: {why}")
    verdict = verdict_of(result) if result else None
    return verdict.outcome.value if verdict else 0
