"""Runs of iostat that gave one report each. Nothing in the text says whether -y made them intervals, but figures do."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import SystemLoad
from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.rows import Row

ENOUGH = 5  # to tell by
STEADY_WITHIN = 0.05  # an average since boot hardly moves from one run to the next
LEAP = 0.5  # and never by so much, but at a reboot
LEAST_IOPS, LEAST_QUEUE = 1, 0.5  # with less, rounding moves it
_AVERAGES = "it has only averages since boot; use `iostat -xt 1 60`, or add --keep-first if it was made with -y"
_LEFT_OUT = "runs with only one report were left out, as averages since boot; add --keep-first if made with -y"
_APPENDED = (
    "each run has one report, and they differ too much to be averages since boot, so they are read as made with -y"
)


class LoneReport(NamedTuple):
    rows: dict[str, Row]
    wall_s: float | None
    origin: Origin
    system: SystemLoad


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


def _are_averages_since_boot(reports: list[LoneReport]) -> bool:
    steps = list(zip(reports, reports[1:]))
    drifts = sum(_moves(*step, STEADY_WITHIN) for step in steps)
    return 2 * drifts <= len(steps) and not any(_moves(*step, LEAP) for step in steps)


class LoneReports:
    """Owns each run's first report until its fate is known. They are shown only while no run has had a second."""

    def __init__(self, tally: LineCounts) -> None:
        self.first: LoneReport | None = None  # of the present run, while it has had no second
        self._tally = tally
        self._are_all_there_is = True
        self._are_averages: bool | None = None
        self._held: list[LoneReport] = []
        self._last_shown: list[LoneReport] = []  # none, or one

    def note_an_interval(self) -> None:
        if self._held:
            self._tally.warn(_LEFT_OUT)
        self.first, self._held, self._are_all_there_is = None, [], False

    def end_run(self) -> list[LoneReport]:
        """Gives those that can be shown now."""
        first, self.first = self.first, None
        if first and not self._are_all_there_is:
            self._tally.warn(_LEFT_OUT)
        elif first:
            self._held.append(first)
        return self.take() if self._are_averages is not None or len(self._held) >= ENOUGH else []

    def take(self) -> list[LoneReport]:
        """All that are held. Each one's origin says whether it is an average since boot."""
        reports, self._held = self._held, []
        if reports and self._are_averages is not False:
            self._are_averages = _are_averages_since_boot([*self._last_shown, *reports])
            self._last_shown = reports[-1:]
            if not self._are_averages and _AVERAGES in self._tally.warnings:
                self._tally.warnings.remove(_AVERAGES)
            self._tally.warn(_AVERAGES if self._are_averages else _APPENDED)
        return [each._replace(origin=each.origin._replace(is_since_boot=bool(self._are_averages))) for each in reports]
