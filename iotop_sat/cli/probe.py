"""The `iosat probe TARGET` command, which measures fsync latency."""

from __future__ import annotations

import contextlib
import json
from argparse import Namespace

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError, UsageError
from iotop_sat.bench.child_progress import GIVE_UP_S
from iotop_sat.bench.probe import run as probe
from iotop_sat.bench.probe.findings import is_durable, verdict_of
from iotop_sat.bench.probe.text import finding_sentences, probe_page, summary_line
from iotop_sat.bench.target import find_load_target
from iotop_sat.bench.verdict import Verdict
from iotop_sat.cli import console
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.data.bench_results import DEFAULT_PROBE_MODES, Limits, ProbeUpdate
from iotop_sat.output.as_json import SCHEMA, histogram_buckets


def _verdict_as_json(verdict: Verdict) -> dict[str, object]:
    checks = [
        {
            "subject": each.measured.subject,
            "figure": {"p99": "p99_ms", "rate": "rate_per_s"}[each.figure],
            "value": each.value,
            "limit": each.limit,
            "margin_pct": 100 * each.margin,
            "bounds": each.bounds,
            "result": each.outcome.name.lower(),
            "doubt": each.doubt,
        }
        for each in verdict.checks
    ]
    return {"result": verdict.outcome.name.lower(), "checks": checks}


def _as_json(update: ProbeUpdate, target_per_s: int, verdict: Verdict | None) -> str:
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
            "verdict": verdict and _verdict_as_json(verdict),
            "results": results,
            "notes": [*update.notes, *finding_sentences(update, target_per_s)],
        }
    )


def _plan(options: Namespace) -> probe.ProbePlan:
    if options.count and options.count * options.size > probe.MAX_BYTES:
        raise UsageError(f"that would write more than {units.size(probe.MAX_BYTES)}; lower --count or --size")
    modes = {None: DEFAULT_PROBE_MODES, "all": probe.MODES}.get(options.mode, (options.mode,))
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
    verdict = verdict_of(update, Limits(options.max_p99, options.min_rate))
    if options.json:
        print(_as_json(update, options.rate, verdict))
    else:
        console.print_lines(probe_page(update, console.width(), options.rate, verdict))
    return verdict.outcome.value if verdict else 0
