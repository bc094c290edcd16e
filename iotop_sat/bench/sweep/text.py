"""A sweep's table, chart and conclusions."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.bench.sweep.findings import SweepLimitKind, limits_of
from iotop_sat.data.bench_results import SweepUpdate
from iotop_sat.measure import knee
from iotop_sat.render import charts
from iotop_sat.render.text import CHART, FAINT, NOTICE, PLAIN, STRONG, WARNING, Line, wrapped

_TABLE_WIDTH = 52
_MAX_BAR_WIDTH = 24

_LIMITS: dict[SweepLimitKind, str] = {
    "stalled": "At depth {depths} the disk STALLED for a second or more, which spoils the figures; run it again.",
    "engine-bound": "At depth {depths} the load engine used a whole CPU, so it may be the limit and not the disk.",
    "cached": "At depth {depths} many requests never reached the disk: a cache answered, or they were merged.",
    "short-queue": (
        "At depth {depths} the queue fell short of the depth: the device's nr_requests or the engine caps it."
    ),
    "too-fast": "This is too fast for a spinning disk, so a cache holds the file; use a larger --file-size.",
    "no-device": "No block device is in sight here, so iosat cannot tell how much of this a cache answered.",
}


def knee_sentence(sweep: SweepUpdate) -> str:
    found, peak = knee.knee_of(sweep.steps), knee.peak_of(sweep.steps)
    if found is None or peak is None:
        return "Knee: not reached; throughput was still rising at the greatest depth."
    near = f"within {1 - knee.NEAR_PEAK:.0%} of the peak of {units.count(peak.iops)} IOPS"
    return f"Knee: depth {found.depth}, the smallest {near}."


def limits(sweep: SweepUpdate) -> list[str]:
    """Where something other than the disk set the result."""
    return [_LIMITS[limit.kind].format(depths=", ".join(map(str, limit.depths))) for limit in limits_of(sweep)]


def _bar(value: float, top: float, width: int) -> str:
    return charts.row_of_bar(value / top if top else 0, width)


def sweep_table(sweep: SweepUpdate, width: int) -> list[Line]:
    if not sweep.steps:
        return []
    bar_width = max(0, min(_MAX_BAR_WIDTH, (width - _TABLE_WIDTH - 4) // 2))
    titles = f" {'depth':>5} {'IOPS':>6} {'util':>4} {'queue':>5} {'mean':>6} {'p95':>6} {'p99':>6} {'sat':>5}"
    lines: list[Line] = [[(f"{titles}  {'throughput':<{bar_width}} latency", FAINT)]]
    found = knee.knee_of(sweep.steps) if sweep.done else None
    for step in sweep.steps:
        waits = " ".join(f"{units.latency(ms):>6}" for ms in (step.mean_ms, step.p95_ms, step.p99_ms))
        text = (
            f"{'>' if step is found else ' '}{step.depth:>5} {units.count(step.iops):>6} "
            f"{units.percent(step.util_pct):>4} {units.queue_depth(step.queue_depth):>5} {waits} "
            f"{units.multiple(knee.multiple_of(step, sweep.steps)):>5}  "
        )
        throughput = _bar(step.iops, max(each.iops for each in sweep.steps), bar_width)
        latency = _bar(step.mean_ms, max(each.mean_ms for each in sweep.steps), bar_width)
        lines.append([(text, STRONG if step is found else PLAIN), (f"{throughput} ", CHART), (latency, NOTICE)])
    return lines


def sweep_page(sweep: SweepUpdate, width: int) -> list[Line]:
    lines = sweep_table(sweep, width)
    if sweep.error:
        return lines + wrapped(sweep.error, width, WARNING)
    if not sweep.done:
        return lines + wrapped(sweep.doing, width, FAINT)
    lines += wrapped(knee_sentence(sweep), width, STRONG)
    return lines + [line for sentence in limits(sweep) for line in wrapped(sentence, width, NOTICE)]
