"""A few seconds of snapshots as a monitoring plugin's one line and exit status."""

from __future__ import annotations

import enum
import re
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.judge.debouncer import WAITING_SHARE
from iotop_sat.judge.findings import STATE_OF
from iotop_sat.judge.reading import Reading, State
from iotop_sat.judge.snapshot import Scope, Snapshot, concern
from iotop_sat.render.device_reason import reason
from iotop_sat.render.headline import MATERIAL_QUEUE, blame_for, title, verdict
from iotop_sat.render.text import to_ascii
from iotop_sat.render.who import process_name

MAX_DEVICES = 20  # with performance data; Nagios truncates long output


class Status(enum.IntEnum):
    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


class Thresholds(NamedTuple):
    warning_multiple: float | None = None  # None: when the state is saturated or slow
    critical_multiple: float | None = None
    warning_await_ms: float | None = None
    critical_await_ms: float | None = None


def _reaches(readings: Sequence[Reading], figure: str, threshold: float | None) -> bool:
    """In most of the intervals, so that one spike pages nobody."""
    if threshold is None:
        return False
    material = (reading for reading in readings if (reading.queue or 0) >= MATERIAL_QUEUE)
    over = sum(any((getattr(side, figure) or 0) >= threshold for side in reading.directions) for reading in material)
    return over > len(readings) / 2


def _worst(readings: Sequence[Reading]) -> Reading:
    """A watch too short to confirm a state still counts when every interval of it was bad."""
    worst = max(reversed(readings), key=lambda reading: reading.state if reading.state.is_alarm else 0)
    all_bad = all(STATE_OF[each.finding].is_alarm and (each.queue or 0) >= WAITING_SHARE for each in readings)
    return worst._replace(state=STATE_OF[worst.finding]) if all_bad and not worst.state.is_alarm else worst


def _status(state: State, readings: Sequence[Reading], limits: Thresholds) -> Status:
    if state is State.STALLED or any(
        (
            _reaches(readings, "saturation", limits.critical_multiple),
            _reaches(readings, "await_ms", limits.critical_await_ms),
        )
    ):
        return Status.CRITICAL
    by_state = state is State.THROTTLED or (state.is_alarm and limits.warning_multiple is None)
    over = _reaches(readings, "saturation", limits.warning_multiple) or _reaches(
        readings, "await_ms", limits.warning_await_ms
    )
    return Status.WARNING if by_state or over else Status.OK


def _performance_data(reading: Reading, limits: Thresholds) -> list[str]:
    def bounds(warning: float | None, critical: float | None) -> str:
        return ";".join("" if value is None else f"{value:g}" for value in (warning, critical))

    figures = [("util", reading.util_pct, "%;;;0;100"), ("queue", reading.queue, ";;;0")]
    for prefix, side in (("r", reading.read), ("w", reading.write)):
        figures += [
            (f"{prefix}_iops", side.iops, ";;;0"),
            (f"{prefix}_await", side.await_ms, f"ms;{bounds(limits.warning_await_ms, limits.critical_await_ms)};0"),
            (
                f"{prefix}_saturation",
                side.saturation,
                f";{bounds(limits.warning_multiple, limits.critical_multiple)};0",
            ),
        ]
    name = re.sub(r"[^\w.-]", "_", reading.name, flags=re.ASCII)
    return [f"{name}_{label}={value:.3f}{rest}" for label, value, rest in figures if value is not None]


def _describe(reading: Reading, snapshot: Snapshot) -> str:
    blamed = blame_for(reading, snapshot)
    cause = f"; top cause {process_name(blamed.causing[0])}" if blamed and blamed.causing else ""
    return f"{title(reading)} {reading.state.word}: {reason(reading)}{cause}"


def check(snapshots: Sequence[Snapshot], scope: Scope, limits: Thresholds) -> tuple[Status, str]:
    by_device: dict[str, list[Reading]] = {}
    for snapshot in snapshots:
        for reading in scope.watched(snapshot):
            by_device.setdefault(reading.name, []).append(reading)
    last = snapshots[-1]
    worst = map(_worst, by_device.values())
    judged = [(_status(reading.state, by_device[reading.name], limits), reading) for reading in worst]
    failing = sorted((pair for pair in judged if pair[0]), key=lambda pair: (-pair[0], concern(pair[1])))
    if failing:
        status, text = (
            failing[0][0],
            _describe(failing[0][1], last) + f" (and {len(failing) - 1} more)" * (len(failing) > 1),
        )
    else:
        found = verdict(last, scope.watched(last))
        status, text = Status.UNKNOWN if found.state is State.UNKNOWN else Status.OK, found.sentence
    shown = sorted(scope.shown(last), key=concern)[:MAX_DEVICES]
    data = [f"io_load={last.io_load:.3f};;;0"] if last.io_load is not None else []
    data += [item for reading in shown for item in _performance_data(reading, limits)]
    return status, f"{status_line(status, text)} | {' '.join(data)}"


def status_line(status: Status, text: str) -> str:
    return f"IOSAT {status.name} - " + to_ascii(units.printable(text)).replace("|", "/")
