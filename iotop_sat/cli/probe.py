"""The `iosat probe TARGET` command, which measures fsync latency."""

from __future__ import annotations

import contextlib
import json
from argparse import Namespace

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError, UsageError
from iotop_sat.bench.child_progress import GIVE_UP_S
from iotop_sat.bench.probe import run as probe
from iotop_sat.bench.probe.findings import is_durable
from iotop_sat.bench.probe.text import finding_sentences, probe_page, summary_line
from iotop_sat.bench.target import find_load_target
from iotop_sat.cli import console
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.data.bench_results import ProbeUpdate
from iotop_sat.output.as_json import SCHEMA, histogram_buckets


def _as_json(update: ProbeUpdate, target_per_s: int) -> str:
    results = [
        {
            "mode": result.mode,
            "count": result.calls,
            **{key: getattr(result, key) for key in ("rate_per_s", "mean_ms", "p50_ms", "p95_ms", "p99_ms", "max_ms")},
            "durable": is_durable(result),
            "direct": result.direct,
            "flushes": result.flushes,
            "histogram": histogram_buckets(result.histogram),
        }
        for result in update.results
    ]
    where = {"device": update.device, "directory": update.directory, "size_bytes": update.size_bytes}
    return json.dumps(
        {
            "schema": SCHEMA,
            **where,
            "results": results,
            "notes": [*update.notes, *finding_sentences(update, target_per_s)],
        }
    )


def _plan(options: Namespace) -> probe.ProbePlan:
    if options.count and options.count * options.size > probe.MAX_BYTES:
        raise UsageError(f"that would write more than {units.size(probe.MAX_BYTES)}; lower --count or --size")
    modes = probe.MODES if options.mode == "all" else (options.mode,)
    seconds = probe.MAX_SECONDS if options.count else options.seconds or probe.default_seconds(modes)
    target = find_load_target(options.target, Topology.taken(Roots.from_environment()))
    return probe.ProbePlan(target, modes=modes, size_bytes=options.size, seconds=seconds, calls=options.count)


def run(options: Namespace) -> int:
    plan = _plan(options)
    console.print_status(plan.describe())
    with console.Progress() as progress, contextlib.closing(probe.run_probe(plan)) as updates:
        for update in updates:
            if update.blocked_s:
                blocked = f"one call has been blocked for {units.duration(update.blocked_s)}"
                if update.blocked_s >= GIVE_UP_S:
                    raise IosatError(
                        f"{blocked}, so the disk is stalled; the scratch file will be removed when the disk responds"
                    )
                progress.update(blocked)
            elif update.results:
                progress.update(f"{update.results[-1].mode} {summary_line(update.results[-1])}")
    if options.json:
        print(_as_json(update, options.rate))
    else:
        console.print_lines(probe_page(update, console.width(), options.rate))
    return 0
