"""Format wall-clock times in the time zone of the machine that was measured."""

from __future__ import annotations

import datetime

from iotop_sat.base import units
from iotop_sat.data.metadata import Origin
from iotop_sat.measure.instants import Instant


def moment_of(wall_s: float | None, utc_offset_s: int | None) -> datetime.datetime | None:
    """Return None if the time is unknown or out of range. The result has no time zone if the offset is unknown."""
    if wall_s is None:
        return None
    try:
        zone = datetime.timezone(datetime.timedelta(seconds=utc_offset_s or 0))
        moment = datetime.datetime.fromtimestamp(wall_s, zone)
    except (OverflowError, OSError, ValueError):
        return None
    return moment.replace(tzinfo=None) if utc_offset_s is None else moment


def iso(wall_s: float | None, origin: Origin) -> str | None:
    moment = moment_of(wall_s, origin.utc_offset_s) if origin.has_dates else None
    return moment.isoformat(timespec="milliseconds") if moment else None


def time_of_day(at: Instant, origin: Origin) -> str:
    """Return "14:02:11", or an interval number such as "#35" for a log without timestamps."""
    moment = moment_of(at.wall_s, origin.utc_offset_s)
    return f"{moment:%H:%M:%S}" if moment else f"#{at.clock_s:.0f}"


def utc(at: Instant, origin: Origin) -> str:
    known = origin.utc_offset_s is not None
    moment = moment_of(at.wall_s, 0 if known else None)
    if moment is None:
        return f"interval {at.clock_s:.0f}"
    date = f"{moment:%Y-%m-%d} " if origin.has_dates else ""
    return f"{date}{moment:%H:%M:%S} " + ("UTC" if known else "(log time)")


def age(then_s: float | None, now_s: float | None) -> str:
    if then_s is None or now_s is None or now_s < then_s - 1:
        return ""
    return "just now" if now_s - then_s < 60 else f"{units.duration(now_s - then_s)} ago"
