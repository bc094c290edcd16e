"""A review as a monitoring plugin's status, with the thresholds that the user may set beside it."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat.judge.episodes import Episode
from iotop_sat.judge.problem import Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.review import Outcome, Review
from iotop_sat.judge.rules.latency import Latency
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.policy import MIN_DEPTH


class Status(enum.IntEnum):
    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


class Range(NamedTuple):
    """A threshold, as the monitoring-plugin guidelines have it. Its ends belong to it."""

    low: float
    high: float
    alerts_inside: bool = False

    def alerts_at(self, value: float | None) -> bool:
        return value is not None and (self.low <= value <= self.high) == self.alerts_inside


class Thresholds(NamedTuple):
    warning_multiple: Range | None = None  # in place of iosat's own line for saturated and slow
    critical_multiple: Range | None = None
    warning_await_ms: Range | None = None
    critical_await_ms: Range | None = None


class Breach(NamedTuple):
    """A device that passed one of the user's thresholds."""

    severity: Severity
    reading: Reading  # the last that did


class CheckResult(NamedTuple):
    status: Status
    complaints: list[Episode | Breach]  # worst first
    outcome: Outcome


def _is_over(reading: Reading, multiple: Range | None, await_ms: Range | None) -> bool:
    if (reading.queue or 0) < MIN_DEPTH:
        return False
    if multiple and any(multiple.alerts_at(each.saturation) for each in reading.directions):
        return True
    return await_ms is not None and any(await_ms.alerts_at(each.await_ms) for each in reading.directions)


def _breaches(snapshots: Sequence[Snapshot], scope: Scope, thresholds: Thresholds) -> Iterator[Breach]:
    """A threshold must be passed in most of the intervals, so that one spike pages nobody."""
    levels = (
        (Severity.CRITICAL, thresholds.critical_multiple, thresholds.critical_await_ms),
        (Severity.WARNING, thresholds.warning_multiple, thresholds.warning_await_ms),
    )
    by_device: dict[str, list[Reading]] = {}
    for snapshot in snapshots:
        for reading in scope.watched(snapshot):
            by_device.setdefault(reading.name, []).append(reading)
    for readings in by_device.values():
        for severity, multiple, await_ms in levels:
            over = [reading for reading in readings if _is_over(reading, multiple, await_ms)]
            if len(over) > len(readings) / 2:
                yield Breach(severity, over[-1])
                break


def _is_left_to_the_user(episode: Episode, thresholds: Thresholds) -> bool:
    evidence = episode.worst.evidence
    return (
        thresholds.warning_multiple is not None
        and isinstance(evidence, Latency)
        and evidence.multiple is not None
        and evidence.basis == "baseline"
        and evidence.direction != "flush"
    )


def severity_of(complaint: Episode | Breach) -> Severity:
    return complaint.severity if isinstance(complaint, Breach) else complaint.worst.kind.severity


def run_check(snapshots: Sequence[Snapshot], scope: Scope, thresholds: Thresholds) -> CheckResult:
    review = Review(scope)
    for snapshot in snapshots:
        review.add(snapshot)
    outcome = review.outcome()

    worst_by_subject: dict[str | None, Episode | Breach] = {}
    episodes = [episode for episode in outcome.episodes if not _is_left_to_the_user(episode, thresholds)]
    found: list[Episode | Breach] = [*episodes, *_breaches(snapshots, scope, thresholds)]
    for each in sorted(found, key=severity_of, reverse=True):
        worst_by_subject.setdefault(each.reading.name if isinstance(each, Breach) else each.worst.place, each)
    complaints = list(worst_by_subject.values())

    if complaints:
        status = Status[severity_of(complaints[0]).name]
    else:
        status = Status.UNKNOWN if outcome.doubt or outcome.state is State.UNKNOWN else Status.OK
    return CheckResult(status, complaints, outcome)
