"""A suite's table and its conclusions."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.measure.knee import NEAR_PEAK
from iotop_sat.storage.results import CLASS_EDGES_MS, Outcome, SuiteResult

DIP_SHARE = 0.8  # of the median
CARRIED_SHARE = 0.95
SCALES_FROM = 2.0


class Table(NamedTuple):
    titles: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        lines = [self.titles, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines)]
        cells = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
        return "\n".join("  ".join(row) for row in cells)


def _label(outcome: Outcome) -> list[str]:
    return [outcome.run.test, units.size(outcome.run.size_bytes), str(outcome.run.jobs)]


def tables(result: SuiteResult) -> list[Table]:
    rows = [
        [
            *_label(each),
            str(each.run.depth),
            units.count(each.run.rate_iops),
            f"{each.bytes_s / 1e6:.1f}",
            units.count(each.iops),
            *map(units.latency, (each.mean_ms, each.min_ms, each.p99_ms, each.max_ms, each.stdev_ms or None)),
        ]
        for each in result.outcomes
    ]
    titles = ["test", "size", "jobs", "depth", "pace", "MB/s", "IOPS", "mean", "min", "p99", "max", "sd"]
    found = [Table(titles, rows)]
    if result.suite == "database":
        edges = [f"<{units.latency(edge_ms).replace('.0', '')}" for edge_ms in CLASS_EDGES_MS]
        shares = [
            _label(each) + [f"{pct:.0f}" if pct >= 0.5 else "<1" if pct else "0" for pct in each.class_shares_pct]
            for each in result.outcomes
        ]
        found.append(Table(["% of requests", "size", "jobs", *edges, "more"], shares))
    return found


def series_of(result: SuiteResult) -> dict[str, list[Outcome]]:
    """Runs that differ only in their number of jobs."""
    found: dict[str, list[Outcome]] = {}
    for each in result.outcomes:
        run = each.run
        if not run.rate_iops:
            depth = f" depth {run.depth}" if run.test == "commit" else ""
            found.setdefault(f"{run.test} {units.size(run.size_bytes)}{depth}", []).append(each)
    return {name: runs for name, runs in found.items() if len(runs) > 1 and all(each.iops for each in runs)}


def _flattening(runs: Sequence[Outcome], unit: str) -> str:
    peak = max(runs, key=lambda each: each.iops)
    knee = next(each for each in runs if each.iops >= NEAR_PEAK * peak.iops)
    reach = f"{units.count(knee.iops)} IOPS, {knee.bytes_s / 1e6:.0f} MB/s, mean {units.latency(knee.mean_ms)}"
    if knee is runs[-1]:
        return f"still rising at {knee.run.jobs} {unit}s ({reach})"
    later = [each for each in runs[runs.index(peak) :] if each.iops < DIP_SHARE * peak.iops]
    drop = f", and drops by {1 - later[0].iops / peak.iops:.0%} at {later[0].run.jobs}" if later else ""
    return f"flattens at {knee.run.jobs} {unit}{'s' * (knee.run.jobs > 1)} ({reach}){drop}"


def _database(result: SuiteResult) -> list[str]:
    found = [f"{name}: throughput {_flattening(runs, 'user')}." for name, runs in series_of(result).items()]
    for each in result.outcomes:
        if each.run.test == "rand-read" and each.run.jobs == 1:
            fast_pct = sum(each.class_shares_pct[:2])
            found.append(
                f"One user's 8K random read takes {units.latency(each.mean_ms)}, and {fast_pct:.0f}% take under 1ms: "
                + ("flash, or a cache that holds the file." if fast_pct > 50 else "a 15,000 rpm disk takes about 6ms.")
            )
    return found


def _carries(outcome: Outcome, unpaced: Outcome | None, seconds: float) -> bool:
    """Poisson arrivals themselves fall short of their rate by chance, and more so in a short run."""
    offered = (outcome.run.rate_iops or 0) * outcome.run.jobs
    if unpaced and unpaced.iops < offered:
        return False
    return outcome.iops >= offered * (CARRIED_SHARE - min(0.2, 2 / math.sqrt(max(1.0, offered * seconds))))


def _steadiness(outcome: Outcome) -> str:
    rates = [iops for _, iops in outcome.iops_over_time]
    if len(rates) < 4:
        return "too short to judge steadiness"
    usual = statistics.median(rates)
    dips = [rate for rate in rates if rate < DIP_SHARE * usual]
    return f"dips to {units.count(min(dips))} in {len(dips)} of {len(rates)} samples" if dips else "steady"


def _commit(result: SuiteResult) -> list[str]:
    found = []
    for jobs, depth in dict.fromkeys((each.run.jobs, each.run.depth) for each in result.outcomes):
        runs = {each.run.rate_iops: each for each in result.outcomes if each.run[2:4] == (jobs, depth)}
        most, parts = runs.pop(None, None), []
        for rate, each in runs.items():
            runway = f" with {units.multiple(most.iops / ((rate or 1) * max(1, jobs)))} runway" if most else ""
            parts.append(
                f"carries {rate}/s a job{runway}"
                if _carries(each, most, result.seconds)
                else f"does NOT carry {rate}/s a job"
            )
        if most:
            parts.append(f"at most {units.count(most.iops)} IOPS at {units.latency(most.mean_ms)}, {_steadiness(most)}")
        found.append(f"{jobs} job{'s' * (jobs > 1)} at depth {depth}: {'; '.join(parts)}.")
    return found


def _sync_async(result: SuiteResult) -> list[str]:
    series, found = series_of(result), []
    for size in dict.fromkeys(units.size(each.run.size_bytes) for each in result.outcomes):
        peaks = {
            mode: max(each.iops for each in series[f"{mode} {size}"])
            for mode in ("sync", "async", "async-osync")
            if f"{mode} {size}" in series
        }
        if runs := series.get(f"sync {size}"):
            gain = peaks["sync"] / runs[0].iops
            verb = "scale" if gain >= SCALES_FROM else "do NOT scale"
            found.append(
                f"{size} synchronous writes {verb} with threads ({units.multiple(gain)} at best): "
                f"{_flattening(runs, 'thread')}."
            )
        if {"sync", "async"} <= peaks.keys():
            gain, flattening = peaks["async"] / peaks["sync"], _flattening(series[f"async {size}"], "thread")
            found.append(f"{size} asynchronous writes reach {units.multiple(gain)} the synchronous peak: {flattening}.")
        if {"async", "async-osync"} <= peaks.keys():
            change = peaks["async-osync"] / peaks["async"] - 1
            found.append(
                f"{size} with O_SYNC: {abs(change):.0%} {'less' if change < 0 else 'more'} throughput at the peak."
            )
    return found


_CONCLUDERS: dict[str, Callable[[SuiteResult], list[str]]] = {
    "database": _database,
    "commit": _commit,
    "sync-async": _sync_async,
}


def describe_machine(result: SuiteResult) -> str:
    machine = result.machine
    disks = ", ".join(" ".join(filter(None, (disk.name, disk.model))) for disk in machine.disks) or "no block device"
    return (
        f"{machine.host}, Linux {machine.kernel}, {machine.cpus} CPUs, {units.size(machine.memory_bytes)} of memory; "
        f"{machine.filesystem}, {units.percent(machine.full_pct)} full, on {disks}; {machine.fio_version}, "
        f"{units.size(result.file_bytes)} file, {units.duration(result.seconds)} a run"
    )


def conclusions(result: SuiteResult) -> list[str]:
    found = _CONCLUDERS[result.suite](result) if result.suite in _CONCLUDERS else []
    found += [f"{name} did not run: {why}" for name, why in result.failures]
    ran = len(result.outcomes) + len(result.failures)
    return found + [f"Interrupted after {ran} of {result.planned_runs} runs."] * (ran < result.planned_runs)
