"""Runs of iostat that gave one report each. Nothing in the text says whether -y made them intervals, but figures do."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.facts import Origin
from iotop_sat.sources.logs.rows import Row

ENOUGH = 5  # to tell by
STEADY_WITHIN = 0.05  # an average since boot hardly moves from one run to the next
LEAST_IOPS = 1  # with fewer, rounding moves it


class LoneReport(NamedTuple):
    rows: dict[str, Row]
    wall_s: float | None
    origin: Origin


def _iops(report: LoneReport) -> float:
    return sum(row.get(title, 0) for row in report.rows.values() for title in ("tps", "r/s", "w/s"))


def are_averages_since_boot(reports: list[LoneReport]) -> bool:
    rates = list(map(_iops, reports))
    moves = [abs(one - other) > STEADY_WITHIN * max(one, other, LEAST_IOPS) for one, other in zip(rates, rates[1:])]
    return 2 * sum(moves) <= len(moves)
