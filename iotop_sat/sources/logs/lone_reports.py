"""Runs of iostat that gave one report each. Nothing in the text says whether -y made them intervals, but figures do."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.facts import Origin
from iotop_sat.sources.logs.rows import Row

ENOUGH = 5  # to tell by
STEADY_WITHIN = 0.05  # an average since boot hardly moves from one run to the next
LEAP = 0.5  # and never by so much, but at a reboot
LEAST_IOPS, LEAST_QUEUE = 1, 0.5  # with less, rounding moves it


class LoneReport(NamedTuple):
    rows: dict[str, Row]
    wall_s: float | None
    origin: Origin


def _iops(report: LoneReport) -> float:
    return sum(row.get(title, 0) for row in report.rows.values() for title in ("tps", "r/s", "w/s"))


def _queue(report: LoneReport) -> float:
    return sum(row.get("aqu-sz", 0) for row in report.rows.values())


def _moves(one: LoneReport, other: LoneReport, share: float) -> bool:
    pairs = ((_iops(one), _iops(other), LEAST_IOPS), (_queue(one), _queue(other), LEAST_QUEUE))
    is_same_host = one.origin.host == other.origin.host
    return is_same_host and any(
        abs(before - after) > share * max(before, after, least) for before, after, least in pairs
    )


def are_averages_since_boot(reports: list[LoneReport]) -> bool:
    steps = list(zip(reports, reports[1:]))
    drifts = sum(_moves(*step, STEADY_WITHIN) for step in steps)
    return 2 * drifts <= len(steps) and not any(_moves(*step, LEAP) for step in steps)
