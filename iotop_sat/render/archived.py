"""sysstat's archive as the left part of a device's charts. Its columns have a time scale of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence

from iotop_sat.data.archive import Archived
from iotop_sat.history.trends import ALARM, BEFORE, Moments, Trend
from iotop_sat.render import charts

BEFORE_THE_ONSET = 2  # times as much as since, to show what was usual


def _point(each: Archived, onset_s: float | None) -> tuple[float, ...]:
    """Its one await is given to the direction that moved more."""
    await_ms, is_writing = each.await_ms if each.iops else math.nan, each.write_bytes_per_s > each.read_bytes_per_s
    return (
        each.util_pct,
        each.queue_depth,
        math.nan if is_writing else await_ms,
        await_ms if is_writing else math.nan,
        each.iops,
        each.iops if is_writing else 0,
        each.read_bytes_per_s + each.write_bytes_per_s,
        ALARM if onset_s is not None and each.ended_s > onset_s else BEFORE,
    )


def archived_points(intervals: Sequence[Archived], onset_s: float | None, most: int) -> tuple[Trend, Moments]:
    """They reach back past the onset, if there is one. Their clock is the wall's."""
    since_onset = sum(each.ended_s > onset_s for each in intervals) if onset_s is not None else 0
    shown = intervals[-max(most, (1 + BEFORE_THE_ONSET) * since_onset) :]
    factor = math.ceil(len(shown) / most)
    shown = shown[len(shown) % factor :]
    trend = Trend(*(charts.condensed(values, factor) for values in zip(*(_point(each, onset_s) for each in shown))))
    ends_s = [each.ended_s for each in shown[factor - 1 :: factor]]
    return trend, Moments(ends_s, ends_s)
