"""The `iosat sweep TARGET` command, which measures throughput and latency at increasing queue depths."""

from __future__ import annotations

import contextlib
import json
import time
from argparse import Namespace

from iotop_sat.base import units
from iotop_sat.base.errors import UsageError
from iotop_sat.bench.fio import find_fio
from iotop_sat.bench.sweep.keeping import replacement_of, worse_than_saved
from iotop_sat.bench.sweep.run import SweepPlan, run_sweep
from iotop_sat.bench.sweep.text import limit_sentences, sweep_page
from iotop_sat.bench.target import find_load_target
from iotop_sat.cli import baseline, console
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.data.bench_results import SweepUpdate
from iotop_sat.data.published import published_fields
from iotop_sat.measure import knee
from iotop_sat.output.as_json import SCHEMA

MAX_BUFFER_BYTES = 256 * units.MIB  # limits memory use, because each request in flight has its own buffer


def _as_json(sweep: SweepUpdate, engine: str) -> str:
    found, safe = knee.knee_of(sweep.steps), knee.safe_step_of(sweep.steps)
    return json.dumps(
        {
            "schema": SCHEMA,
            **{key: getattr(sweep, key) for key in ("device", "directory", "operation", "size_bytes")},
            "engine": engine,
            "knee_depth": found.depth if found else None,
            "safe_depth": safe.depth if safe else None,
            "too_noisy": knee.noise_in(sweep.steps),
            "steps": [
                {**published_fields(step), "saturation": knee.multiple_of(step, sweep.steps)} for step in sweep.steps
            ],
            "notes": limit_sentences(sweep),
        }
    )


def _plan(options: Namespace) -> SweepPlan:
    if max(options.depths) * options.size > MAX_BUFFER_BYTES:
        raise UsageError(f"that needs more than {units.size(MAX_BUFFER_BYTES)} of buffers; lower --depths or --size")
    fio_path = find_fio() if options.engine == "fio" else None
    target = find_load_target(options.target, Topology.taken(Roots.from_environment()))
    return SweepPlan(
        target,
        depths=options.depths,
        seconds=options.seconds,
        file_bytes=options.file_size,
        size_bytes=options.size,
        operation=options.operation,
        fio_path=fio_path,
        force=options.force,
    )


def _keep(sweep: SweepUpdate, roots: Roots, asks_first: bool) -> None:
    """Show what would be saved and what it replaces, and save it unless it is worse."""
    found = knee.results_to_save(sweep, time.time())
    if found is None:
        if not asks_first:
            console.print_status("Nothing was kept: these results give no reliable baseline or capacity.")
        return
    changes, is_worse = replacement_of(baseline.saved_entry(found.device, roots), found, time.time())
    if sweep.steps[0].depth == 1 and knee.is_first_step_disturbed(sweep.steps):
        changes.insert(0, "Baseline: not measured, as depth 1 shared the disk or its speed varied")
    for line in changes:
        console.print_status(line)
    if is_worse:
        console.print_status(worse_than_saved(found.device))
    elif not asks_first or console.confirm("Keep these?"):
        baseline.save([found], roots)
        console.print_status(f"Kept for {found.device}.")


def run(options: Namespace) -> int:
    plan = _plan(options)
    console.print_status(plan.describe())
    with console.Progress() as progress, contextlib.closing(run_sweep(plan)) as updates:
        for sweep in updates:
            progress.update(sweep.doing)
    if options.json:
        print(_as_json(sweep, options.engine), flush=True)
    else:
        console.print_lines(sweep_page(sweep, console.width()))
    if options.keep or (not options.json and console.can_ask()):
        _keep(sweep, plan.target.roots, asks_first=not options.keep)
    return 0
