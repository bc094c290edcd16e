"""An fsync probe's figures, and what they mean."""

from __future__ import annotations

import math

from iotop_sat.base import units
from iotop_sat.data.loads import ProbeResult, ProbeUpdate
from iotop_sat.render import charts
from iotop_sat.render.text import CHART, CRITICAL, FAINT, NOTICE, PLAIN, WARNING, Line, wrapped

MODE_TITLES = {"fsync": "fsync", "fdatasync": "fdatasync", "dsync": "O_DSYNC", "sync": "O_SYNC", "direct": "O_DIRECT"}
TARGET_COMMITS_S = 1000
ETCD_P99_MS = 10

# Milliseconds for an fsync, from "Fsync Performance on Storage Devices" (Percona, 2018).
_CLASSES = (
    ("a 5,400 rpm disk", 45, 66),
    ("a 7,200 rpm disk", 17, 25),
    ("a consumer SSD", 3.8, 9.6),
    ("an Intel 520 or 750 SSD", 0.49, 0.49),
    ("an enterprise NVMe SSD", 0.14, 0.14),
    ("a RAID controller with a battery-backed cache", 0.04, 0.04),
)
_FASTEST_PLATTER_MS = 2.0  # half a turn at 15,000 rpm
_FASTEST_UNPROTECTED_MS = 1.0


def nearest_class(mean_ms: float) -> str:
    """
    >>> nearest_class(18)
    'a 7,200 rpm disk (17ms to 25ms)'
    """
    name, low, high = min(_CLASSES, key=lambda each: max(each[1] / max(mean_ms, 1e-6), mean_ms / each[2]))
    return f"{name} ({' to '.join(dict.fromkeys(map(units.latency, (low, high))))})"


def figures(result: ProbeResult) -> str:
    named = (
        ("mean", result.mean_ms),
        ("p50", result.p50_ms),
        ("p95", result.p95_ms),
        ("p99", result.p99_ms),
        ("max", result.max_ms),
    )
    return f"{units.count(result.rate_per_s)}/s  " + "  ".join(f"{name} {units.latency(ms)}" for name, ms in named)


def _cautions(result: ProbeResult, probe: ProbeUpdate) -> list[str]:
    found = []
    if result.flushes is not None and result.flushes < result.calls / 2:
        reached = f"Only {result.flushes} flushes" if result.flushes else "No flush"
        why = (
            "the disk says that it has no volatile cache, and durability rests on that being true"
            if probe.write_cache == "write through"
            else "it wrote with FUA instead, or barriers are off and the data is not durable"
        )
        found.append(f"Caution: {reached} reached the disk in {result.calls} calls: {why}.")
    if result.p50_ms < (_FASTEST_PLATTER_MS if probe.rotational else _FASTEST_UNPROTECTED_MS):
        hardware = "a spinning disk" if probe.rotational else "flash without a cache"
        found.append(
            f"Caution: this is too fast for {hardware}. Either its cache is protected against power loss, "
            "or it does not persist each write; software cannot tell which."
        )
    return found


def meaning(probe: ProbeUpdate, target_per_s: int = TARGET_COMMITS_S) -> list[str]:
    durable = {result.mode: result for result in probe.results if result.mode != "direct"}
    if not durable:
        return ["O_DIRECT alone is not durable: it bypasses the page cache, but not the disk's."] * bool(probe.results)
    result = next(iter(durable.values()))
    connections = math.ceil(target_per_s * result.mean_ms / 1000)
    for_etcd = durable.get("fdatasync", result)
    return [
        f"Nearest published class: {nearest_class(result.mean_ms)}, by Percona's 2018 figures.",
        f"One connection commits at most {units.count(result.rate_per_s)} times a second, so {target_per_s} "
        f"commits a second need at least {connections} connection{'s' * (connections != 1)}.",
        f"etcd wants an fdatasync p99 under {ETCD_P99_MS}ms: {'met' if for_etcd.p99_ms < ETCD_P99_MS else 'NOT met'} "
        f"({MODE_TITLES.get(for_etcd.mode)} p99 {units.latency(for_etcd.p99_ms)}, of {for_etcd.calls} calls).",
        *_cautions(result, probe),
    ]


def trouble_lines(probe: ProbeUpdate, width: int) -> list[Line]:
    if probe.blocked_s and not probe.done:
        return [[(f" BLOCKED: one call has been waiting for {units.duration(probe.blocked_s)} ", CRITICAL)]]
    return wrapped(probe.error, width, WARNING) if probe.error else []


def comparison(probe: ProbeUpdate, quiet: ProbeUpdate | None) -> list[Line]:
    modes = {result.mode for result in probe.results[-1:]}
    earlier = [result for result in quiet.results if result.mode in modes] if quiet and quiet != probe else []
    return [
        [(f" an earlier probe, while the disk was healthy, had p99 {units.latency(each.p99_ms)}", PLAIN)]
        for each in earlier
    ]


def probe_panel(probe: ProbeUpdate, quiet: ProbeUpdate | None, width: int) -> list[Line]:
    lines = trouble_lines(probe, width)
    for result in probe.results[-1:]:
        text = f" {figures(result)}  "
        lines.append([(text, PLAIN), (charts.histogram_bars(result.histogram, width - len(text) - 1)[1], CHART)])
    return lines + comparison(probe, quiet) or [[(" preparing the scratch file", FAINT)]]


def probe_page(probe: ProbeUpdate, width: int, target_per_s: int = TARGET_COMMITS_S) -> list[Line]:
    titles = "".join(f"{title:>7}" for title in ("calls", "rate/s", "mean", "p50", "p95", "p99", "max"))
    lines: list[Line] = [[(f" {'mode':<10}{titles} flushes", FAINT)]] * bool(probe.results)
    for result in probe.results:
        waits = (result.mean_ms, result.p50_ms, result.p95_ms, result.p99_ms, result.max_ms)
        cells = "".join(
            f"{cell:>7}" for cell in (result.calls, units.count(result.rate_per_s), *map(units.latency, waits))
        )
        flushes = units.UNKNOWN if result.flushes is None else result.flushes
        label = " not durable" * (result.mode == "direct")
        lines.append([(f" {MODE_TITLES.get(result.mode, result.mode):<10}{cells}{flushes:>8}", PLAIN), (label, NOTICE)])
    for result in probe.results if len(probe.results) < 3 else probe.results[-1:]:
        low_ms, bars, high_ms = charts.histogram_bars(result.histogram, width - 28)
        label = f" {MODE_TITLES.get(result.mode, result.mode):<10}{units.latency(low_ms):>7} "
        lines.append([(label, FAINT), (bars, CHART), (f" {units.latency(high_ms)}", FAINT)])
    lines += trouble_lines(probe, width)
    for sentence in (*probe.notes, *meaning(probe, target_per_s)) if probe.done else ():
        lines += wrapped(sentence, width, NOTICE if sentence.startswith("Caution") else PLAIN)
    return lines or [[(" preparing the scratch file", FAINT)]]
