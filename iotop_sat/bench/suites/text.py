"""A suite's tables and findings, in words."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.bench.suites import findings as judged
from iotop_sat.bench.suites.results import CLASS_EDGES_MS, RunResult, SuiteResult


class Table(NamedTuple):
    """Cells that are worded already, for the terminal or the report to lay out."""

    titles: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        lines = [self.titles, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines)]
        cells = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
        return "\n".join("  ".join(row) for row in cells)


def _label(outcome: RunResult) -> list[str]:
    return [outcome.run.test, units.size(outcome.run.size_bytes), str(outcome.run.jobs)]


def _figures_table(result: SuiteResult) -> Table:
    titles = ["test", "size", "jobs", "depth", "pace", "MB/s", "IOPS", "mean", "min", "p99", "max", "sd"]
    rows = [
        [
            *_label(each),
            str(each.run.depth),
            units.count(each.run.rate_iops),
            f"{each.bytes_per_s / 1e6:.1f}",
            units.count(each.iops),
            *map(units.latency, (each.mean_ms, each.min_ms, each.p99_ms, each.max_ms, each.stdev_ms or None)),
        ]
        for each in result.outcomes
    ]
    return Table(titles, rows)


def _share(pct: float) -> str:
    """
    >>> [_share(pct) for pct in (0, 0.2, 12.6)]
    ['0', '<1', '13']
    """
    return "<1" if 0 < pct < 0.5 else f"{pct:.0f}"


def _classes_table(result: SuiteResult) -> Table:
    edges = [f"<{units.latency(edge_ms).replace('.0', '')}" for edge_ms in CLASS_EDGES_MS]
    rows = [[*_label(each), *map(_share, each.class_shares_pct)] for each in result.outcomes]
    return Table(["% of requests", "size", "jobs", *edges, "more"], rows)


def tables(result: SuiteResult) -> list[Table]:
    found = [_figures_table(result)]
    if result.suite == "database":
        found.append(_classes_table(result))
    return found


def describe_machine(result: SuiteResult) -> str:
    machine = result.machine
    disks = ", ".join(" ".join(filter(None, (disk.name, disk.model))) for disk in machine.disks) or "no block device"
    return (
        f"{machine.host}, Linux {machine.kernel}, {machine.cpus} CPUs, {units.size(machine.memory_bytes)} of memory; "
        f"{machine.filesystem}, {units.percent(machine.full_pct)} full, on {disks}; {machine.fio_version}, "
        f"{units.size(result.file_bytes)} file, {units.duration(result.seconds)} a run"
    )


def _series_name(series: judged.RunSeries) -> str:
    name = f"{series.test} {units.size(series.size_bytes)}"
    return name if series.depth is None else f"{name} depth {series.depth}"


def series_of(result: SuiteResult) -> dict[str, list[RunResult]]:
    """Runs that differ only in their number of jobs, by the name that a chart gives them."""
    return {_series_name(series): runs for series, runs in judged.series_of(result).items()}


def _describe_flattening(flattening: judged.Flattening, job_noun: str) -> str:
    knee, drop = flattening.knee, flattening.drop
    jobs = units.plural(knee.run.jobs, job_noun)
    reach = f"{units.count(knee.iops)} IOPS, {knee.bytes_per_s / 1e6:.0f} MB/s, mean {units.latency(knee.mean_ms)}"
    if flattening.still_rising:
        return f"still rising at {jobs} ({reach})"
    then = f", and drops by {drop.lost_share:.0%} at {drop.jobs}" if drop else ""
    return f"flattens at {jobs} ({reach}){then}"


def _describe_lone_read(read: judged.LoneRead) -> str:
    if read.too_fast_for_platter:
        meaning = "flash, or a cache that holds the file"
    else:
        meaning = "a 15,000 rpm disk takes about 6ms"
    return (
        f"One user's 8K random read takes {units.latency(read.mean_ms)}, "
        f"and {read.fast_pct:.0f}% take under {judged.FAST_READ_MS}ms: {meaning}."
    )


def _describe_pace(pace: judged.Pace, is_durable: bool) -> str:
    does, do, noun = ("carries", "carry", "commits") if is_durable else ("takes", "take", "writes")
    rate = f"{pace.rate_iops} {noun}/s a job"
    stall = f", and {_describe_steadiness(pace.stall)}" if pace.stall else ""
    if not pace.carried:
        return f"does NOT {do} {rate}{stall}"
    runway = "" if pace.runway is None else f", and could do {units.multiple(pace.runway)} as many"
    return f"{does} {rate}{runway}{stall}"


def _describe_steadiness(steadiness: judged.Steadiness | None) -> str:
    if steadiness is None:
        return "too short to judge steadiness"
    dips = steadiness.dips_iops
    return f"dips to {units.count(min(dips))} in {len(dips)} of {steadiness.samples} samples" if dips else "steady"


def _describe_commits(capacity: judged.CommitCapacity) -> str:
    parts, fastest = [_describe_pace(pace, capacity.is_durable) for pace in capacity.paces], capacity.fastest
    if unpaced := capacity.unpaced:
        most = f"at most {units.count(fastest.iops)} IOPS at {units.latency(fastest.mean_ms)}"
        if units.count(fastest.iops) != units.count(unpaced.iops):
            most += f", though {units.count(unpaced.iops)} in the unpaced run"
        parts.append(f"{most}, {_describe_steadiness(capacity.steadiness)}")
    jobs = units.plural(capacity.jobs, "job")
    subject = f"Durable, {jobs}" if capacity.is_durable else f"Not flushed, {jobs} at depth {capacity.depth}"
    return f"{subject}: {'; '.join(parts)}."


def _describe_no_flushes(finding: judged.NoFlushes) -> str:
    rest = "only the durable runs tell" if finding.has_durable_runs else "with no durable runs, nothing here tells"
    return f"The published matrix does not flush, so a volatile cache can flatter it: {rest} what commits cost."


def _describe(finding: judged.SuiteFinding) -> str:
    if isinstance(finding, judged.UserScaling):
        return f"{_series_name(finding.series)}: throughput {_describe_flattening(finding.flattening, 'user')}."
    if isinstance(finding, judged.LoneRead):
        return _describe_lone_read(finding)
    if isinstance(finding, judged.CommitCapacity):
        return _describe_commits(finding)
    if isinstance(finding, judged.NoFlushes):
        return _describe_no_flushes(finding)
    if isinstance(finding, judged.LongRequest):
        return f"{finding.run.name} STALLED: a request waited {units.latency(finding.longest_ms)}."
    size = units.size(finding.size_bytes)
    if isinstance(finding, judged.SyncScaling):
        return (
            f"{size} synchronous writes {'scale' if finding.scales else 'do NOT scale'} with threads "
            f"({units.multiple(finding.gain)} at best): {_describe_flattening(finding.flattening, 'thread')}."
        )
    if isinstance(finding, judged.AsyncGain):
        return (
            f"{size} asynchronous writes reach {units.multiple(finding.gain)} the synchronous peak: "
            f"{_describe_flattening(finding.flattening, 'thread')}."
        )
    less_or_more = "less" if finding.change < 0 else "more"
    return f"{size} with O_SYNC: {abs(finding.change):.0%} {less_or_more} throughput at the peak."


def conclusions(result: SuiteResult) -> list[str]:
    sentences = [_describe(finding) for finding in judged.findings_of(result)]
    if not result.machine.disks:
        sentences.append("No block device was in sight, so iosat cannot tell how much of this a cache answered.")
    sentences += [f"{name} did not run: {why}" for name, why in result.failures]
    ran = len(result.outcomes) + len(result.failures)
    if ran < result.planned_runs:
        sentences.append(f"Interrupted after {ran} of {result.planned_runs} runs.")
    return sentences
