import pytest

from iotop_sat.base.histogram import Histogram
from iotop_sat.bench.fio import iops_over_time
from iotop_sat.bench.suites.findings import Drop, RateTarget, Steadiness, findings_of
from iotop_sat.bench.suites.results import HostInfo, Run, RunResult, SuiteResult
from iotop_sat.bench.suites.text import conclusions, tables
from iotop_sat.data.metadata import DeviceMetadata

MACHINE = HostInfo(
    "db",
    "6.1",
    2,
    1 << 30,
    fio_version="fio-3.33",
    directory="/data",
    filesystem="ext4",
    full_pct=10,
    disks=(DeviceMetadata("sda"),),
)


def outcome(test, iops, over_time=(), shares_pct=(), **run):
    return RunResult(
        Run(test, 8192, **run),
        iops=iops,
        bytes_per_s=8192 * iops,
        **dict.fromkeys(("mean_ms", "min_ms", "max_ms", "stdev_ms", "p95_ms", "p99_ms"), 2.0),
        class_shares_pct=shares_pct,
        histogram=Histogram(),
        iops_over_time=tuple(enumerate(over_time)),
    )


def doubling_jobs(test, *rates):
    return [outcome(test, iops, jobs=2**index) for index, iops in enumerate(rates)]


def suite(name, *outcomes):
    return SuiteResult(
        name,
        started_s=0,
        seconds=30,
        file_bytes=1 << 30,
        planned_runs=len(outcomes),
        machine=MACHINE,
        outcomes=outcomes,
    )


def test_throughput_flattens_and_drops_or_is_still_rising():
    result = suite("database", *doubling_jobs("seq-read", 100, 190, 200, 100), *doubling_jobs("sync-write", 100, 200))
    writes, reads = (finding.job_scaling for finding in findings_of(result))
    assert (reads.plateau.run.jobs, reads.still_rising, reads.drop) == (2, False, Drop(jobs=8, lost_share=0.5))
    assert (writes.still_rising, writes.drop) == (True, None)
    assert conclusions(result)[0] == [
        "sync-write 8K: throughput is still rising at 2 users (200 IOPS, 2 MB/s, mean latency 2.0ms).",
        "seq-read 8K: throughput levels off at 2 users (190 IOPS, 2 MB/s, mean latency 2.0ms), "
        "and is 50% below its peak at 8 users.",
    ]


@pytest.mark.parametrize(("shares_pct", "too_fast"), [((20, 40, 40), True), ((20, 30, 50), False)])
def test_the_share_of_fast_reads_with_one_job_distinguishes_flash_from_a_hard_disk(shares_pct, too_fast):
    (read,) = findings_of(suite("database", outcome("rand-read", 500, shares_pct=shares_pct)))
    assert read.too_fast_for_platter is too_fast


def test_a_target_rate_is_sustained_only_if_the_unlimited_run_reaches_it_too():
    rate_limited = [outcome("durable", rate, rate_iops=rate) for rate in (200, 2000)]
    result = suite("commit", *rate_limited, outcome("durable", 1000, over_time=(1100, 1100, 500, 1100)))
    (capacity,) = findings_of(result)
    assert capacity.rate_targets == (
        RateTarget(200, is_sustained=True, headroom_multiple=5),
        RateTarget(2000, is_sustained=False, headroom_multiple=0.5),
    )
    assert capacity.steadiness == Steadiness(samples=4, dips_iops=(500,))
    assert conclusions(result)[0] == [
        "With O_SYNC, one writer made 1.0k commits/s (mean 2.0ms, p99 2.0ms). "
        "The run dipped in 1 of 4 intervals, as low as 500/s. "
        "In this mode, the disk sustains 200/s (it could do 5.0x that) and cannot sustain 2000/s."
    ]


def test_a_short_run_is_not_called_steady():
    (capacity,) = findings_of(suite("commit", outcome("durable", 1000, over_time=(1000, 1000, 1000))))
    assert capacity.steadiness is None
    flat = suite("commit", outcome("durable", 1000, over_time=[1000] * 8))
    assert "had no dip" in conclusions(flat)[0][0]
    assert "too short to show whether it is steady" in conclusions(flat._replace(seconds=2))[0][0]


@pytest.mark.parametrize(("peak_iops", "scales"), [(200, True), (190, False)])
def test_synchronous_and_asynchronous_writes_are_compared_at_their_peaks(peak_iops, scales):
    runs = (
        *doubling_jobs("sync", 100, peak_iops),
        *doubling_jobs("async", 800, 700),
        *doubling_jobs("async-osync", 300, 400),
    )
    sync, asynchronous, osync = findings_of(suite("sync-async", *runs))
    assert (sync.scales, asynchronous.gain, osync.change) == (scales, 800 / peak_iops, -0.5)


def test_results_with_no_durable_runs_make_no_claim_about_commits():
    result = suite("commit", outcome("commit", 200, rate_iops=200), outcome("commit", 4000))
    warning, line = conclusions(result)[0]
    assert "Nothing here shows the cost of a commit" in warning
    assert line.startswith("With no flush, one writer at queue depth 1 made 4.0k writes/s")
    assert [row[0] for row in tables(result)[0].rows] == ["no-flush"] * 2


def test_a_step_that_fio_logs_no_line_for_is_zero(tmp_path):
    lines = [(250, 100), (501, 100), (1250, 90), (250, 50), (500, 50), (751, 50), (1250, 40)]
    (tmp_path / "log").write_text("".join(f"{time_ms}, {iops}, 1, 0, 0\n" for time_ms, iops in lines))
    assert [iops for _, iops in iops_over_time(tmp_path / "log", 250, seconds=1.75)] == [150, 150, 50, 0, 130, 0]


def test_a_stall_that_takes_most_of_a_run_is_still_a_dip():
    (capacity,) = findings_of(suite("commit", outcome("durable", 250, over_time=(1000, 0, 0, 0))))
    assert capacity.steadiness.dips_iops == (0, 0, 0)
