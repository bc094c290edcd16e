"""Draws the report's charts with matplotlib. Each chart is returned as an SVG image in a data URI."""

from __future__ import annotations

import base64
import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from iotop_sat.base import units
from iotop_sat.base.histogram import Histogram, lower_edge_ms
from iotop_sat.bench.suites.results import RunResult
from iotop_sat.data.baselines import Direction
from iotop_sat.data.bench_results import SweepUpdate
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.episodes import Episode
from iotop_sat.judge.problem import Severity
from iotop_sat.measure.instants import Instant
from iotop_sat.output.report.digest import DeviceSeries
from iotop_sat.render import times
from iotop_sat.render.words.latency import SUBJECTS

WIDTH_IN = 10  # inches
MAX_LABELLED = 8  # only the worst problems are labelled on a chart, so that the labels stay readable
_DIRECTION_COLOURS: dict[Direction, str] = {"read": "#1f6fb2", "write": "#c2571a", "mixed": "#5b4b9a"}
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # names are untrusted, and `$` would begin a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "iosat",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
}
matplotlib.rcParams.update(_STYLE)


def _figure(height_in: float, rows: int = 1, columns: int = 1, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(WIDTH_IN, height_in), layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def _as_uri(figure: Figure) -> str:
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[1]:
            axes.legend(fontsize=8)
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # missing glyphs do not matter, because the browser draws the text
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _format_latency_axis(axis: Any) -> None:
    """Set the ticks and labels of a logarithmic axis whose values are milliseconds."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter(lambda ms, _: units.latency(ms))
    axis.set_minor_formatter(ticker.NullFormatter())


def _use_log_latency_scale(axes: Any, values: Sequence[float]) -> None:
    known = [value for value in values if value > 0] or [1]
    axes.set_ylim(min(known) / 2, max(known) * 2)
    axes.set_yscale("log")
    _format_latency_axis(axes.yaxis)


def _start_y_at_zero(axes: Any, label: str) -> None:
    axes.set_ylabel(label)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(lambda value, _: units.count(value))


def _format_time_axis(axis: Any, span_s: float) -> None:
    """Label every tick with a full time of day, adding seconds for a short span and the date for a long one."""
    time_format = "%H:%M:%S" if span_s < 15 * 60 else "%H:%M" if span_s < 20 * 3600 else "%b %d %H:%M"
    axis.set_major_formatter(dates.DateFormatter(time_format))  # type: ignore[no-untyped-call, unused-ignore]


def over_time(series: DeviceSeries, episodes: Sequence[Episode], origin: Origin) -> str:
    """Chart latency and its baseline, queue depth, IOPS, throughput and util over time, shading each problem."""
    moments = [times.moment_of(point.at.wall_s, origin.utc_offset_s) for point in series.points]
    dated = all(moment and 1970 < moment.year < 2200 for moment in moments)

    def x_of(at: Instant) -> Any:
        moment = times.moment_of(at.wall_s, origin.utc_offset_s) if dated else None
        return moment.replace(tzinfo=None) if moment else at.clock_s

    figure, (latency_axes, queue_depth, iops, throughput, util) = _figure(
        7, 5, sharex=True, height_ratios=[2, 1, 1, 1, 1]
    )
    points, all_latencies_ms = series.points, []
    xs, marker = [x_of(point.at) for point in points], "." if len(points) < 200 else ""
    for direction, colour in _DIRECTION_COLOURS.items():
        figures = [point.directions.get(direction) for point in points]
        if any(each and each.iops for each in figures):
            awaits = [(each and each.await_ms) or math.nan for each in figures]
            baselines = [(each and each.baseline_ms) or math.nan for each in figures]
            latency_axes.plot(
                xs, awaits, color=colour, marker=".", markersize=3 if marker else 1, label=SUBJECTS[direction]
            )
            latency_axes.plot(xs, baselines, color=colour, linestyle=":", label="their baseline")
            iops.plot(xs, [each.iops if each else None for each in figures], color=colour, marker=marker)
            throughput.plot(xs, [each.bytes_per_s if each else None for each in figures], color=colour, marker=marker)
            all_latencies_ms += awaits + baselines
    queue_depth.plot(xs, [point.queue_depth for point in points], color="#444", marker=marker)
    util.plot(xs, [point.util_pct for point in points], color="#444", marker=marker)
    latency_axes.set_ylabel("latency")
    _use_log_latency_scale(latency_axes, all_latencies_ms)
    for axes, label in ((queue_depth, "queue depth"), (iops, "IOPS"), (throughput, "throughput"), (util, "util %")):
        _start_y_at_zero(axes, label)
    util.set_ylim(0, 105)
    throughput.yaxis.set_major_formatter(lambda value, _: units.throughput(value))
    for episode in episodes:
        colour = "#d11" if episode.worst.kind.severity is Severity.CRITICAL else "#f90"
        for axes in figure.axes:
            axes.axvspan(x_of(episode.began), x_of(episode.end), color=colour, alpha=0.15, linewidth=0)
    for number, episode in enumerate(sorted(episodes[:MAX_LABELLED], key=lambda each: each.began.clock_s)):
        at, label_offset = (x_of(episode.began), 1), (0, 3 + 10 * (number % 2))  # stagger adjacent labels
        latency_axes.annotate(
            episode.worst.kind.name, at, label_offset, ("data", "axes fraction"), "offset points", color="#a33"
        )
    if dated:
        _format_time_axis(util.xaxis, (points[-1].at.wall_s or 0) - (points[0].at.wall_s or 0))
    else:
        util.set_xlabel("interval")
    return _as_uri(figure)


def latency_against_depth(series: DeviceSeries) -> str:
    figure, axes = _figure(2.8)
    all_latencies_ms: list[float] = []
    for direction, colour in _DIRECTION_COLOURS.items():
        pairs = [
            (point.queue_depth, each.await_ms)
            for point in series.points
            if (each := point.directions.get(direction)) and each.await_ms and point.queue_depth
        ]
        if pairs:
            axes.scatter(*zip(*pairs), s=12, color=colour, alpha=0.5, linewidths=0, label=SUBJECTS[direction])
            all_latencies_ms += [await_ms for _, await_ms in pairs]
    axes.set(xlabel="queue depth", ylabel="latency", xlim=(0, None))
    _use_log_latency_scale(axes, all_latencies_ms)
    return _as_uri(figure)


def _draw_histograms(axes: Any, named: Sequence[tuple[str, Histogram]]) -> None:
    for name, histogram in named:
        counts = {bucket: requests for bucket, requests in histogram.buckets if bucket < 256}
        if total := sum(counts.values()):
            buckets = range(min(counts), max(counts) + 1)
            shares = [100 * counts.get(bucket, 0) / total for bucket in buckets]
            edges = [lower_edge_ms(bucket) for bucket in (*buckets, buckets.stop)]
            axes.stairs(shares, edges, fill=True, alpha=0.5, label=units.printable(name))
    if axes.has_data():
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.5, high * 1.5)
        _format_latency_axis(axes.xaxis)
        axes.tick_params(axis="x", labelrotation=45 if high / low > 20 else 0)
    axes.set_ylabel("% of requests")


def histograms(named: Sequence[tuple[str, Histogram]]) -> str:
    figure, axes = _figure(2.4)
    _draw_histograms(axes, named)
    return _as_uri(figure)


def scaling(curves: Sequence[tuple[str, Sequence[tuple[int, float, float]]]], x_label: str) -> str:
    """Chart throughput and latency against concurrency. Each point of a curve is (concurrency, IOPS, mean ms)."""
    figure, (throughput, latency) = _figure(2.6, 1, 2)
    for name, points in curves:
        xs, iops, means_ms = zip(*points)
        throughput.plot(xs, iops, marker="o", label=units.printable(name))
        latency.plot(xs, means_ms, marker="o")
    ticks = sorted({max(1, point[0]) for _, points in curves for point in points})
    for axes in (throughput, latency):
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.set_xlabel(x_label)
    _start_y_at_zero(throughput, "IOPS")
    latency.set_ylabel("mean latency")
    _use_log_latency_scale(latency, [point[2] for _, points in curves for point in points])
    return _as_uri(figure)


def sweep_curve(sweep: SweepUpdate) -> str:
    points = [(step.depth, step.iops, step.mean_ms) for step in sweep.steps]
    return scaling([(f"{units.size(sweep.size_bytes)} {sweep.operation}s", points)], "queue depth")


def run_charts(named: Sequence[tuple[str, RunResult]]) -> str:
    """Chart one benchmark run on one or more systems: IOPS over time, latency over time, and a latency histogram."""
    figure, (iops, latency, histogram) = _figure(2.1, 1, 3)
    for _, outcome in named:
        for axes, points in ((iops, outcome.iops_over_time), (latency, outcome.latency_over_time)):
            axes.plot([at for at, _ in points], [value for _, value in points], marker=".")
            axes.set_xlabel("seconds")
    _start_y_at_zero(iops, "IOPS")
    latency.set_ylabel("mean latency")
    _use_log_latency_scale(latency, [ms for _, outcome in named for _, ms in outcome.latency_over_time])
    latency.set_visible(any(outcome.latency_over_time for _, outcome in named))
    _draw_histograms(histogram, [(name, outcome.histogram) for name, outcome in named])
    return _as_uri(figure)
