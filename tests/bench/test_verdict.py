"""PASS, FAIL and UNDECIDED, from simulated runs whose true figures are known."""

import random
import statistics

import pytest

from iotop_sat.base.histogram import Histogram
from iotop_sat.bench.probe.findings import verdict_of as probe_verdict
from iotop_sat.bench.suites import comparison, text
from iotop_sat.bench.suites.findings import verdict_of as suite_verdict
from iotop_sat.bench.suites.results import Run
from iotop_sat.bench.timings import probe_result
from iotop_sat.bench.verdict import Outcome, verdict_lines
from iotop_sat.data.bench_results import Limits
from tests.bench.test_probe_findings import probe
from tests.bench.test_suite_findings import outcome, suite


def mode(latencies_ms, name="fdatasync"):
    ns = [round(each * 1e6) for each in latencies_ms]
    figures = {"calls": len(ns), "mean_ms": statistics.fmean(latencies_ms), "histogram": Histogram.of(ns)}
    return probe_result(name, ns, **figures, flushes=len(ns), direct=True)


def judged(latencies_ms, **limits):
    return probe_verdict(probe(mode(latencies_ms)), Limits(**limits))


def test_the_verdict_gives_the_margin_of_the_check_that_decides():
    assert verdict_lines(judged([4] * 1000, max_p99_ms=10, min_rate_per_s=200)) == [
        "PASS: fdatasync rate is 250/s, 25% above the minimum of 200/s.",
        "  pass: fdatasync p99 is 4ms, 60% below the limit of 10ms.",
    ]
    failed = judged([4] * 1000, max_p99_ms=10, min_rate_per_s=500)
    assert verdict_lines(failed)[0] == "FAIL: fdatasync rate is 250/s, 50% below the minimum of 500/s."
    assert judged([4] * 1000) is None


@pytest.mark.parametrize(
    ("latencies_ms", "limits", "words"),
    [
        ([4] * 5, {"max_p99_ms": 1000}, "too short"),
        ([20] * 250, {"max_p99_ms": 1000}, "too short; use --seconds 8"),
        ([0.1] * 2000, {"min_rate_per_s": 1}, "too short"),
        ([2] * 1000 + [8] * 250, {"min_rate_per_s": 280}, "too noisy"),
        ([4] * 992 + [30] * 8, {"max_p99_ms": 10}, "too noisy"),
        ([1] * 5000 + [2000], {"max_p99_ms": 10}, "stalled for 2.0s"),
        ([3] * 3000 + [400] * 12, {"max_p99_ms": 20}, "slower calls took 3"),
        ([3] * 3000 + [400] * 12, {"min_rate_per_s": 50}, "a part of the run made only 2.5/s"),
    ],
)
def test_a_run_that_cannot_decide_says_why_and_does_not_pass(latencies_ms, limits, words):
    verdict = judged(latencies_ms, **limits)
    assert verdict.outcome is Outcome.UNDECIDED
    assert words in verdict_lines(verdict)[0]


@pytest.mark.parametrize("calls", [300, 1000, 5000])
def test_a_disk_that_is_exactly_at_its_limit_is_seldom_passed_or_failed(calls):
    chance = random.Random(calls)
    limits = {"max_p99_ms": 4 * 4.6052, "min_rate_per_s": 250}  # of an exponential distribution with a mean of 4 ms
    runs = [judged([chance.expovariate(1 / 4) + 1e-6 for _ in range(calls)], **limits) for _ in range(100)]
    for figure in ("p99", "rate"):
        outcomes = [each.outcome for run in runs for each in run.checks if each.figure == figure]
        assert max(outcomes.count(Outcome.PASS), outcomes.count(Outcome.FAIL)) <= 10


def test_a_hopeless_disk_fails_although_it_made_few_calls():
    assert [each.outcome for each in judged([400] * 13, max_p99_ms=10, min_rate_per_s=200).checks] == [Outcome.FAIL] * 2


def test_calls_that_flush_no_volatile_cache_do_not_pass():
    unflushed = mode([4] * 1000)._replace(flushes=0)
    outcomes = [
        probe_verdict(probe(unflushed, write_cache=each), Limits(10)).outcome
        for each in ("write back", "write through")
    ]
    assert outcomes == [Outcome.UNDECIDED, Outcome.PASS]


def test_every_durable_mode_must_pass():
    modes = (mode([12] * 400, "fsync"), mode([4] * 1000), mode([40] * 400, "direct"))
    verdict = probe_verdict(probe(*modes), Limits(max_p99_ms=10))
    assert [(each.measured.subject, each.outcome.name) for each in verdict.checks] == [
        ("fsync", "FAIL"),
        ("fdatasync", "PASS"),
    ]


def commits(iops, noise=0.02, max_ms=5, jobs=1, seed=0):
    chance = random.Random(seed)
    over_time = [iops * (1 + noise * chance.uniform(-1, 1)) for _ in range(10)]
    figures = {"histogram": Histogram.of([2_000_000] * 1000), "max_ms": max_ms}
    return outcome("fdatasync", iops, over_time)._replace(run=Run("fdatasync", 16384, jobs), **figures)


def test_a_suite_passes_on_one_writer_unless_it_stalled_or_did_not_finish():
    result = suite("commit", commits(300), commits(100, jobs=8))._replace(limits=Limits(10, 200))
    assert text.headline(result)[0].startswith("PASS: one connection's 16K fdatasync rate is 300/s, 50% above")
    assert text.headline(result._replace(planned_runs=20))[0] == "UNDECIDED: The suite did not finish."
    stalled = result._replace(outcomes=(commits(300), commits(100, max_ms=3000, jobs=8)))
    assert text.headline(stalled)[0].startswith("UNDECIDED: The disk stalled")
    assert "STALLED" in text.conclusions(stalled)[0][0]
    assert suite_verdict(result._replace(limits=Limits(10, 400), planned_runs=20)).outcome is Outcome.FAIL
    assert text.headline(result._replace(limits=Limits()))[0].startswith("MEASURED: one connection reached 300/s")


@pytest.mark.parametrize(
    ("iops", "noise", "words"),
    [
        (320, 0.02, "None of 2 figures differs by more than noise."),
        (400, 0.9, "None of 2 figures differs by more than noise."),
        (400, 0.02, "Of 2 figures, new is better in 1."),
        (150, 0.02, "Of 2 figures, new is worse in 1."),
    ],
)
def test_two_results_differ_only_by_more_than_their_noise(iops, noise, words):
    found = comparison.differences(suite("commit", commits(300, noise)), suite("commit", commits(iops, noise, seed=1)))
    assert comparison.comparison_headline(found, "new").startswith(words)
