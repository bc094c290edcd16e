"""Handles runs of iostat that printed only one report each, as from a cron job.

Such a report holds averages since boot, unless iostat was run with -y. The text does not show which, so this module
decides by how much the numbers change between runs.
"""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import SystemLoad
from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.rows import Row

MIN_REPORTS_TO_DECIDE = 5  # reports are buffered until there are this many to compare, or the log ends
MAX_DRIFT_SHARE = 0.05  # an average since boot seldom changes by more than this between runs
MAX_JUMP_SHARE = 0.5  # an average since boot changes by more than this only at a reboot
MIN_IOPS, MIN_QUEUE_DEPTH = 1, 0.5  # floors for the comparison; below them, rounding alone looks like a change
_ONLY_AVERAGES_WARNING = (
    "it has only averages since boot; use `iostat -xt 1 60`, or add --keep-first if it was made with -y"
)
_LEFT_OUT_WARNING = (
    "runs with only one report were skipped as averages since boot; add --keep-first if iostat ran with -y"
)
_READ_AS_INTERVALS_WARNING = (
    "each run has one report, and they vary too much to be averages since boot, so iostat -y is assumed"
)


class LoneReport(NamedTuple):
    rows: dict[str, Row]
    wall_s: float | None
    origin: Origin
    system: SystemLoad


def _iops(report: LoneReport) -> float:
    return sum(row.get(title, 0) for row in report.rows.values() for title in ("tps", "r/s", "w/s"))


def _queue_depth(report: LoneReport) -> float:
    return sum(row.get("aqu-sz", 0) for row in report.rows.values())


def _differs_by(one: LoneReport, other: LoneReport, share: float) -> bool:
    pairs = ((_iops(one), _iops(other), MIN_IOPS), (_queue_depth(one), _queue_depth(other), MIN_QUEUE_DEPTH))
    is_same_host = one.origin.host == other.origin.host
    return is_same_host and any(
        abs(before - after) > share * max(before, after, minimum) for before, after, minimum in pairs
    )


def _are_averages_since_boot(reports: list[LoneReport]) -> bool:
    steps = list(zip(reports, reports[1:]))
    drifts = sum(_differs_by(*step, MAX_DRIFT_SHARE) for step in steps)
    return 2 * drifts <= len(steps) and not any(_differs_by(*step, MAX_JUMP_SHARE) for step in steps)


class LoneReports:
    """Buffers each run's first report until it is clear whether to show it.

    These reports are shown only as long as no run has had a second report.
    """

    def __init__(self, line_counts: LineCounts) -> None:
        self.first: LoneReport | None = None  # the current run's first report, until the run has a second
        self._line_counts = line_counts
        self._has_only_single_reports = True
        self._are_averages: bool | None = None
        self._held: list[LoneReport] = []
        self._last_shown: list[LoneReport] = []  # at most one report

    def note_interval(self) -> None:
        """Record that a run has a real interval, and drop the buffered reports."""
        if self._held:
            self._line_counts.warn(_LEFT_OUT_WARNING)
        self.first, self._held, self._has_only_single_reports = None, [], False

    def end_run(self) -> list[LoneReport]:
        """End the current run, and return the buffered reports that are ready to be shown."""
        first, self.first = self.first, None
        if first and not self._has_only_single_reports:
            self._line_counts.warn(_LEFT_OUT_WARNING)
        elif first:
            self._held.append(first)
        return self.take() if self._are_averages is not None or len(self._held) >= MIN_REPORTS_TO_DECIDE else []

    def take(self) -> list[LoneReport]:
        """Remove and return all buffered reports. Each origin's `is_since_boot` marks an average since boot."""
        reports, self._held = self._held, []
        if reports and self._are_averages is not False:
            self._are_averages = _are_averages_since_boot([*self._last_shown, *reports])
            self._last_shown = reports[-1:]
            if not self._are_averages and _ONLY_AVERAGES_WARNING in self._line_counts.warnings:
                self._line_counts.warnings.remove(_ONLY_AVERAGES_WARNING)
            self._line_counts.warn(_ONLY_AVERAGES_WARNING if self._are_averages else _READ_AS_INTERVALS_WARNING)
        return [each._replace(origin=each.origin._replace(is_since_boot=bool(self._are_averages))) for each in reports]
