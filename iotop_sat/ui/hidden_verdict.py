"""Hides iosat's conclusions, but not the measurements, while the demo asks the user a question."""

from __future__ import annotations

import math

from iotop_sat.history.trends import HIDDEN, Trend
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State

NOTICE = "The verdict is hidden until you answer, or press Enter."


def _without_state(reading: Reading) -> Reading:
    return reading if reading.is_idle else reading._replace(state=State.UNKNOWN, problems=(), notice=None)


def without_verdict(snapshot: Snapshot) -> Snapshot:
    readings = {name: _without_state(reading) for name, reading in snapshot.readings.items()}
    return snapshot._replace(readings=readings, problems=(), pending=(), entries=())


def trend_without_verdict(trend: Trend) -> Trend:
    return trend._replace(alarm=[alarm if math.isnan(alarm) else HIDDEN for alarm in trend.alarm])
