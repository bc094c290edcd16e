"""Signals a drive that reports a fault of its own. A clean report proves nothing, so it never clears a drive."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import DRIVES, DriveWarning
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule

DRIVE_HEALTH = Kind("drive-health", Severity.WARNING)


class DriveFault(NamedTuple):
    warnings: tuple[DriveWarning, ...]
    new_media_errors: int
    temperature_c: int | None
    age_s: float  # since the drive was asked


def find(observation: Observation) -> Iterator[Problem]:
    began = observation.period.began
    for drive in DRIVES.get(observation.records) or ():
        if drive.has_fault:
            fault = DriveFault(drive.warnings, drive.new_media_errors, drive.temperature_c, drive.age_s)
            # A fault in the first report was there before iosat started, although the report takes a few samples.
            is_from_launch = drive.measured_s is None and began.clock_s < policy.FRESH_ANSWER_S
            since = began.earlier_by(began.clock_s) if is_from_launch else began
            yield Problem(DRIVE_HEALTH, fault, since, drive.device, cause="device", felt_on=drive.other_namespaces)


RULE = Rule(find)
