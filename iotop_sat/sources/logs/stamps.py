"""Parses dates and times as sysstat writes them, in any locale."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.base.units import DAY_S

_TIME = re.compile(r"(?<![\d.:/+-])(\d{1,2})(?:[:時时시] ?(\d\d)[:分분] ?(\d\d)|\.(\d\d)\.(\d\d)(?![\d.]))[秒초]?")
_DATE = re.compile(r"(?<!\d)(\d{4}|\d{1,2})([^\d:]{1,2})(\d{1,2})[^\d:]{1,2}(\d{4}|\d{1,2})(?![\d:])")
_ZONE = re.compile(
    r"(?:[.,]\d+)?(?: [AP]M)? ?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)\b|(?P<utc>Z|UTC|GMT)\b)"
)
_EPOCH = re.compile(r"\s*(\d{9,10}(?:\.\d{1,9})?)\s*")
_AFTERNOON = re.compile(r"\b[Pp]\.? ?[Mm]\b|오후|下午|午後|μμ")
_MORNING = re.compile(r"\b[Aa]\.? ?[Mm]\b|오전|上午|午前|πμ")


class Timestamp(NamedTuple):
    running_s: float  # keeps counting across midnight; only differences are meaningful
    wall_s: float  # if the date is unknown, only the time of day is meaningful


_PLAUSIBLE_YEARS = range(1990, 2200)  # three numbers with any other year are not a date


def _midnight_s(year: int, month: int, day: int) -> float | None:
    if year < 100:
        year += 2000
    try:
        date = datetime.datetime(year, month, day, tzinfo=datetime.timezone.utc)
    except ValueError:
        return None
    return date.timestamp() if date.year in _PLAUSIBLE_YEARS else None


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]{{0,6}}\b", re.IGNORECASE)
_DAY, _YEAR = re.compile(r"(?<![\w+-])\d{1,2}(?![\d:])"), re.compile(r"(?<![\w+-])\d{4}\b")


def _date_with_month_name(text: str) -> list[float]:
    """Return a list of the midnight of an English date such as "Tue Mar 5 2024", or an empty list.

    The time must already have been removed from the text.
    """
    months, day, year = _MONTH.findall(text), _DAY.search(text), _YEAR.search(text)
    if not (months and day and year):
        return []
    # Use the last match, because some locales shorten Tuesday to "mar".
    midnight_s = _midnight_s(int(year[0]), _MONTHS.index(months[-1].lower()) + 1, int(day[0]))
    return [] if midnight_s is None else [midnight_s]


def _possible_dates(text: str) -> list[float]:
    """Return the midnight of each day that a numeric date such as 03/04/24 could mean, the more likely first."""
    date = _DATE.search(text)
    if date is None:
        return []
    first, second, third = int(date[1]), int(date[3]), int(date[4])
    if len(date[1]) == 4:
        orders = [(first, second, third)]
    else:
        month_first, day_first = (third, first, second), (third, second, first)
        orders = [month_first, day_first] if date[2] == "/" else [day_first, month_first]
    return [day for order in orders if (day := _midnight_s(*order)) is not None]


_MAX_TIME_CHARS = 16  # enough for a word for morning or afternoon, followed by the time
_MAX_STAMP_CHARS = 80  # anything longer is a line that only mentions a time


def starts_with_time(line: str) -> bool:
    return _TIME.search(line.lstrip()[:_MAX_TIME_CHARS]) is not None


def sadf_timestamp(fields: Mapping[str, str]) -> tuple[str, float | None]:
    """Return the time as text and the interval in seconds, from the timestamp fields of sadf's JSON or XML."""
    is_utc, interval = fields.get("utc") == "1" or fields.get("tz") == "UTC", fields.get("interval", "")
    time = f"{fields.get('date', '')} {fields.get('time', '')}{' UTC' if is_utc else ''}"
    return time, float(interval) if re.fullmatch("[0-9]{1,8}", interval) else None


def _hour_of_day(hour: int, text: str) -> int:
    if _AFTERNOON.search(text):
        return hour % 12 + 12
    return hour % 12 if _MORNING.search(text) else hour


def _utc_offset_s(zone: re.Match[str]) -> int | None:
    if zone["utc"]:
        return 0
    hours, minutes = int(zone["hours"]), int(zone["minutes"]) % 60
    if hours >= 24:
        return None
    offset_s = 3600 * hours + 60 * minutes
    return -offset_s if zone["sign"] == "-" else offset_s


_PLACEHOLDER_DAY_S = 10.0 * DAY_S  # for a log with no date
# If the time of day drops by less, the clock was set back, as when daylight saving ends.
_MIN_MIDNIGHT_DROP_S = DAY_S / 4


class Clock:
    """Parses a log's timestamps in order, and tracks its date and time zone. Times with no zone are stored as UTC."""

    def __init__(self) -> None:
        self.utc_offset_s: int | None = None
        self._days: list[float] = []  # the midnights that the last date could mean
        self._has_epochs = False
        self._day_s = _PLACEHOLDER_DAY_S  # the midnight that began the current day
        self._seconds: float | None = None  # since midnight, at the last timestamp
        self._running_s = 0.0
        self._wall_s: float | None = None

    @property
    def has_dates(self) -> bool:
        """Return False only if the log has times of day with no date. A log with no timestamps gives True."""
        return bool(self._days) or self._has_epochs or self._seconds is None

    def set_date(self, text: str) -> None:
        """Set the date from a banner, which begins a new run."""
        self._days, self._seconds = _possible_dates(text), None
        self._day_s = self._days[0] if self._days else _PLACEHOLDER_DAY_S

    def read(self, text: str) -> Timestamp | None:
        """Parse a timestamp and advance the clock to it. Return None if the text is not a timestamp."""
        if epoch := _EPOCH.fullmatch(text):
            self.utc_offset_s, self._has_epochs = 0, True
            return Timestamp(running_s=float(epoch[1]), wall_s=float(epoch[1]))
        times = list(_TIME.finditer(text)) if len(text) < _MAX_STAMP_CHARS else []
        if not times:
            return None
        time = times[-1]  # with dots, a date and a time look alike, and the time comes last
        hour, minute, second = (int(part) for part in time.groups() if part)
        hour = _hour_of_day(hour, text)
        if hour > 23 or minute > 59 or second > 60:
            return None
        zone = _ZONE.match(text, time.end())
        if zone and (offset_s := _utc_offset_s(zone)) is not None:
            self.utc_offset_s = offset_s
        before, after = text[: time.start()], text[time.end() :]
        days = _date_with_month_name(f"{before} {after}") or _possible_dates(before)
        return self._advance(3600 * hour + 60 * minute + second, days)

    def _advance(self, seconds: float, days: list[float]) -> Timestamp:
        passed_midnight = self._seconds is not None and seconds < self._seconds - _MIN_MIDNIGHT_DROP_S
        if days and days != self._days:
            # 03/04 alone is ambiguous, but if 04/04 follows, it must have been 3 April.
            follows = [day for day in days if day - DAY_S in self._days]
            self._days, self._day_s = days, (follows or days)[0]
        elif passed_midnight and not days:
            self._day_s += DAY_S
        moved_s = 0.0 if self._seconds is None else seconds - self._seconds
        if passed_midnight:
            moved_s += DAY_S
        wall_s = self._day_s + seconds - (self.utc_offset_s or 0)
        if self._days and self._wall_s is not None and self.utc_offset_s is not None:
            moved_s = wall_s - self._wall_s  # correct even across a daylight saving change
        self._seconds, self._wall_s = seconds, wall_s if self._days else None
        self._running_s += moved_s
        return Timestamp(self._running_s, wall_s)
