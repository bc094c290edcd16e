"""Judges a probe or a suite against the user's limits, and puts the result in words.

A figure passes or fails only if its whole confidence interval is on one side of the limit.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.bench.confidence import MIN_CALLS_FOR_P99
from iotop_sat.data.bench_results import Bounds, Limits
from iotop_sat.measure.knee import is_stall

MIN_CALLS = 20  # for any verdict
MIN_SLOW_CALLS = 4  # replaces MIN_CALLS if the calls took MIN_SECONDS in all, so that a very slow disk can fail
# A pass needs this much time, or this many calls, which a very fast disk can make before the probe's limit on wear.
MIN_SECONDS, ENOUGH_CALLS = 1.0, 10_000
MAX_SLOW_TIME_SHARE = 0.25  # a disk makes few calls while it is slow, so even a long spell can be under 1% of them
_FIND_OUT = "find out why, and run it again"


class Outcome(enum.Enum):
    """The values are exit statuses."""

    PASS = 0
    FAIL = 1
    UNDECIDED = 3


class Measured(NamedTuple):
    """The figures of one probe mode, or of one run of a suite."""

    subject: str
    calls: int
    seconds: float
    rate_per_s: float
    rate_bounds: Bounds | None
    p99_ms: float
    p99_bounds: Bounds | None
    mean_ms: float
    max_ms: float
    slowest_rate_per_s: float | None  # in any tenth of the run
    histogram: Histogram

    def time_share_above(self, limit_ms: float) -> float:
        """Return the share of the time that went to calls slower than the limit."""
        edges = ((lower_edge_ms(bucket), calls) for bucket, calls in self.histogram.buckets)
        return sum(ms * calls for ms, calls in edges if ms > limit_ms) * 1e6 / max(1, self.histogram.total_ns)


class Check(NamedTuple):
    """One figure against one limit."""

    measured: Measured
    figure: Literal["p99", "rate"]
    limit: float
    outcome: Outcome
    doubt: Literal["too-short", "too-noisy", "stalled", "slow-spell"] | None = None

    @property
    def value(self) -> float:
        return self.measured.p99_ms if self.figure == "p99" else self.measured.rate_per_s

    @property
    def bounds(self) -> Bounds | None:
        return self.measured.p99_bounds if self.figure == "p99" else self.measured.rate_bounds

    @property
    def margin(self) -> float:
        """Return by what share of the limit the figure is better than it. This is negative if it is worse."""
        return (self.limit - self.value if self.figure == "p99" else self.value - self.limit) / self.limit


class Verdict(NamedTuple):
    outcome: Outcome
    checks: tuple[Check, ...]  # the one that decides comes first
    obstacles: tuple[str, ...] = ()  # sentences that say what else prevents a pass


def check(measured: Measured, figure: Literal["p99", "rate"], limit: float) -> Check:
    undecided = Check(measured, figure, limit, Outcome.UNDECIDED, "too-short")
    if measured.calls < (MIN_CALLS if measured.seconds < MIN_SECONDS else MIN_SLOW_CALLS) or undecided.bounds is None:
        return undecided
    low, high = undecided.bounds.low, undecided.bounds.high or math.inf
    is_worse, is_better = (low > limit, high <= limit) if figure == "p99" else (high < limit, low >= limit)
    if is_worse:
        return Check(measured, figure, limit, Outcome.FAIL)
    if is_stall(measured.max_ms, measured.mean_ms, None):  # it delays only one call, so p99 would hide it
        return undecided._replace(doubt="stalled")
    is_brief = measured.seconds < MIN_SECONDS and measured.calls < ENOUGH_CALLS
    if is_brief or (figure == "p99" and measured.calls < MIN_CALLS_FOR_P99):
        return undecided
    if not is_better:
        return undecided._replace(doubt="too-noisy")
    if figure == "p99":
        had_slow_spell = measured.time_share_above(limit) > MAX_SLOW_TIME_SHARE
    else:
        had_slow_spell = measured.slowest_rate_per_s is not None and measured.slowest_rate_per_s < limit
    return undecided._replace(doubt="slow-spell") if had_slow_spell else Check(measured, figure, limit, Outcome.PASS)


def verdict_on(runs: Iterable[Measured], limits: Limits, obstacles: tuple[str, ...] = ()) -> Verdict | None:
    """Return the verdict, or None if no limit was set. Every run must meet every limit."""
    if limits == Limits():
        return None
    checks = []
    for run in runs:
        checks += [check(run, "p99", limits.max_p99_ms)] if limits.max_p99_ms else []
        checks += [check(run, "rate", limits.min_rate_per_s)] if limits.min_rate_per_s else []
    obstacles = obstacles if checks else (*obstacles, "No run that the limits apply to was completed.")
    worst_first = [Outcome.FAIL, Outcome.UNDECIDED, Outcome.PASS]
    checks.sort(key=lambda each: (worst_first.index(each.outcome), each.margin))
    outcomes = [each.outcome for each in checks] + ([Outcome.UNDECIDED] if obstacles else [])
    return Verdict(min(outcomes, key=worst_first.index), tuple(checks), obstacles)


def _amount(figure: str, value: float) -> str:
    """Show more digits than a table does, so that a figure near its limit does not look equal to it."""
    if figure == "rate":
        return f"{value:,.0f}/s" if value >= 100 else f"{value:.3g}/s"
    return f"{value:,.0f}ms" if value >= 100 else f"{value:.3g}ms"


def _describe_doubt(each: Check) -> str:
    run = each.measured
    if each.doubt == "stalled":
        return f"one call stalled for {units.latency(run.max_ms)}; {_FIND_OUT}"
    if each.doubt == "slow-spell" and each.figure == "p99":
        return f"slower calls took {run.time_share_above(each.limit):.0%} of the time; {_FIND_OUT}"
    if each.doubt == "slow-spell":
        return f"a part of the run made only {_amount('rate', run.slowest_rate_per_s or 0)}; {_FIND_OUT}"
    if each.doubt == "too-noisy" and (bounds := each.bounds):
        high = f"to {_amount(each.figure, bounds.high)}" if bounds.high else "or more"
        span = f"{_amount(each.figure, bounds.low)} {high}"
        return f"the run was too noisy to decide: the true figure may be {span}; run it for longer"
    needed_calls = MIN_CALLS_FOR_P99 if each.figure == "p99" else MIN_CALLS
    needed_s = math.ceil(max(2 * MIN_SECONDS, 1.2 * needed_calls / max(run.rate_per_s, 0.1)))
    return f"{units.plural(run.calls, 'call')} in {units.duration(run.seconds)} is too short; use --seconds {needed_s}"


def describe_check(each: Check) -> str:
    figure = f"{each.measured.subject} {each.figure} is {_amount(each.figure, each.value)}"
    limit = f"the {'limit' if each.figure == 'p99' else 'minimum'} of {_amount(each.figure, each.limit)}"
    if each.doubt:
        return f"{figure} against {limit}, but {_describe_doubt(each)}."
    return f"{figure}, {abs(each.margin):.0%} {'above' if each.value > each.limit else 'below'} {limit}."


def verdict_lines(verdict: Verdict) -> list[str]:
    """Return the verdict with its reason, and then the other checks, indented."""
    sentences = [(Outcome.UNDECIDED, sentence) for sentence in verdict.obstacles]
    sentences += [(each.outcome, describe_check(each)) for each in verdict.checks]
    (_, reason), *others = sorted(sentences, key=lambda each: each[0] is not verdict.outcome)
    return [f"{verdict.outcome.name}: {reason}", *(f"  {outcome.name.lower()}: {text}" for outcome, text in others)]
