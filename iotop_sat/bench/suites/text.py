"""Formats a suite's results as tables, and its findings as sentences."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.bench.probe.text import DEFAULT_OF
from iotop_sat.bench.suites import findings as judged
from iotop_sat.bench.suites.results import CLASS_EDGES_MS, RunResult, SuiteResult
from iotop_sat.bench.verdict import verdict_lines

MAIN_FINDINGS = 3


class Table(NamedTuple):
    """A table of formatted cells, which the terminal output or the HTML report lays out."""

    titles: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        lines = [self.titles, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines)]
        cells = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
        return "\n".join("  ".join(row) for row in cells)


def _label(outcome: RunResult) -> list[str]:
    return [outcome.run.title, units.size(outcome.run.size_bytes), str(outcome.run.jobs)]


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


def _format_pct(pct: float) -> str:
    """Format a percentage as a whole number, without rounding a small value to 0.

    >>> [_format_pct(pct) for pct in (0, 0.2, 12.6)]
    ['0', '<1', '13']
    """
    return "<1" if 0 < pct < 0.5 else f"{pct:.0f}"


def _classes_table(result: SuiteResult) -> Table:
    edges = [f"<{units.latency(edge_ms).replace('.0', '')}" for edge_ms in CLASS_EDGES_MS]
    rows = [[*_label(each), *map(_format_pct, each.class_shares_pct)] for each in result.outcomes]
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
        f"{machine.host}, Linux {machine.kernel}, {machine.cpus} CPUs, {units.size(machine.memory_bytes)} of memory. "
        f"Filesystem: {machine.filesystem}, {units.percent(machine.full_pct)} full, on {disks}. "
        f"Test: {machine.fio_version}, "
        f"{units.size(result.file_bytes)} file, {units.duration(result.seconds)} per run"
    )


def _series_name(series: judged.RunSeries) -> str:
    name = f"{series.test} {units.size(series.size_bytes)}"
    return name if series.depth is None else f"{name} depth {series.depth}"


def series_of(result: SuiteResult) -> dict[str, list[RunResult]]:
    """Return each series of runs that differ only in their number of jobs, keyed by its label in charts."""
    return {_series_name(series): runs for series, runs in judged.series_of(result).items()}


def _describe_scaling(scaling: judged.JobScaling, job_noun: str) -> str:
    """Return the rest of a sentence whose subject is "throughput", such as "levels off at 8 users (...)"."""
    level, drop = scaling.plateau, scaling.drop
    jobs = units.plural(level.run.jobs, job_noun)
    rates = f"{units.count(level.iops)} IOPS, {level.bytes_per_s / 1e6:.0f} MB/s"
    figures = f"{rates}, mean latency {units.latency(level.mean_ms)}"
    if scaling.still_rising:
        return f"is still rising at {jobs} ({figures})"
    then = f", and is {drop.lost_share:.0%} below its peak at {units.plural(drop.jobs, job_noun)}" if drop else ""
    return f"levels off at {jobs} ({figures}){then}"


def _describe_single_user_read(read: judged.SingleUserRead) -> str:
    if read.too_fast_for_platter:
        meaning = "This is flash, or a cache holds the file."
    else:
        meaning = "For comparison, a 15,000 rpm disk takes about 6ms."
    return (
        f"With one user, 8K random reads take {units.latency(read.mean_ms)} on average, "
        f"and {read.fast_pct:.0f}% take under {judged.FAST_READ_MS}ms. {meaning}"
    )


def _describe_rate_target(target: judged.RateTarget, jobs: int) -> str:
    verb, per_job = "sustains" if target.is_sustained else "cannot sustain", " each" if jobs > 1 else ""
    text = f"{verb} {target.rate_iops}/s{per_job}"
    if stall := target.stall:
        text += f" (no write completed in {len(stall.dips_iops)} of {stall.samples} intervals)"
    elif target.is_sustained and target.headroom_multiple is not None:
        text += f" (it could do {units.multiple(target.headroom_multiple)} that)"
    return text


def _describe_steadiness(steadiness: judged.Steadiness | None) -> str:
    """Return the rest of a sentence whose subject is a run, such as "had no dip"."""
    if steadiness is None:
        return "was too short to show whether it is steady"
    if dips := steadiness.dips_iops:
        return f"dipped in {len(dips)} of {steadiness.samples} intervals, as low as {units.count(min(dips))}/s"
    return "had no dip"


def _describe_commits(capacity: judged.CommitCapacity) -> str:
    """Describe the run with no rate limit, and then the result for each target rate."""
    writers = "one writer" if capacity.jobs == 1 else f"{capacity.jobs} writers"
    users = (
        f", the default of {DEFAULT_OF[capacity.test]}" if capacity.test in DEFAULT_OF and capacity.jobs == 1 else ""
    )
    if capacity.test == "no-flush":
        subject, unit = f"With no flush, {writers} at queue depth {capacity.depth}", "writes/s"
    else:
        subject, unit = f"With {capacity.test.replace('osync', 'O_SYNC')}{users}, {writers}", "commits/s"
    targets = " and ".join(_describe_rate_target(target, capacity.jobs) for target in capacity.rate_targets)
    if (run := capacity.unlimited) is None:
        return f"{subject}: the disk {targets}."
    latencies = f"mean {units.latency(run.mean_ms)}, p99 {units.latency(run.p99_ms)}"
    on_targets = f" In this mode, the disk {targets}." if targets else ""
    return (
        f"{subject} made {units.count(run.iops)} {unit} ({latencies}). "
        f"The run {_describe_steadiness(capacity.steadiness)}.{on_targets}"
    )


def _describe_no_flushes(finding: judged.NoFlushes) -> str:
    advice = "" if finding.has_durable_runs else " Nothing here shows the cost of a commit."
    return f"The no-flush runs leave their writes in the disk's cache, so they are not commits.{advice}"


def _describe(finding: judged.SuiteFinding) -> str:
    if isinstance(finding, judged.UserScaling):
        return f"{_series_name(finding.series)}: throughput {_describe_scaling(finding.job_scaling, 'user')}."
    if isinstance(finding, judged.SingleUserRead):
        return _describe_single_user_read(finding)
    if isinstance(finding, judged.CommitCapacity):
        return _describe_commits(finding)
    if isinstance(finding, judged.NoFlushes):
        return _describe_no_flushes(finding)
    if isinstance(finding, judged.StalledRun):
        return f"{finding.run.name} STALLED: one request took {units.latency(finding.longest_ms)}."
    size = units.size(finding.size_bytes)
    if isinstance(finding, judged.SyncScaling):
        return (
            f"{size} synchronous writes {'scale' if finding.scales else 'do NOT scale'} with threads "
            f"({units.multiple(finding.gain)} at best). Throughput {_describe_scaling(finding.job_scaling, 'thread')}."
        )
    if isinstance(finding, judged.AsyncGain):
        return (
            f"{size} asynchronous writes reach {units.multiple(finding.gain)} the peak of synchronous writes. "
            f"Throughput {_describe_scaling(finding.job_scaling, 'thread')}."
        )
    less_or_more = "less" if finding.change < 0 else "more"
    return f"{size} asynchronous writes have {abs(finding.change):.0%} {less_or_more} peak throughput with O_SYNC."


def headline(result: SuiteResult) -> list[str]:
    """Return the verdict against the limits, or with none, the figures that limits would apply to."""
    if verdict := judged.verdict_of(result):
        return verdict_lines(verdict)
    unlimited = [each for each in result.outcomes if each.run.jobs == 1 and not each.run.rate_iops]
    figures = [
        f"{units.count(each.iops)}/s of {each.run.label} (p99 {units.latency(each.p99_ms)})"
        for each in judged.judged_outcomes(result) or unlimited[:1]
    ]
    reached = (
        f"one connection reached {' and '.join(figures)}" if figures else units.plural(len(result.outcomes), "run")
    )
    return [f"MEASURED: {reached}. No limit was set with --max-p99 or --min-rate."]


def conclusions(result: SuiteResult) -> tuple[list[str], list[str]]:
    """Return the main findings, with anything that puts the whole suite in doubt; and then the other findings."""
    sentences = [_describe(finding) for finding in judged.findings_of(result)]
    main, ran = sentences[:MAIN_FINDINGS], len(result.outcomes) + len(result.failures)
    if not result.machine.disks:
        main.append("iosat found no block device, so it cannot tell how many requests were served from a cache.")
    if ran < result.planned_runs:
        main.append(f"Interrupted after {ran} of {result.planned_runs} runs.")
    return main, [*sentences[MAIN_FINDINGS:], *(f"{name} did not run: {why}" for name, why in result.failures)]
