"""Formats a sweep's results as a table with bar charts, followed by conclusions."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.bench.sweep.findings import SweepLimitKind, limits_of
from iotop_sat.data.bench_results import SweepUpdate
from iotop_sat.measure import knee
from iotop_sat.render import charts
from iotop_sat.render.text import CHART, FAINT, NOTICE, PLAIN, STRONG, WARNING, Line, wrapped

_TABLE_WIDTH = 52
_MAX_BAR_WIDTH = 24

_LIMIT_MESSAGES: dict[SweepLimitKind, str] = {
    "stalled": "At depth {depths} the disk STALLED for 1s or more, so the figures are unreliable. Run the sweep again.",
    "engine-bound": "At depth {depths} the load generator used a whole CPU, so the disk may be faster than shown.",
    "cached": "At depth {depths} many requests never reached the disk. They were served from a cache, or merged.",
    "short-queue": (
        "At depth {depths} the measured queue depth was lower than requested. "
        "The device's nr_requests setting or the load generator limits it."
    ),
    "too-fast": "This is too fast for a hard disk, so a cache holds the file. Use a larger --file-size.",
    "no-device": "iosat found no block device here, so it cannot tell how many requests were served from a cache.",
}


_NOISES: dict[knee.Noise, str] = {
    "stalled": "the disk stalled",
    "other-programs": "other programs were using the disk",
    "uneven": "the disk's speed changed between the steps",
}


def knee_sentence(sweep: SweepUpdate) -> str:
    if noise := knee.noise_in(sweep.steps):
        return f"Too noisy to find the knee: {_NOISES[noise]}. Run the sweep again when it is quiet."
    if (found := knee.knee_of(sweep.steps)) is None:
        return "Knee: not reached. At the highest queue depth, throughput was still growing faster than latency."
    or_lower = " or lower" if found is sweep.steps[0] and found.depth > 1 else ""
    return f"Knee: queue depth {found.depth}{or_lower}. Past it, latency grows faster than throughput."


def advice_sentences(sweep: SweepUpdate) -> list[str]:
    """Return the safe queue depth, and what the deepest step gained and cost in comparison."""
    safe, peak = knee.safe_step_of(sweep.steps), knee.peak_of(sweep.steps)
    if safe is None or peak is None:
        return []
    figures = f"{units.count(safe.iops)} IOPS at {units.latency(safe.mean_ms)}"
    deepest = sweep.steps[-1]
    if safe is deepest:
        return [f"A queue depth of {safe.depth} is safe: {figures}. Add higher --depths to find the limit."]
    change = deepest.iops / safe.iops - 1 if safe.iops else 0
    or_less = " or less" if safe.depth > 1 else ""
    return [
        f"Keep the queue depth at {safe.depth}{or_less}. That gives {figures}; the peak is {units.count(peak.iops)}.",
        f"Depth {deepest.depth} gives {abs(change):.0%} {'less' if change < 0 else 'more'} throughput, "
        f"at {units.multiple(deepest.mean_ms / safe.mean_ms)} the latency.",
    ]


def limit_sentences(sweep: SweepUpdate) -> list[str]:
    """Return a sentence for each reason to doubt the sweep's results."""
    return [_LIMIT_MESSAGES[limit.kind].format(depths=", ".join(map(str, limit.depths))) for limit in limits_of(sweep)]


def _bar(value: float, maximum: float, width: int) -> str:
    return charts.horizontal_bar(value / maximum if maximum else 0, width)


def sweep_table(sweep: SweepUpdate, width: int) -> list[Line]:
    if not sweep.steps:
        return []
    bar_width = max(0, min(_MAX_BAR_WIDTH, (width - _TABLE_WIDTH - 4) // 2))
    titles = f" {'depth':>5} {'IOPS':>6} {'util':>4} {'queue':>5} {'mean':>6} {'p95':>6} {'p99':>6} {'sat':>5}"
    lines: list[Line] = [[(f"{titles}  {'throughput':<{bar_width}} latency", FAINT)]]
    found = knee.knee_of(sweep.steps) if sweep.done else None
    for step in sweep.steps:
        latencies = " ".join(f"{units.latency(ms):>6}" for ms in (step.mean_ms, step.p95_ms, step.p99_ms))
        text = (
            f"{'>' if step is found else ' '}{step.depth:>5} {units.count(step.iops):>6} "
            f"{units.percent(step.util_pct):>4} {units.queue_depth(step.queue_depth):>5} {latencies} "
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
    opening = [(knee_sentence(sweep), STRONG), *((each, PLAIN) for each in advice_sentences(sweep))]
    opening += [(each, NOTICE) for each in limit_sentences(sweep)]
    return [line for sentence, role in opening for line in wrapped(sentence, width, role)] + lines
