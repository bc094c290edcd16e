"""Dates and times as sysstat writes them in any locale."""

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


class Stamp(NamedTuple):
    running_s: float  # on a clock that goes on across midnight; only differences mean anything
    wall_s: float  # while the date is unknown, only its time of day means anything


_LIKELY_YEARS = range(1990, 2200)  # anything else is some other three numbers


def _midnight_s(year: int, month: int, day: int) -> float | None:
    if year < 100:
        year += 2000
    try:
        date = datetime.datetime(year, month, day, tzinfo=datetime.timezone.utc)
    except ValueError:
        return None
    return date.timestamp() if date.year in _LIKELY_YEARS else None


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]{{0,6}}\b", re.IGNORECASE)
_DAY, _YEAR = re.compile(r"(?<![\w+-])\d{1,2}(?![\d:])"), re.compile(r"(?<![\w+-])\d{4}\b")


def _named_date(text: str) -> list[float]:
    """As `date` writes it in English, less the time."""
    months, day, year = _MONTH.findall(text), _DAY.search(text), _YEAR.search(text)
    if not (months and day and year):
        return []
    midnight_s = _midnight_s(int(year[0]), _MONTHS.index(months[-1].lower()) + 1, int(day[0]))  # Tuesday may be "mar."
    return [] if midnight_s is None else [midnight_s]


def _readings_of_date(text: str) -> list[float]:
    """Each day that the date could mean, the likelier first."""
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


_MAX_TIME_CHARS = 16  # room for a word for morning or afternoon, and then the time
_MAX_STAMP_CHARS = 80  # anything longer is a line that only mentions a time


def starts_with_time(line: str) -> bool:
    return _TIME.search(line.lstrip()[:_MAX_TIME_CHARS]) is not None


def sadf_stamp(fields: Mapping[str, str]) -> tuple[str, float | None]:
    """The time and the interval, from the fields that sadf has in JSON and XML."""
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


_SOME_DAY_S = 10.0 * DAY_S  # for a log with no date
_MIDNIGHT_FALL_S = DAY_S / 4  # a time of day that falls by less was set back, as when daylight saving ends


class Clock:
    """Follows a log's stamps, and owns its date and zone. Times with no zone are held as if they were UTC."""

    def __init__(self) -> None:
        self.utc_offset_s: int | None = None
        self._days: list[float] = []  # the midnights that the last date could mean
        self._has_epochs = False
        self._day_s = _SOME_DAY_S  # the midnight that began the present day
        self._seconds: float | None = None  # into the day
        self._running_s = 0.0
        self._wall_s: float | None = None

    @property
    def has_dates(self) -> bool:
        """Or no stamps at all."""
        return bool(self._days) or self._has_epochs or self._seconds is None

    def set_date(self, text: str) -> None:
        """From a banner, which begins a new run."""
        self._days, self._seconds = _readings_of_date(text), None
        self._day_s = self._days[0] if self._days else _SOME_DAY_S

    def read(self, text: str) -> Stamp | None:
        """None if the text is no stamp."""
        if epoch := _EPOCH.fullmatch(text):
            self.utc_offset_s, self._has_epochs = 0, True
            return Stamp(running_s=float(epoch[1]), wall_s=float(epoch[1]))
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
        days = _named_date(f"{before} {after}") or _readings_of_date(before)
        return self._advance(3600 * hour + 60 * minute + second, days)

    def _advance(self, seconds: float, days: list[float]) -> Stamp:
        passed_midnight = self._seconds is not None and seconds < self._seconds - _MIDNIGHT_FALL_S
        if days and days != self._days:
            # 03/04 is undecidable alone, but 04/04 after it settles that it was the third of April.
            follows = [day for day in days if day - DAY_S in self._days]
            self._days, self._day_s = days, (follows or days)[0]
        elif passed_midnight and not days:
            self._day_s += DAY_S
        moved_s = 0.0 if self._seconds is None else seconds - self._seconds
        if passed_midnight:
            moved_s += DAY_S
        wall_s = self._day_s + seconds - (self.utc_offset_s or 0)
        if self._days and self._wall_s is not None and self.utc_offset_s is not None:
            moved_s = wall_s - self._wall_s  # right even across a change of daylight saving
        self._seconds, self._wall_s = seconds, wall_s if self._days else None
        self._running_s += moved_s
        return Stamp(self._running_s, wall_s)
