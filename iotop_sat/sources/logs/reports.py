"""Collecting a log's rows into reports, and its reports into intervals."""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.data.events import Event
from iotop_sat.data.facts import Origin
from iotop_sat.data.frames import Activity, Interval
from iotop_sat.sources.logs.rows import Row, activity_of
from iotop_sat.sources.logs.stamps import DAY_S, Clock

MAX_DEVICES = 8192
NOMINAL_UPTIME_S = 1000.0  # a log gives rates since boot, but not how long ago that was
_BANNER = re.compile(r"Linux (\d\S{0,99}) \((\S{1,255})\)\s(.{0,40})")


def check_device_count(count: int) -> None:
    if count > MAX_DEVICES:
        raise IosatError(f"it lists more than {MAX_DEVICES} devices at once; keep only those of interest, with grep")


class Tally:
    """What reading a log left out."""

    def __init__(self) -> None:
        self.skipped_lines = 0
        self.since_boot_reports = 0
        self.warnings: list[str] = []


class Reports:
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
        self._stamp: tuple[float, float | None] | None = None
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
        self.begin_run(banner[2], banner[1], banner[3])
        return ended

    def stamp(self, stamp: tuple[float, float | None] | None) -> None:
        """Set the time at which the next report ends."""
        self._stamp = stamp

    def start_at(self, running_s: float | None) -> None:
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
            self._since_boot_is_next = False
            self.tally.since_boot_reports += 1
            totals = ((name, activity_of(row, NOMINAL_UPTIME_S)) for name, row in rows.items())
            self._since_boot = {name: activity for name, activity in totals if activity}
            return

        if elapsed_s is None and running_s is not None and began_s is not None:
            elapsed_s = running_s - began_s
        # Stamps have whole seconds, so two in a row may be equal.
        self._elapsed_s = elapsed_s if elapsed_s and 0.001 <= elapsed_s <= 7 * DAY_S else self._elapsed_s
        span_s = self._elapsed_s or 1.0
        origin = self._origin._replace(utc_offset_s=self.clock.utc_offset_s)
        events = (*([] if origin == self._announced else [origin]), *self.events)
        since_boot, self._since_boot, self._announced, self.events = self._since_boot, {}, origin, []
        activities = {name: activity_of(row, span_s) for name, row in rows.items()}
        yield Interval(wall_s, span_s, activities, events=events, since_boot=since_boot, timed=bool(self._elapsed_s))
