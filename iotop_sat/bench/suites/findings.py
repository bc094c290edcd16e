"""What a suite's runs show: where throughput flattens, which paces are carried, and what scales."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Union

from iotop_sat.bench.suites.results import CLASS_EDGES_MS, Run, RunResult, SuiteResult
from iotop_sat.measure.knee import NEAR_PEAK, is_stall


class RunSeries(NamedTuple):
    """What runs have in common when they differ only in their number of jobs."""

    test: str
    size_bytes: int
    depth: int | None = None  # only in the commit test, which runs each number of jobs at several


def series_of(result: SuiteResult) -> dict[RunSeries, list[RunResult]]:
    """The unpaced runs, in the order that they ran, wherever there are enough to compare."""
    found: dict[RunSeries, list[RunResult]] = {}
    for outcome in result.outcomes:
        run = outcome.run
        if not run.rate_iops:
            series = RunSeries(run.test, run.size_bytes, depth=run.depth if run.test == "commit" else None)
            found.setdefault(series, []).append(outcome)
    return {series: runs for series, runs in found.items() if len(runs) > 1 and all(each.iops for each in runs)}


class Drop(NamedTuple):
    jobs: int
    lost_share: float  # of the peak


class Flattening(NamedTuple):
    """How throughput responds to more jobs."""

    knee: RunResult  # the first run that comes near the peak
    still_rising: bool  # that run is the last, so the peak may lie beyond it
    drop: Drop | None  # the first real fall after the peak


DIP_SHARE = 0.8  # throughput below this share of the usual has really fallen, and not just varied


def _flattening(runs: Sequence[RunResult]) -> Flattening:
    peak = max(runs, key=lambda each: each.iops)
    knee = next(each for each in runs if each.iops >= NEAR_PEAK * peak.iops)
    fallen = next((each for each in runs[runs.index(peak) :] if each.iops < DIP_SHARE * peak.iops), None)
    drop = Drop(jobs=fallen.run.jobs, lost_share=1 - fallen.iops / peak.iops) if fallen else None
    return Flattening(knee, still_rising=knee is runs[-1], drop=drop)


class LongRequest(NamedTuple):
    run: Run
    longest_ms: float


def _has_stalled(outcome: RunResult) -> bool:
    return is_stall(outcome.max_ms, outcome.mean_ms, outcome.histogram.percentile_ms(50))


# The database suite.


class UserScaling(NamedTuple):
    series: RunSeries
    flattening: Flattening


class LoneRead(NamedTuple):
    """One user's random reads, which tell a platter from flash."""

    mean_ms: float
    fast_pct: float  # of the reads, that took under FAST_READ_MS
    too_fast_for_platter: bool


FAST_READ_MS = 1  # no platter seeks and turns so soon; it must be one of CLASS_EDGES_MS
MOSTLY_FAST_PCT = 50  # a platter's own cache answers some random reads, but not most


def _lone_read(outcome: RunResult) -> LoneRead:
    classes = zip(CLASS_EDGES_MS, outcome.class_shares_pct)
    fast_pct = sum(share_pct for edge_ms, share_pct in classes if edge_ms <= FAST_READ_MS)
    return LoneRead(outcome.mean_ms, fast_pct, too_fast_for_platter=fast_pct > MOSTLY_FAST_PCT)


def _database(result: SuiteResult) -> Iterator[SuiteFinding]:
    for series, runs in series_of(result).items():
        yield UserScaling(series, _flattening(runs))
    for outcome in result.outcomes:
        if outcome.run.test == "rand-read" and outcome.run.jobs == 1:
            yield _lone_read(outcome)


# The commit suite.


class Steadiness(NamedTuple):
    samples: int
    dips_iops: tuple[float, ...]  # the samples that fell well below the usual


class Pace(NamedTuple):
    rate_iops: int  # offered by each job
    carried: bool
    runway: float | None  # the unpaced throughput over all that was offered
    stall: Steadiness | None = None  # if it had one


class CommitCapacity(NamedTuple):
    """All the runs of one test with one number of jobs and one depth."""

    is_durable: bool  # or else its writes were never flushed, and are no commits
    jobs: int
    depth: int
    paces: tuple[Pace, ...]
    unpaced: RunResult | None
    fastest: RunResult  # on a disk whose speed varies, a paced run may be
    steadiness: Steadiness | None  # of the unpaced run, if it was long enough to tell


CARRIED_SHARE = 0.95  # of the offered rate; fio's own pacing loses a little
# Poisson arrivals themselves fall short of their rate by chance, and more so in a short run.
CHANCE_DEVIATIONS = 2
MAX_CHANCE_SHARE = 0.2  # or a very short run would carry any pace


def _carries(outcome: RunResult, offered_iops: int, unpaced: RunResult | None, seconds: float) -> bool:
    if unpaced and unpaced.iops < offered_iops:
        return False
    arrivals = max(1.0, offered_iops * seconds)
    chance_share = min(MAX_CHANCE_SHARE, CHANCE_DEVIATIONS / math.sqrt(arrivals))
    return outcome.iops >= offered_iops * (CARRIED_SHARE - chance_share)


def _pace(outcome: RunResult, unpaced: RunResult | None, seconds: float) -> Pace:
    rate_iops = outcome.run.rate_iops or 0
    offered_iops = rate_iops * outcome.run.jobs
    return Pace(
        rate_iops,
        carried=_carries(outcome, offered_iops, unpaced, seconds),
        runway=unpaced.iops / max(1, offered_iops) if unpaced else None,
        stall=_stall(outcome),
    )


MIN_STEADINESS_SAMPLES = 4  # with fewer, a dip drags the median down with it


def _steadiness(outcome: RunResult) -> Steadiness | None:
    rates = [iops for _, iops in outcome.iops_over_time]
    if len(rates) < MIN_STEADINESS_SAMPLES:
        return None
    usual = statistics.median([rate for rate in rates if rate] or [0])
    step_s = (outcome.iops_over_time[-1][0] - outcome.iops_over_time[0][0]) / (len(rates) - 1)
    rounding = outcome.run.jobs / step_s if step_s > 0 else 0  # a request may fall on either side of a step's end
    dips = [rate for rate in rates if rate < DIP_SHARE * usual - rounding or (not rate and _has_stalled(outcome))]
    return Steadiness(samples=len(rates), dips_iops=tuple(dips))


def _stall(paced: RunResult) -> Steadiness | None:
    """Poisson arrivals vary by themselves, so only a dip to nothing is the disk's."""
    empty = tuple(iops for _, iops in paced.iops_over_time if not iops)
    return Steadiness(len(paced.iops_over_time), empty) if empty and _has_stalled(paced) else None


class NoFlushes(NamedTuple):
    """The published matrix never flushes."""

    has_durable_runs: bool


def _commit(result: SuiteResult) -> Iterator[SuiteFinding]:
    groups: dict[tuple[bool, int, int], dict[int | None, RunResult]] = {}
    for outcome in sorted(result.outcomes, key=lambda each: each.run.test != "durable"):
        run = outcome.run
        groups.setdefault((run.test == "durable", run.jobs, run.depth), {})[run.rate_iops] = outcome
    first_unflushed = next((key for key in groups if not key[0]), None)
    for key, by_rate in groups.items():
        if key == first_unflushed:
            yield NoFlushes(has_durable_runs=any(is_durable for is_durable, *_ in groups))
        fastest, unpaced = max(by_rate.values(), key=lambda each: each.iops), by_rate.pop(None, None)
        yield CommitCapacity(
            *key,
            paces=tuple(_pace(outcome, unpaced, result.seconds) for outcome in by_rate.values()),
            unpaced=unpaced,
            fastest=fastest,
            steadiness=_steadiness(unpaced) if unpaced else None,
        )


# The sync-async suite.


class SyncScaling(NamedTuple):
    size_bytes: int
    gain: float  # the peak over the run with the fewest threads
    scales: bool
    flattening: Flattening


class AsyncGain(NamedTuple):
    size_bytes: int
    gain: float  # the asynchronous peak over the synchronous one
    flattening: Flattening


class OsyncChange(NamedTuple):
    size_bytes: int
    change: float  # as a share of the asynchronous peak without O_SYNC; negative for a loss


SCALES_FROM = 2.0  # sixteen threads that cannot double one thread's throughput are taking turns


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
            yield SyncScaling(size_bytes, gain, scales=gain >= SCALES_FROM, flattening=_flattening(sync_runs))
        if sync_runs and async_runs:
            gain = _peak_iops(async_runs) / _peak_iops(sync_runs)
            yield AsyncGain(size_bytes, gain, flattening=_flattening(async_runs))
        if async_runs and osync_runs:
            yield OsyncChange(size_bytes, change=_peak_iops(osync_runs) / _peak_iops(async_runs) - 1)


SuiteFinding = Union[UserScaling, LoneRead, NoFlushes, CommitCapacity, LongRequest, SyncScaling, AsyncGain, OsyncChange]

_BY_SUITE: dict[str, Callable[[SuiteResult], Iterator[SuiteFinding]]] = {
    "database": _database,
    "commit": _commit,
    "sync-async": _sync_async,
}


def findings_of(result: SuiteResult) -> list[SuiteFinding]:
    """Nothing for a suite that this version does not know."""
    judge = _BY_SUITE.get(result.suite)
    stalls = [LongRequest(each.run, each.max_ms) for each in result.outcomes if _has_stalled(each)]
    return [*judge(result), *stalls] if judge else []
