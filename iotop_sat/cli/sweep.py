"""The `iosat sweep TARGET` command, which measures throughput and latency at increasing queue depths."""

from __future__ import annotations

import contextlib
import json
import time
from argparse import Namespace

from iotop_sat.base import units
from iotop_sat.base.errors import UsageError
from iotop_sat.bench.fio import find_fio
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
    found = knee.knee_of(sweep.steps)
    return json.dumps(
        {
            "schema": SCHEMA,
            **{key: getattr(sweep, key) for key in ("device", "directory", "operation", "size_bytes")},
            "engine": engine,
            "knee_depth": found.depth if found else None,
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
    found = knee.results_to_save(sweep, time.time())
    question = "Keep the depth 1 latency as the baseline, and the peak as the capacity?"
    if found and (options.keep or (not options.json and console.confirm(question))):
        baseline.save([found], plan.target.roots)
        console.print_status(f"Kept for {found.device}.")
    elif options.keep:
        console.print_status("Nothing was kept: these results give no reliable baseline or capacity.")
    return 0
