"""Converts the history from before launch into the left part of a device's charts, which has its own time scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

from iotop_sat.data.archive import ArchivedInterval
from iotop_sat.history.trends import ALERTING, ARCHIVED, STUCK, TickTimes, Trend
from iotop_sat.render import charts

BEFORE_ONSET_MULTIPLE = 2  # show twice as much time before a problem's onset as after it, to show what was normal


def _point(interval: ArchivedInterval, onset_s: float | None) -> tuple[float, ...]:
    """Return one `Trend` point. sysstat's combined latency is assigned to the direction that moved more bytes."""
    await_ms, is_writing = (
        interval.await_ms if interval.iops else math.nan,
        interval.write_bytes_per_s > interval.read_bytes_per_s,
    )
    if interval.read_iops is not None and interval.write_iops is not None:
        read_ms = (interval.read_ms_per_s or 0) / interval.read_iops if interval.read_iops else math.nan
        write_ms = (interval.write_ms_per_s or 0) / interval.write_iops if interval.write_iops else math.nan
        write_iops, is_alerting = interval.write_iops, bool(interval.alerting_share)
    else:
        read_ms, write_ms = (math.nan, await_ms) if is_writing else (await_ms, math.nan)
        write_iops, is_alerting = interval.iops if is_writing else 0, onset_s is not None and interval.ended_s > onset_s
    return (
        interval.util_pct,
        interval.queue_depth,
        read_ms,
        write_ms,
        interval.iops,
        write_iops,
        interval.read_bytes_per_s + interval.write_bytes_per_s,
        (ALERTING if interval.iops or interval.read_iops is None else STUCK) if is_alerting else ARCHIVED,
    )


def archived_points(
    intervals: Sequence[ArchivedInterval], onset_s: float | None, max_points: int
) -> tuple[Trend, TickTimes]:
    """Return at most `max_points` chart points from the archive, and their times.

    If there is an onset, the points reach back to before it. Wall time also serves as their monotonic clock.
    """
    since_onset = sum(interval.ended_s > onset_s for interval in intervals) if onset_s is not None else 0
    shown = intervals[-max(max_points, (1 + BEFORE_ONSET_MULTIPLE) * since_onset) :]
    factor = math.ceil(len(shown) / max_points)
    shown = shown[len(shown) % factor :]
    trend = Trend(
        *(charts.downsample_max(values, factor) for values in zip(*(_point(interval, onset_s) for interval in shown)))
    )
    ends_s = [interval.ended_s for interval in shown[factor - 1 :: factor]]
    return trend, TickTimes(ends_s, ends_s)
