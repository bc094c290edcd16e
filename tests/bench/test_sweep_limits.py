import pytest

from iotop_sat.bench.sweep.findings import SweepLimit, limits_of
from iotop_sat.bench.sweep.text import limit_sentences
from iotop_sat.data.bench_results import SweepStep, SweepUpdate


def step(depth, mean_ms=5.0, **figures):
    """Return a step that only the disk limits, unless `figures` override that."""
    figures = {"queue_depth": depth, "device_iops": 1000, "engine_cpu_pct": 10, **figures}
    return SweepStep(depth, iops=1000, mean_ms=mean_ms, p95_ms=mean_ms, p99_ms=mean_ms, **figures)


def sweep(*steps, operation="read", rotational=None):
    depths = tuple(each.depth for each in steps)
    return SweepUpdate("sda", "/data", operation, 16384, depths, seconds=5, steps=steps, rotational=rotational)


@pytest.mark.parametrize(
    ("swept", "limit", "words"),
    [
        (sweep(step(1, max_ms=3000, p50_ms=2)), SweepLimit("stalled", (1,)), "At depth 1 the disk STALLED"),
        (
            sweep(step(4, engine_cpu_pct=85, queue_depth=1)),
            SweepLimit("engine-bound", (4,)),
            "At depth 4 the load generator",
        ),
        (
            sweep(step(4, device_iops=600), step(16, queue_depth=1)),
            SweepLimit("cached", (4,)),
            "never reached the disk",
        ),
        (
            sweep(step(4, queue_depth=2), step(16, queue_depth=2)),
            SweepLimit("short-queue", (4, 16)),
            "At depth 4, 16 the measured queue depth",
        ),
        (sweep(step(1, mean_ms=1), rotational=True), SweepLimit("too-fast", (1,)), "too fast for a hard disk"),
    ],
)
def test_each_limit_is_found_alone(swept, limit, words):
    assert limits_of(swept) == [limit]
    assert words in limit_sentences(swept)[0]


@pytest.mark.parametrize(
    "swept",
    [
        sweep(rotational=True),
        sweep(step(1, queue_depth=0.5), step(4), rotational=True),
        sweep(step(1, mean_ms=1), rotational=False),
        sweep(step(1, mean_ms=1), operation="write", rotational=True),
        sweep(step(4, queue_depth=None, device_iops=None, engine_cpu_pct=None)),
    ],
)
def test_no_limit_is_reported_without_evidence(swept):
    assert limits_of(swept) == []
