"""Collecting a log's rows into reports, and its reports into intervals."""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.data.events import Event
from iotop_sat.data.facts import Origin
from iotop_sat.data.frames import Activity, Interval
from iotop_sat.sources.logs.log import Tally, check_device_count
from iotop_sat.sources.logs.rows import Row, activity_of
from iotop_sat.sources.logs.stamps import DAY_S, Clock, Stamp

NOMINAL_UPTIME_S = 1000.0  # a log gives rates since boot, but not how long ago that was
_BANNER = re.compile(r"Linux (?P<kernel>\d\S{0,99}) \((?P<host>\S{1,255})\)\s(?P<date>.{0,40})")

# A span outside these comes from equal stamps, which have whole seconds, or from a jump of the clock.
# The span before it is then the better guess.
MIN_SPAN_S, MAX_SPAN_S = 0.001, 7 * DAY_S
NOMINAL_SPAN_S = 1.0  # for a log with no stamps


class Reports:
    """Owns the report being collected, the log's clock, and its origin.

    The format of a sysstat log calls `add` for each row and `end` after each report.
    """

    def __init__(self, tally: Tally, keep_first: bool) -> None:
        self.tally = tally
        self.clock = Clock()
        self.rows: dict[str, Row] = {}
        self.is_open = False  # a report has begun, though `iostat -z` may give it no rows
        self.events: list[Event] = []
        self._keep_first = keep_first
        self._origin = Origin(utc_offset_s=None)
        self._announced: Origin | None = None
        self._since_boot_is_next = False
        self._since_boot: dict[str, Activity] = {}
        self._stamp: Stamp | None = None
        self._began_s: float | None = None
        self._elapsed_s: float | None = None

    def begin_run(self, host: str | None, kernel: str | None, date: str = "") -> None:
        self._origin = self._origin._replace(host=host, kernel=kernel)
        self._since_boot_is_next = not self._keep_first
        self._stamp = self._began_s = self._elapsed_s = None
        self.clock.set_date(date)

    def end_at_banner(self, line: str) -> list[Interval] | None:
        """If the line is a banner, begin a run, and give the report that the last one ended with."""
        banner = _BANNER.search(line) if "Linux" in line else None
        if banner is None:
            return None
        ended = list(self.end())
        self.begin_run(banner["host"], banner["kernel"], banner["date"])
        return ended

    def stamp(self, stamp: Stamp | None) -> None:
        """Set the time at which the next report ends."""
        self._stamp = stamp

    def start_at(self, running_s: float | None) -> None:
        """Set the time at which the next report begins."""
        self._began_s = running_s

    def add(self, name: str, row: Row) -> None:
        self.rows.setdefault(name, {}).update(row)
        self.is_open = True
        check_device_count(len(self.rows))

    def end(self, elapsed_s: float | None = None) -> Iterator[Interval]:
        if not self.is_open:
            return
        rows = {name: row for name, row in self.rows.items() if "util" in row}  # the last of its tables
        is_cut = bool(self.rows) and not rows
        self.rows, self.is_open = {}, False
        running_s, wall_s = self._stamp or (None, None)
        began_s, self._began_s, self._stamp = self._began_s, running_s, None
        if is_cut:
            return
        if self._since_boot_is_next:
            self._keep_since_boot(rows)
            return
        if elapsed_s is None and running_s is not None and began_s is not None:
            elapsed_s = running_s - began_s
        if elapsed_s is not None and MIN_SPAN_S <= elapsed_s <= MAX_SPAN_S:
            self._elapsed_s = elapsed_s
        span_s = self._elapsed_s or NOMINAL_SPAN_S
        since_boot, self._since_boot = self._since_boot, {}
        yield Interval(
            wall_s=wall_s,
            elapsed_s=span_s,
            activities={name: activity_of(row, span_s) for name, row in rows.items()},
            events=self._take_events(),
            since_boot=since_boot,
            is_report=True,
            timed=self._elapsed_s is not None,
        )

    def _keep_since_boot(self, rows: dict[str, Row]) -> None:
        """It is no interval, but travels with the first one."""
        self._since_boot_is_next = False
        self.tally.since_boot_reports += 1
        totals = ((name, activity_of(row, NOMINAL_UPTIME_S)) for name, row in rows.items())
        self._since_boot = {name: activity for name, activity in totals if activity}

    def _take_events(self) -> tuple[Event, ...]:
        events, self.events = self.events, []
        origin = self._origin._replace(utc_offset_s=self.clock.utc_offset_s)
        if origin != self._announced:
            self._announced = origin
            events.insert(0, origin)
        return tuple(events)
