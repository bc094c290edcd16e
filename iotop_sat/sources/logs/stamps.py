"""Dates and times as sysstat writes them in any locale."""

from __future__ import annotations

import datetime
import re

DAY_S = 86_400
_TIME = re.compile(r"(?<![\d.:/+-])(\d{1,2})(?:[:時时시] ?(\d\d)[:分분] ?(\d\d)|\.(\d\d)\.(\d\d)(?![\d.]))[秒초]?")
_DATE = re.compile(r"(?<!\d)(\d{4}|\d{1,2})([^\d:]{1,2})(\d{1,2})[^\d:]{1,2}(\d{4}|\d{1,2})(?![\d:])")
_ZONE = re.compile(r"(?:[.,]\d+)? ?(?:([+-])(\d\d):?(\d\d)\b|(Z|UTC)\b)")
_EPOCH = re.compile(r"\s*(\d{9,10})\s*")
_AFTERNOON = re.compile(r"\b[Pp]\.? ?[Mm]\b|오후|下午|午後|μμ")
_MORNING = re.compile(r"\b[Aa]\.? ?[Mm]\b|오전|上午|午前|πμ")


def _midnight_s(year: int, month: int, day: int) -> float | None:
    try:
        date = datetime.datetime(year + 2000 * (year < 100), month, day, tzinfo=datetime.timezone.utc)
    except ValueError:
        return None
    return date.timestamp() if 1990 <= date.year < 2200 else None


def _readings_of_date(text: str) -> list[float]:
    """Each day that the date could mean, the likelier first."""
    date = _DATE.search(text)
    if date is None:
        return []
    first, second, third = int(date[1]), int(date[3]), int(date[4])
    if len(date[1]) == 4:
        orders = [(first, second, third)]
    else:
        orders = [(third, first, second), (third, second, first)][:: 1 if date[2] == "/" else -1]
    return [day for order in orders if (day := _midnight_s(*order)) is not None]


def starts_with_time(line: str) -> bool:
    return _TIME.search(line.lstrip()[:16]) is not None


class Clock:
    """Follows a log's stamps. Times with no zone are held as if they were UTC."""

    def __init__(self) -> None:
        self.utc_offset_s: int | None = None
        self._days: list[float] = []
        self._day_s = 0.0
        self._seconds: float | None = None  # into the day
        self._running_s = 0.0
        self._wall_s: float | None = None

    def set_date(self, text: str) -> None:
        """From a banner, which begins a new run."""
        self._days, self._seconds = _readings_of_date(text), None
        self._day_s = self._days[0] if self._days else 0.0

    def read(self, text: str) -> tuple[float, float | None] | None:
        """Seconds on a running clock, and the wall time if the date is known. None if it is no stamp."""
        if epoch := _EPOCH.fullmatch(text):
            self.utc_offset_s = 0
            return float(epoch[1]), float(epoch[1])
        # With dots, a date and a time look alike, and the time comes last.
        time = next(reversed(list(_TIME.finditer(text))), None) if len(text) < 80 else None
        if time is None:
            return None
        hour, minute, second = (int(part) for part in time.groups() if part)
        if _AFTERNOON.search(text) or _MORNING.search(text):
            hour = hour % 12 + 12 * bool(_AFTERNOON.search(text))
        if hour > 23 or minute > 59 or second > 60:
            return None
        if (zone := _ZONE.match(text, time.end())) and int(zone[2] or 0) < 24:
            self.utc_offset_s = 0 if zone[4] else int(f"{zone[1]}1") * (3600 * int(zone[2]) + 60 * (int(zone[3]) % 60))
        return self._advance(3600 * hour + 60 * minute + second, _readings_of_date(text[: time.start()]))

    def _advance(self, seconds: float, days: list[float]) -> tuple[float, float | None]:
        passed_midnight = self._seconds is not None and seconds < self._seconds - DAY_S / 4
        if days and days != self._days:
            # 03/04 is undecidable alone, but 04/04 after it settles that it was the third of April.
            follows = [day for day in days if day - DAY_S in self._days]
            self._days, self._day_s = days, (follows or days)[0]
        elif passed_midnight and not days:
            self._day_s += DAY_S
        moved_s = 0.0 if self._seconds is None else seconds - self._seconds + DAY_S * passed_midnight
        wall_s = self._day_s + seconds - (self.utc_offset_s or 0) if self._days else None
        if wall_s is not None and self._wall_s is not None and self.utc_offset_s is not None:
            moved_s = wall_s - self._wall_s  # right even across a change of daylight saving
        self._seconds, self._wall_s = seconds, wall_s
        self._running_s += moved_s
        return self._running_s, wall_s
