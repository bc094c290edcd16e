"""Times as people type them: `03:10`, `yesterday 03:10`, `2h ago`, or ISO 8601."""

from __future__ import annotations

import datetime
import re
from typing import NamedTuple

from iotop_sat.base.units import DAY_S, HOUR_S, MINUTE_S

EXAMPLES = "03:10, 'yesterday 03:10', '2h ago' or 2024-03-14T03:10"
_CLOCK = re.compile(r"(?:(today|yesterday)\b\s*)?(?:([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?)?")
_AMOUNT = r"(\d{1,6}(?:\.\d{1,6})?)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*"
_AGO = re.compile(f"(?:{_AMOUNT}){{1,4}}ago")
_UNIT_S = {"s": 1, "m": MINUTE_S, "h": HOUR_S, "d": DAY_S, "w": 7 * DAY_S}
_YEARS = range(1971, 9000)  # safely within what `datetime` can convert in any time zone


class TypedTime(NamedTuple):
    """A time whose day or time zone may depend on what it is applied to. One of the first three fields is set."""

    ago_s: float | None = None
    moment: datetime.datetime | None = None
    clock: datetime.time | None = None
    days_ago: int | None = None  # the day of `clock`, if one was given

    @property
    def is_time_of_day(self) -> bool:
        return self.clock is not None and self.days_ago is None

    def latest(self, now_s: float, zone: datetime.tzinfo | None = None) -> float:
        """Return the wall time. A time of day is its latest occurrence. Without `zone`, use this machine's."""
        if not self.is_time_of_day:
            return self._exact(now_s, zone)
        today_s = self._on_day_of(now_s, 0, zone)
        return today_s if today_s <= now_s else self._on_day_of(now_s, -1, zone)

    def first_from(self, start_s: float, now_s: float, zone: datetime.tzinfo | None = None) -> float:
        """Return the wall time. A time of day is its first occurrence from `start_s`."""
        if not self.is_time_of_day:
            return self._exact(now_s, zone)
        same_day_s = self._on_day_of(start_s, 0, zone)
        return same_day_s if same_day_s >= start_s else self._on_day_of(start_s, 1, zone)

    def _exact(self, now_s: float, zone: datetime.tzinfo | None) -> float:
        if self.moment:
            return self.moment.replace(tzinfo=self.moment.tzinfo or zone).timestamp()
        return now_s - self.ago_s if self.ago_s is not None else self._on_day_of(now_s, -(self.days_ago or 0), zone)

    def _on_day_of(self, wall_s: float, days: int, zone: datetime.tzinfo | None) -> float:
        day = datetime.datetime.fromtimestamp(wall_s, zone).date() + datetime.timedelta(days)
        return datetime.datetime.combine(day, self.clock or datetime.time(), zone).timestamp()


def parse_time(text: str) -> TypedTime | None:
    """Return None if the text is not a time.

    >>> parse_time("1h 30m ago").ago_s, parse_time("yesterday 3:10").days_ago, parse_time("noon")
    (5400.0, 1, None)
    """
    text = text.strip().lower()
    if text == "now" or _AGO.fullmatch(text):
        return TypedTime(ago_s=sum(float(number) * _UNIT_S[unit[0]] for number, unit in re.findall(_AMOUNT, text)))
    if text and (found := _CLOCK.fullmatch(text)):
        hour, minute, second = map(int, found.groups("0")[1:])
        days_ago = None if found[1] is None else int(found[1] == "yesterday")
        return TypedTime(clock=datetime.time(hour, minute, second), days_ago=days_ago)
    try:
        moment = datetime.datetime.fromisoformat(re.sub(r"\s*(z|utc)$", "+00:00", text))
    except ValueError:
        return None
    return TypedTime(moment=moment) if moment.year in _YEARS else None
