"""Formats an fsync probe's results and findings for the terminal and the report."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.bench.probe.findings import (
    MODE_TITLES,
    TARGET_COMMITS_PER_S,
    Caution,
    Hardware,
    MissingFlushes,
    PublishedClass,
    TooFast,
    cautions_of,
    comparable_results,
    connections_needed,
    etcd_check,
    is_durable,
    nearest_class,
)
from iotop_sat.bench.verdict import Outcome, Verdict, describe_check, verdict_lines
from iotop_sat.data.bench_results import DEFAULT_PROBE_MODES, SCRATCH_PREFIX, ProbeResult, ProbeUpdate
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import charts
from iotop_sat.render.text import CHART, CRITICAL, FAINT, NOTICE, PLAIN, STRONG, WARNING, Line, Span, wrapped

# On Linux. docs/validating-storage.md names each database's setting.
DEFAULT_OF = {"fsync": "MySQL 8.0 and earlier", "fdatasync": "PostgreSQL, etcd and MySQL 8.4"}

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
    return f"{reached} reached the disk in {caution.calls} {MODE_TITLES.get(caution.mode)} calls. {why}."


def _describe_too_fast(caution: TooFast) -> str:
    hardware = "a hard disk" if caution.rotational else "flash without a cache"
    return (
        f"{MODE_TITLES.get(caution.mode)} is too fast for {hardware}. Either its cache is protected against "
        "power loss, or a power cut can lose writes. Software cannot tell which."
    )


def _describe_caution(caution: Caution) -> str:
    if isinstance(caution, MissingFlushes):
        return f"Caution: {_describe_missing_flushes(caution)}"
    return f"Caution: {_describe_too_fast(caution)}"


def _describe_mode(result: ProbeResult, target_per_s: int) -> str:
    if not is_durable(result):
        return "O_DIRECT alone is not durable: it bypasses the page cache, but not the disk's cache."
    users = f", the default of {DEFAULT_OF[result.mode]}," if result.mode in DEFAULT_OF else ","
    needed = units.plural(connections_needed(result.mean_ms, target_per_s), "connection")
    return (
        f"With {_title(result)}{users} a commit takes {units.latency(result.mean_ms)}, "
        f"so a target of {target_per_s}/s needs at least {needed}."
    )


def _main_results(probe: ProbeUpdate) -> list[ProbeResult]:
    """Return the modes that conclusions are drawn from: the databases' defaults if they were run."""
    return [each for each in probe.results if each.mode in DEFAULT_PROBE_MODES] or list(probe.results)


def headline(probe: ProbeUpdate) -> str:
    """Return the opening sentence of a probe that was given no limits."""
    rates = (f"{units.count(each.rate_per_s)} times a second with {_title(each)}" for each in _main_results(probe))
    verb = "commits" if any(map(is_durable, probe.results)) else "writes"
    return f"One connection {verb} at most {', and '.join(rates)}."


def _findings(probe: ProbeUpdate, target_per_s: int) -> list[str]:
    sentences = [_describe_mode(each, target_per_s) for each in _main_results(probe)]
    if etcd := etcd_check(probe):
        fitness = {Outcome.PASS: "Fast enough for", Outcome.FAIL: "Too slow for", Outcome.UNDECIDED: "Undecided for"}
        sentences.append(f"{fitness[etcd.outcome]} etcd: {describe_check(etcd)}")
    return sentences


def _cautions(probe: ProbeUpdate) -> list[str]:
    return list(map(_describe_caution, cautions_of(probe)))


def _nearest_hardware(probe: ProbeUpdate) -> list[str]:
    return [
        f"fsync latency is closest to that of {_describe_class(nearest_class(each.mean_ms))} in Percona's 2018 tests."
        for each in probe.results
        if each.mode == "fsync"
    ]


def finding_sentences(probe: ProbeUpdate, target_per_s: int = TARGET_COMMITS_PER_S) -> list[str]:
    """Return the findings as sentences without display styles."""
    if not probe.results:
        return []
    return [headline(probe), *_findings(probe, target_per_s), *_nearest_hardware(probe), *_cautions(probe)]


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
        text = f" {_title(latest)} {summary_line(latest)}  "
        _, bars, _ = charts.histogram_bars(latest.histogram, width - len(text) - 1)
        lines.append([(text, PLAIN), (bars, CHART)])
    lines += earlier_probe_lines(probe, healthy_probe)
    for caution in cautions_of(probe) if probe.done else ():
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


def probe_page(
    probe: ProbeUpdate, width: int, target_per_s: int = TARGET_COMMITS_PER_S, verdict: Verdict | None = None
) -> list[Line]:
    """Return the full view: once the probe is done, the verdict and the findings; then a table and histograms."""
    problems, figures = problem_lines(probe, width), _table(probe.results) + _histograms(probe.results, width)
    if not (probe.done and probe.results):
        return figures + problems or [[_PREPARING]]
    first, *others = verdict_lines(verdict) if verdict else [headline(probe)]
    opening = problems + wrapped(first, width, STRONG)
    opening += [line for each in others for line in wrapped(each.strip(), width, indent="   ")]
    opening += [line for each in _cautions(probe) for line in wrapped(each, width, NOTICE)]
    opening += [line for each in _findings(probe, target_per_s) for line in wrapped(each, width)]
    closing = [line for note in (*probe.notes, *_nearest_hardware(probe)) for line in wrapped(note, width)]
    return opening + figures + closing
