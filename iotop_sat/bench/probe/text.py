"""Formats an fsync probe's results and findings for the terminal and the report."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.bench.probe.findings import (
    ETCD_P99_MS,
    TARGET_COMMITS_PER_S,
    Caution,
    Hardware,
    MissingFlushes,
    PublishedClass,
    TooFast,
    comparable_results,
    findings_of,
    is_durable,
)
from iotop_sat.data.bench_results import SCRATCH_PREFIX, ProbeResult, ProbeUpdate
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts
from iotop_sat.render.text import CHART, CRITICAL, FAINT, NOTICE, PLAIN, WARNING, Line, Span, wrapped

MODE_TITLES = {"fsync": "fsync", "fdatasync": "fdatasync", "dsync": "O_DSYNC", "sync": "O_SYNC", "direct": "O_DIRECT"}

_HARDWARE: dict[Hardware, str] = {
    "disk-5400": "a 5,400 rpm disk",
    "disk-7200": "a 7,200 rpm disk",
    "consumer-ssd": "a consumer SSD",
    "intel-ssd": "an Intel 520 or 750 SSD",
    "enterprise-nvme": "an enterprise NVMe SSD",
    "battery-raid": "a RAID controller with a battery-backed cache",
}
_PREPARING: Span = (" preparing the scratch file", FAINT)


def _title(result: ProbeResult) -> str:
    return MODE_TITLES.get(result.mode, result.mode)


def _latencies(result: ProbeResult) -> dict[str, str]:
    return {
        "mean": units.latency(result.mean_ms),
        "p50": units.latency(result.p50_ms),
        "p95": units.latency(result.p95_ms),
        "p99": units.latency(result.p99_ms),
        "max": units.latency(result.max_ms),
    }


def summary_line(result: ProbeResult) -> str:
    """Return the rate and latencies of one mode on one line."""
    latencies = "  ".join(f"{name} {latency}" for name, latency in _latencies(result).items())
    return f"{units.count(result.rate_per_s)}/s  {latencies}"


def _describe_class(published: PublishedClass) -> str:
    """Return the name of the hardware class with its published latency.

    >>> from iotop_sat.bench.probe.findings import nearest_class
    >>> _describe_class(nearest_class(18))
    'a 7,200 rpm disk (17ms to 25ms)'
    """
    low, high = units.latency(published.low_ms), units.latency(published.high_ms)
    span = low if low == high else f"{low} to {high}"
    return f"{_HARDWARE[published.hardware]} ({span})"


def _describe_missing_flushes(caution: MissingFlushes) -> str:
    reached = f"Only {caution.flushes} flushes" if caution.flushes else "No flush"
    if caution.write_through:
        why = "The disk reports that it has no volatile cache. The data is durable only if that is true"
    else:
        why = "Either the writes bypassed the disk's cache (FUA), or barriers are off and the data is not durable"
    return f"{reached} reached the disk in {caution.calls} calls. {why}."


def _describe_too_fast(caution: TooFast) -> str:
    hardware = "a hard disk" if caution.rotational else "flash without a cache"
    return (
        f"This is too fast for {hardware}. Either its cache is protected against power loss, "
        "or a power cut can lose writes. Software cannot tell which."
    )


def _describe_caution(caution: Caution) -> str:
    if isinstance(caution, MissingFlushes):
        return f"Caution: {_describe_missing_flushes(caution)}"
    return f"Caution: {_describe_too_fast(caution)}"


def _sentences(probe: ProbeUpdate, target_per_s: int) -> list[Span]:
    """Return each finding as a sentence, paired with its display style."""
    if not probe.results:
        return []
    found = findings_of(probe, target_per_s)
    if found is None:
        return [("O_DIRECT alone is not durable: it bypasses the page cache, but not the disk's cache.", PLAIN)]
    nearest = f"Mean latency is closest to that of {_describe_class(found.nearest_class)} in Percona's 2018 tests."
    connections = (
        f"One connection commits at most {units.count(found.result.rate_per_s)} times a second, so {target_per_s} "
        f"commits a second need at least {units.plural(found.connections_needed, 'connection')}."
    )
    tested = found.etcd.result
    etcd = (
        f"etcd recommends an fdatasync p99 under {ETCD_P99_MS}ms: {'PASS' if found.etcd.met else 'FAIL'} "
        f"({_title(tested)} p99 {units.latency(tested.p99_ms)}, {tested.calls} calls)."
    )
    cautions = [(_describe_caution(caution), NOTICE) for caution in found.cautions]
    return [(nearest, PLAIN), (connections, PLAIN), (etcd, PLAIN), *cautions]


def finding_sentences(probe: ProbeUpdate, target_per_s: int = TARGET_COMMITS_PER_S) -> list[str]:
    """Return the findings as sentences without display styles."""
    return [sentence for sentence, _ in _sentences(probe, target_per_s)]


def problem_lines(probe: ProbeUpdate, width: int) -> list[Line]:
    """Return lines that show a blocked call or the probe's error, if there is one."""
    if probe.blocked_s and not probe.done:
        return [[(f" BLOCKED: one call has been waiting for {units.duration(probe.blocked_s)} ", CRITICAL)]]
    return wrapped(probe.error, width, WARNING) if probe.error else []


def earlier_probe_lines(probe: ProbeUpdate, healthy_probe: ProbeUpdate | None) -> list[Line]:
    """Return a line with the p99 latency from an earlier probe of the healthy disk, if there was one."""
    return [
        [(f" an earlier probe, while the disk was healthy, had p99 {units.latency(earlier.p99_ms)}", PLAIN)]
        for earlier in comparable_results(probe, healthy_probe)
    ]


def other_programs_fsyncs(probe: ProbeUpdate, snapshot: Snapshot) -> list[Line]:
    """Return a line with the rate and latency of other programs' fsyncs on the probed device, if any were traced."""
    reading = snapshot.readings.get(probe.device or "")
    usage = snapshot.process_data.usage(reading) if reading else None
    fsyncs = usage.only("sync").by(lambda use: SCRATCH_PREFIX in (use.file or "")).get(False) if usage else None
    if fsyncs is None:
        return []
    mean, p95 = units.latency(fsyncs.latencies.mean_ms), units.latency(fsyncs.latencies.percentile_ms(95))
    return [[(f" other programs' fsyncs now: {units.count(fsyncs.rate)}/s  mean {mean}  p95 {p95}", PLAIN)]]


def probe_panel(probe: ProbeUpdate, healthy_probe: ProbeUpdate | None, width: int) -> list[Line]:
    """Return the short view for the overview screen: the latest mode and any cautions."""
    lines = problem_lines(probe, width)
    if probe.results:
        latest = probe.results[-1]
        text = f" {summary_line(latest)}  "
        _, bars, _ = charts.histogram_bars(latest.histogram, width - len(text) - 1)
        lines.append([(text, PLAIN), (bars, CHART)])
    lines += earlier_probe_lines(probe, healthy_probe)
    found = findings_of(probe) if probe.done else None
    for caution in found.cautions if found else ():
        lines += wrapped(_describe_caution(caution), width, NOTICE)
    return lines or [[_PREPARING]]


def _table(results: tuple[ProbeResult, ...]) -> list[Line]:
    if not results:
        return []
    titles = "".join(f"{title:>7}" for title in ("calls", "rate/s", *_latencies(results[0])))
    lines: list[Line] = [[(f" {'mode':<10}{titles} flushes", FAINT)]]
    for result in results:
        values = (result.calls, units.count(result.rate_per_s), *_latencies(result).values())
        cells = "".join(f"{value:>7}" for value in values)
        flushes = units.UNKNOWN if result.flushes is None else result.flushes
        label = "" if is_durable(result) else " not durable"
        lines.append([(f" {_title(result):<10}{cells}{flushes:>8}", PLAIN), (label, NOTICE)])
    return lines


_MAX_HISTOGRAMS = 2  # With more modes than this, draw only the first (a durable mode), to leave rows for the findings.
_HISTOGRAM_LABELS_WIDTH = 28


def _histograms(results: tuple[ProbeResult, ...], width: int) -> list[Line]:
    drawn = results if len(results) <= _MAX_HISTOGRAMS else results[:1]
    lines: list[Line] = []
    for result in drawn:
        low_ms, bars, high_ms = charts.histogram_bars(result.histogram, width - _HISTOGRAM_LABELS_WIDTH)
        label = f" {_title(result):<10}{units.latency(low_ms):>7} "
        lines.append([(label, FAINT), (bars, CHART), (f" {units.latency(high_ms)}", FAINT)])
    return lines


def probe_page(probe: ProbeUpdate, width: int, target_per_s: int = TARGET_COMMITS_PER_S) -> list[Line]:
    """Return the full view: a table of all modes, histograms and, once the probe is done, the findings."""
    lines = _table(probe.results) + _histograms(probe.results, width) + problem_lines(probe, width)
    if probe.done:
        for note in probe.notes:
            lines += wrapped(note, width)
        for sentence, role in _sentences(probe, target_per_s):
            lines += wrapped(sentence, width, role)
    return lines or [[_PREPARING]]
