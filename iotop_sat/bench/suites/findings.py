"""Interprets a suite's results: how throughput scales with more jobs, and which commit rates the disk sustains."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Union

from iotop_sat.bench.confidence import histogram_p99_bounds, rate_bounds, slowest_rate
from iotop_sat.bench.suites.matrices import JUDGED_RUNS
from iotop_sat.bench.suites.results import CLASS_EDGES_MS, Run, RunResult, SuiteResult
from iotop_sat.bench.verdict import Measured, Verdict, verdict_on
from iotop_sat.measure.knee import NEAR_PEAK, is_stall


class RunSeries(NamedTuple):
    """The settings shared by a series of runs that differ only in their number of jobs."""

    test: str
    size_bytes: int
    depth: int | None = None  # set only for "no-flush", which runs each number of jobs at several queue depths


def series_of(result: SuiteResult) -> dict[RunSeries, list[RunResult]]:
    """Group the runs that have no rate limit into series, in the order that they ran.

    Leave out any series that has only one run, or a run with 0 IOPS.
    """
    found: dict[RunSeries, list[RunResult]] = {}
    for outcome in result.outcomes:
        run = outcome.run
        if not run.rate_iops:
            series = RunSeries(run.title, run.size_bytes, depth=run.depth if run.test == "commit" else None)
            found.setdefault(series, []).append(outcome)
    return {series: runs for series, runs in found.items() if len(runs) > 1 and all(each.iops for each in runs)}


class Drop(NamedTuple):
    """A fall in throughput when more jobs are added after the peak."""

    jobs: int
    lost_share: float  # the share of the peak throughput that was lost


class JobScaling(NamedTuple):
    """How throughput changes as jobs are added."""

    plateau: RunResult  # the first run that reaches NEAR_PEAK of the peak throughput
    still_rising: bool  # that is the last run, so more jobs might be faster still
    drop: Drop | None  # the first run after the peak that is below DIP_SHARE of it


DIP_SHARE = 0.8  # throughput below this share of the peak or median is a real drop, not random variation


def _job_scaling(runs: Sequence[RunResult]) -> JobScaling:
    peak = max(runs, key=lambda each: each.iops)
    plateau = next(each for each in runs if each.iops >= NEAR_PEAK * peak.iops)
    fallen = next((each for each in runs[runs.index(peak) :] if each.iops < DIP_SHARE * peak.iops), None)
    drop = Drop(jobs=fallen.run.jobs, lost_share=1 - fallen.iops / peak.iops) if fallen else None
    return JobScaling(plateau, still_rising=plateau is runs[-1], drop=drop)


class StalledRun(NamedTuple):
    """A run in which one request took so long that it counts as a stall."""

    run: Run
    longest_ms: float


def _has_stalled(outcome: RunResult) -> bool:
    return is_stall(outcome.max_ms, outcome.mean_ms, outcome.histogram.percentile_ms(50))


# The database suite.


class UserScaling(NamedTuple):
    """How the throughput of one series changes with more users (fio jobs)."""

    series: RunSeries
    job_scaling: JobScaling


class SingleUserRead(NamedTuple):
    """One user's random read latency, which distinguishes a hard disk from flash."""

    mean_ms: float
    fast_pct: float  # percent of reads that took less than FAST_READ_MS
    too_fast_for_platter: bool


FAST_READ_MS = 1  # no hard disk can seek and rotate this fast; must be one of CLASS_EDGES_MS
MOSTLY_FAST_PCT = 50  # a hard disk's cache serves some random reads, but not most of them


def _single_user_read(outcome: RunResult) -> SingleUserRead:
    classes = zip(CLASS_EDGES_MS, outcome.class_shares_pct)
    fast_pct = sum(share_pct for edge_ms, share_pct in classes if edge_ms <= FAST_READ_MS)
    return SingleUserRead(outcome.mean_ms, fast_pct, too_fast_for_platter=fast_pct > MOSTLY_FAST_PCT)


def _database(result: SuiteResult) -> Iterator[SuiteFinding]:
    for outcome in result.outcomes:
        if outcome.run.test == "rand-read" and outcome.run.jobs == 1:
            yield _single_user_read(outcome)
    most_telling = {(run.test, run.size_bytes, None) for run in JUDGED_RUNS["database"]}
    for series, runs in sorted(series_of(result).items(), key=lambda each: each[0] not in most_telling):
        yield UserScaling(series, _job_scaling(runs))


# The commit suite.


class Steadiness(NamedTuple):
    """How often a run's throughput dipped, according to fio's IOPS log."""

    samples: int  # the number of intervals in the log
    dips_iops: tuple[float, ...]  # the IOPS of each interval that counts as a dip


class RateTarget(NamedTuple):
    """Whether the disk sustained the target rate of one rate-limited run."""

    rate_iops: int  # the target per job
    is_sustained: bool
    headroom_multiple: float | None  # IOPS with no rate limit, divided by the total target of all jobs
    stall: Steadiness | None = None  # set if the run stalled


class CommitCapacity(NamedTuple):
    """The combined findings of the runs that share a test, a number of jobs and a queue depth."""

    test: str  # as in `Run.title`
    jobs: int
    depth: int
    rate_targets: tuple[RateTarget, ...]
    unlimited: RunResult | None  # the run with no rate limit
    steadiness: Steadiness | None  # of the run with no rate limit; None if that run is missing or too short


MIN_ACHIEVED_SHARE = 0.95  # the share of the target rate needed to pass; fio's rate limiter loses a little
# fio issues requests at random (Poisson) times, so a run can miss its rate by chance, especially a short run. Allow a
# shortfall of this many standard deviations.
POISSON_TOLERANCE_STDEVS = 2
MAX_POISSON_TOLERANCE_SHARE = 0.2  # without this cap, a very short run would pass at any rate


def _sustains_rate(outcome: RunResult, target_iops: int, unlimited: RunResult | None, seconds: float) -> bool:
    """Return whether the run reached its target rate. The run with no rate limit, if any, must reach it too."""
    if unlimited and unlimited.iops < target_iops:
        return False
    arrivals = max(1.0, target_iops * seconds)
    tolerance_share = min(MAX_POISSON_TOLERANCE_SHARE, POISSON_TOLERANCE_STDEVS / math.sqrt(arrivals))
    return outcome.iops >= target_iops * (MIN_ACHIEVED_SHARE - tolerance_share)


def _rate_target(outcome: RunResult, unlimited: RunResult | None, seconds: float) -> RateTarget:
    rate_iops = outcome.run.rate_iops or 0
    target_iops = rate_iops * outcome.run.jobs
    return RateTarget(
        rate_iops,
        is_sustained=_sustains_rate(outcome, target_iops, unlimited, seconds),
        headroom_multiple=unlimited.iops / max(1, target_iops) if unlimited else None,
        stall=_stall(outcome),
    )


MIN_STEADINESS_SAMPLES = 4  # with fewer intervals, a dip lowers the median that it is compared with
MIN_STEADY_S = 20  # a shorter run can show a dip, but proves nothing by having none: journals commit every 5 s


def _steadiness(outcome: RunResult, seconds: float) -> Steadiness | None:
    """Find the intervals with throughput well below the median. Return None if the run was too short."""
    rates = [iops for _, iops in outcome.iops_over_time]
    if len(rates) < MIN_STEADINESS_SAMPLES:
        return None
    median_iops = statistics.median([rate for rate in rates if rate] or [0])
    step_s = (outcome.iops_over_time[-1][0] - outcome.iops_over_time[0][0]) / (len(rates) - 1)
    # Each job's last request in an interval may be counted in the next one, so allow 1 request per job.
    rounding_iops = outcome.run.jobs / step_s if step_s > 0 else 0
    dips = [
        rate for rate in rates if rate < DIP_SHARE * median_iops - rounding_iops or (not rate and _has_stalled(outcome))
    ]
    return Steadiness(samples=len(rates), dips_iops=tuple(dips)) if dips or seconds >= MIN_STEADY_S else None


def _stall(rate_limited: RunResult) -> Steadiness | None:
    """Return the intervals with 0 IOPS if a rate-limited run stalled, and None otherwise.

    Smaller dips are ignored, because Poisson arrivals make the rate vary even on a healthy disk.
    """
    empty = tuple(iops for _, iops in rate_limited.iops_over_time if not iops)
    return Steadiness(len(rate_limited.iops_over_time), empty) if empty and _has_stalled(rate_limited) else None


class NoFlushes(NamedTuple):
    """A warning that the "no-flush" runs, which follow a published test, never flush the disk's cache."""

    has_durable_runs: bool


def _commit(result: SuiteResult) -> Iterator[SuiteFinding]:
    groups: dict[tuple[str, int, int], dict[int | None, RunResult]] = {}
    for outcome in sorted(result.outcomes, key=lambda each: (each.run.test == "commit", each.run.test == "durable")):
        run = outcome.run
        groups.setdefault((run.title, run.jobs, run.depth), {})[run.rate_iops] = outcome
    first_unflushed = next((key for key in groups if key[0] == "no-flush"), None)
    for key, by_rate in groups.items():
        if key == first_unflushed:
            yield NoFlushes(has_durable_runs=any(test != "no-flush" for test, *_ in groups))
        unlimited = by_rate.pop(None, None)
        yield CommitCapacity(
            *key,
            rate_targets=tuple(_rate_target(outcome, unlimited, result.seconds) for outcome in by_rate.values()),
            unlimited=unlimited,
            steadiness=_steadiness(unlimited, result.seconds) if unlimited else None,
        )


# The sync-async suite.


class SyncScaling(NamedTuple):
    """How the throughput of synchronous writes changes with more threads."""

    size_bytes: int
    gain: float  # peak IOPS divided by the IOPS of the run with the fewest threads
    scales: bool
    job_scaling: JobScaling


class AsyncGain(NamedTuple):
    """How asynchronous writes compare with synchronous writes."""

    size_bytes: int
    gain: float  # peak asynchronous IOPS divided by peak synchronous IOPS
    job_scaling: JobScaling


class OsyncChange(NamedTuple):
    """How O_SYNC changes the peak throughput of asynchronous writes."""

    size_bytes: int
    change: float  # as a share of the asynchronous peak without O_SYNC; negative for a loss


MIN_SCALING_MULTIPLE = 2.0  # if 16 threads cannot double the throughput of 1, their writes are being serialized


def _peak_iops(runs: Sequence[RunResult]) -> float:
    return max(each.iops for each in runs)


def _sync_async(result: SuiteResult) -> Iterator[SuiteFinding]:
    series = series_of(result)
    for size_bytes in dict.fromkeys(outcome.run.size_bytes for outcome in result.outcomes):
        sync_runs = series.get(RunSeries("sync", size_bytes))
        async_runs = series.get(RunSeries("async", size_bytes))
        osync_runs = series.get(RunSeries("async-osync", size_bytes))
        if sync_runs:
            gain = _peak_iops(sync_runs) / sync_runs[0].iops
            yield SyncScaling(
                size_bytes, gain, scales=gain >= MIN_SCALING_MULTIPLE, job_scaling=_job_scaling(sync_runs)
            )
        if sync_runs and async_runs:
            gain = _peak_iops(async_runs) / _peak_iops(sync_runs)
            yield AsyncGain(size_bytes, gain, job_scaling=_job_scaling(async_runs))
        if async_runs and osync_runs:
            yield OsyncChange(size_bytes, change=_peak_iops(osync_runs) / _peak_iops(async_runs) - 1)


SuiteFinding = Union[
    UserScaling, SingleUserRead, NoFlushes, CommitCapacity, StalledRun, SyncScaling, AsyncGain, OsyncChange
]

_BY_SUITE: dict[str, Callable[[SuiteResult], Iterator[SuiteFinding]]] = {
    "database": _database,
    "commit": _commit,
    "sync-async": _sync_async,
}


def _stalls(result: SuiteResult) -> list[StalledRun]:
    stalls = [StalledRun(each.run, each.max_ms) for each in result.outcomes if _has_stalled(each)]
    return sorted(stalls, key=lambda each: -each.longest_ms)


def findings_of(result: SuiteResult) -> list[SuiteFinding]:
    """Return the findings, the most important first. Return [] for a suite that this version does not know."""
    interpret, stalls = _BY_SUITE.get(result.suite), _stalls(result)
    return [*stalls[:1], *interpret(result), *stalls[1:]] if interpret else []


def measured_in(outcome: RunResult, result: SuiteResult) -> Measured:
    rates = [iops for _, iops in outcome.iops_over_time]
    return Measured(
        outcome.run.name,
        calls=outcome.histogram.requests,
        seconds=result.seconds,
        rate_per_s=outcome.iops,
        rate_bounds=rate_bounds(outcome.iops, rates),
        p99_ms=outcome.p99_ms,
        p99_bounds=outcome.p99_bounds or histogram_p99_bounds(outcome.histogram),
        mean_ms=outcome.mean_ms,
        max_ms=outcome.max_ms,
        slowest_rate_per_s=slowest_rate(rates),
        histogram=outcome.histogram,
    )


def judged_outcomes(result: SuiteResult) -> list[RunResult]:
    return [each for each in result.outcomes if each.run in JUDGED_RUNS.get(result.suite, ())]


def verdict_of(result: SuiteResult) -> Verdict | None:
    """Judge one connection against the limits. A suite that stalled or did not finish cannot pass."""
    judged = judged_outcomes(result)
    obstacles = [f"The disk stalled in {each.run.name}." for each in _stalls(result)[:1]]
    if len(result.outcomes) + len(result.failures) < result.planned_runs:
        obstacles.append("The suite did not finish.")
    elif len(judged) < len(JUDGED_RUNS.get(result.suite, ())):
        obstacles.append("A run that the limits apply to failed.")
    measured = (measured_in(each, result)._replace(subject=f"one connection's {each.run.label}") for each in judged)
    return verdict_on(measured, result.limits, tuple(obstacles))
