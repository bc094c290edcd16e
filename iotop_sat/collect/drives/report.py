"""What a drive says about itself, whichever protocol it was asked in."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.health import DriveLimit, DriveWarning


class DriveReport(NamedTuple):
    warnings: tuple[DriveWarning, ...] = ()
    temperature_c: int | None = None
    media_errors: int | None = None  # in the drive's whole life
    limited_s: tuple[tuple[DriveLimit, float], ...] = ()  # the total time for which each limit has held it back
