"""Groups a log's rows into reports, and converts the reports to intervals.

A report is the rows that iostat or sar prints for one point in time. A run is the output of one invocation, which
begins with a banner such as "Linux 5.15.0 (web1) ...".
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.base.units import DAY_S, MINUTE_S
from iotop_sat.data.events import Event
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Delta, Interval, SystemLoad
from iotop_sat.sources.logs.log import Log, check_device_count
from iotop_sat.sources.logs.lone_reports import LoneReport, LoneReports
from iotop_sat.sources.logs.rows import Row, delta_of, has_rate, hides_requests, only_direction_of, with_derived_rate
from iotop_sat.sources.logs.stamps import Clock, Timestamp

NOMINAL_UPTIME_S = 3600.0  # a placeholder: a log gives rates since boot, but not the uptime
BANNER = re.compile(r"Linux (?P<kernel>\d\S{0,99}) \((?P<host>\S{1,255})\)\s(?P<date>.{0,40})")

# An interval length outside these limits comes from equal timestamps, which have whole seconds, or from a clock jump.
# The previous interval's length is then used instead.
MIN_SPAN_S, MAX_SPAN_S = 0.001, 7 * DAY_S
GAP_MULTIPLE = 5  # a step over 5 times the previous one may be a gap; iostat on a busy machine lags by less
TOO_FEW_COLUMNS = "its table has too few columns to judge; keep await, with the queue depth or the requests per second"
_LATENCIES = frozenset({"await", "r_await", "w_await"})
NOMINAL_SPAN_S = 1.0  # assumed for a log with no timestamps


class Reports:
    """Collects the rows of the current report, and tracks the log's clock and origin.

    The parser of each sysstat format calls `add` for each row, and `end` after each report.
    """

    def __init__(self, log: Log, keep_first: bool) -> None:
        self.line_counts, self._hosts = log.line_counts, log.hosts
        self.clock = Clock()
        self.rows: dict[str, Row] = {}
        self.is_open = False  # a report has begun, though `iostat -z` may give it no rows
        self.iowait_pct: float | None = None  # of the report being collected
        self.events: list[Event] = []
        self._keep_first = keep_first
        # A later file of one host's history may have no banner.
        self._origin = Origin(host=log.hosts.chosen if len(log.hosts.names) == 1 else None, utc_offset_s=None)
        self._has_rows = False
        self._announced: Origin | None = None
        self._since_boot_is_next = False
        self._since_boot: dict[str, Delta] = {}
        self._stamp: Timestamp | None = None
        self._began_s: float | None = None
        self._elapsed_s: float | None = None
        self._step_s = 0.0  # between the last two timestamps
        self._single_reports = LoneReports(log.line_counts)

    def begin_run(self, host: str | None, kernel: str | None, date: str = "", has_since_boot: bool = False) -> None:
        self._origin = self._origin._replace(host=host, kernel=kernel)
        self._since_boot_is_next = has_since_boot
        self._began_s = self._elapsed_s = None
        self._since_boot, self._step_s = {}, 0.0
        if self._stamp is None:  # a pending timestamp is from a cron job's `date`, and beats the banner's date
            self.clock.set_date(date)

    def end_run(self) -> Iterator[Interval]:
        yield from self.end()
        yield from self._as_intervals(self._single_reports.end_run())

    def finish(self) -> Iterator[Interval]:
        yield from self.end_run()
        yield from self._as_intervals(self._single_reports.take())

    def end_at_banner(self, line: str) -> list[Interval] | None:
        """If the line is a banner, begin a new run and return the last intervals of the old one. Else return None."""
        banner = BANNER.search(line) if "Linux" in line else None
        if banner is None:
            return None
        ended = list(self.end_run())
        if self._origin.host is None and self._has_rows and not self._hosts.uses_line_prefixes:
            treatment = "left out" if self._hosts.wanted else f"assumed to be from {banner['host']}"
            self.line_counts.warn(
                f"the reports above its first 'Linux ...' line have no host name, and are {treatment}"
            )
        self.begin_run(banner["host"], banner["kernel"], banner["date"], has_since_boot=not self._keep_first)
        return ended

    def stamp(self, stamp: Timestamp | None) -> None:
        """Set the time at which the next report ends."""
        self._stamp = stamp

    def start_at(self, running_s: float | None) -> None:
        """Set the time at which the next report begins, as sar's header gives it. sar has no since-boot report."""
        self._began_s, self._since_boot_is_next = running_s, False

    def add(self, name: str, row: Row) -> None:
        self.rows.setdefault(name, {}).update(row)
        self.is_open = self._has_rows = self.line_counts.has_disks = True
        check_device_count(len(self.rows))

    def discard(self) -> None:
        """Drop a report that was cut short."""
        self.line_counts.skipped_lines += len(self.rows)
        self.rows, self.is_open = {}, False

    def _usable_rows(self) -> dict[str, Row]:
        """Return the rows that can be judged, and warn of any columns that were cut from their table."""
        rows = {}
        for name, row in self.rows.items():
            if only := only_direction_of(row):
                warn = self.line_counts.warn_of_loss if hides_requests(row) else self.line_counts.warn
                warn(f"its table has been cut down, so only {'reads' if only == 'r' else 'writes'} are judged")
            if _LATENCIES.isdisjoint(row):
                self.line_counts.warn("its table has no await column, so latency is unknown")
            if has_rate(row):
                rows[name] = row
            elif derived := with_derived_rate(row):
                rows[name] = derived
                self.line_counts.warn("it has no IOPS column, so IOPS is estimated from the queue depth and latency")
            else:
                self.line_counts.warn_of_loss(TOO_FEW_COLUMNS)
        return rows

    def end(self, elapsed_s: float | None = None, next_stamp: Timestamp | None = None) -> Iterator[Interval]:
        if not self.is_open:
            return
        rows = self._usable_rows()
        is_truncated = bool(self.rows) and not rows
        system = SystemLoad(iowait_pct=self.iowait_pct if 0 <= (self.iowait_pct or 0) <= 100 else None)
        self.rows, self.is_open, self.iowait_pct = {}, False, None
        running_s, wall_s = self._stamp or (None, None)
        began_s, self._began_s, self._stamp = self._began_s, running_s, None
        if is_truncated or not self._hosts.accepts_report(self._origin.host):
            return
        if self._since_boot_is_next:
            self._keep_since_boot(rows)
            self._single_reports.first = LoneReport(rows, wall_s, self._current_origin(), system)
            return
        if self._single_reports.first and running_s is None:
            wall_s = self._single_reports.first.wall_s  # the run's only timestamp is from a cron job's `date`
        self._single_reports.note_interval()
        if elapsed_s is None and running_s is not None and began_s is not None:
            elapsed_s = self._step_unless_gap(
                running_s - began_s, next_stamp.running_s - running_s if next_stamp else 0
            )
        if elapsed_s is not None and MIN_SPAN_S <= elapsed_s <= MAX_SPAN_S:
            self._elapsed_s = elapsed_s
        span_s = self._elapsed_s or NOMINAL_SPAN_S
        since_boot, self._since_boot = self._since_boot, {}
        yield Interval(
            wall_s=wall_s,
            elapsed_s=span_s,
            deltas={name: delta_of(row, span_s) for name, row in rows.items()},
            events=self._take_events(self._current_origin()),
            system=system,
            since_boot=since_boot,
            is_report=True,
            timed=self._elapsed_s is not None,
        )

    def _step_unless_gap(self, step_s: float, next_step_s: float) -> float | None:
        """Return the step between two timestamps, unless it is far longer than the step before, or else the one after.

        Such a step is a gap in the log or a clock change, and the interval is then as long as its neighbour.
        """
        before_s, self._step_s = self._step_s or next_step_s, step_s
        is_gap = before_s >= MIN_SPAN_S and step_s > max(GAP_MULTIPLE * before_s, before_s + MINUTE_S)
        return self._elapsed_s or before_s if is_gap else step_s

    def _keep_since_boot(self, rows: dict[str, Row]) -> None:
        """Store the since-boot report. It is not an interval, so it is attached to the first real interval."""
        self._since_boot_is_next = False
        totals = ((name, delta_of(row, NOMINAL_UPTIME_S)) for name, row in rows.items())
        self._since_boot = {name: delta for name, delta in totals if delta}

    def _as_intervals(self, reports: list[LoneReport]) -> Iterator[Interval]:
        for rows, wall_s, origin, system in reports:
            deltas = {name: delta_of(row, NOMINAL_SPAN_S) for name, row in rows.items()}
            events = self._take_events(origin)
            yield Interval(wall_s, NOMINAL_SPAN_S, deltas, system=system, events=events, is_report=True, timed=False)

    def _current_origin(self) -> Origin:
        host = self._hosts.chosen if self._hosts.uses_line_prefixes else self._origin.host
        return self._origin._replace(host=host, utc_offset_s=self.clock.utc_offset_s, has_dates=self.clock.has_dates)

    def _take_events(self, origin: Origin) -> tuple[Event, ...]:
        events, self.events = self.events, []
        if origin != self._announced:
            self._announced = origin
            events.insert(0, origin)
        return tuple(events)
