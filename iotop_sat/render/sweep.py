"""A sweep's table, chart and conclusions."""

from __future__ import annotations

import math

from iotop_sat.base import units
from iotop_sat.data.loads import SweepUpdate
from iotop_sat.measure import knee
from iotop_sat.render.text import CHART, FAINT, NOTICE, PLAIN, STRONG, WARNING, Line, wrapped

_TABLE_WIDTH = 52
_SPINNING_READ_MS = 2.0


def knee_sentence(sweep: SweepUpdate) -> str:
    found = knee.knee_of(sweep.steps)
    if found is None:
        return "Knee: not reached; throughput was still rising at the greatest depth."
    peak = max(step.iops for step in sweep.steps)
    return f"Knee: depth {found.depth}, the smallest within 10% of the peak of {units.count(peak)} IOPS."


def limits(sweep: SweepUpdate) -> list[str]:
    """Where something other than the disk set the result."""

    def depths(steps: list[int]) -> str:
        return f"At depth {', '.join(map(str, steps))}"

    found = []
    if bound := [step.depth for step in sweep.steps if knee.is_engine_bound(step)]:
        found.append(f"{depths(bound)} the load engine used a whole CPU, so it may be the limit and not the disk.")
    if cached := [step.depth for step in sweep.steps if knee.is_cached(step)]:
        found.append(f"{depths(cached)} many requests never reached the disk: a cache answered, or they were merged.")
    elif short := [step.depth for step in sweep.steps if knee.fell_short(step) and step.depth not in bound]:
        found.append(
            f"{depths(short)} the queue fell short of the depth: the device's nr_requests or the engine caps it."
        )
    first = sweep.steps[0] if sweep.steps else None
    if first and sweep.rotational and sweep.operation == "read" and first.mean_ms < _SPINNING_READ_MS:
        found.append("This is too fast for a spinning disk, so a cache holds the file; use a larger --file-size.")
    return found


def _bar(value: float, top: float, width: int) -> str:
    return ("▆" * min(width, math.ceil(width * value / top)) if top else "").ljust(width)


def sweep_table(sweep: SweepUpdate, width: int) -> list[Line]:
    bar_width = max(0, min(24, (width - _TABLE_WIDTH - 4) // 2))
    titles = f" {'depth':>5} {'IOPS':>6} {'util':>4} {'queue':>5} {'mean':>6} {'p95':>6} {'p99':>6} {'sat':>5}"
    lines: list[Line] = [[(f"{titles}  {'throughput':<{bar_width}} latency", FAINT)]] * bool(sweep.steps)
    found = knee.knee_of(sweep.steps) if sweep.done else None
    for step in sweep.steps:
        waits = " ".join(f"{units.latency(ms):>6}" for ms in (step.mean_ms, step.p95_ms, step.p99_ms))
        text = (
            f"{'>' if step is found else ' '}{step.depth:>5} {units.count(step.iops):>6} "
            f"{units.percent(step.util_pct):>4} {units.queue(step.queue):>5} {waits} "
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
