"""Builds the status, text and performance data of `iosat check`, following the monitoring-plugin guidelines.

The status comes from the problems that iosat detected, and from any thresholds that the user set.
"""

from __future__ import annotations

import enum
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.judge.episodes import Episode
from iotop_sat.judge.problem import Severity
from iotop_sat.judge.reading import Reading, worst_device_first
from iotop_sat.judge.review import Review, ReviewResult
from iotop_sat.judge.rules.latency import Latency
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.measure.stack import Stacks
from iotop_sat.measure.usage import Usage
from iotop_sat.policy import MIN_DEPTH
from iotop_sat.render.actions import current_undos, plain_action_lines, specific_actions
from iotop_sat.render.device_reason import reason
from iotop_sat.render.elsewhere import LABEL, describe_lead
from iotop_sat.render.headline import headline
from iotop_sat.render.outcome import culprit_title
from iotop_sat.render.problems import device_title, problem_line
from iotop_sat.render.text import to_ascii
from iotop_sat.render.timeline import describe_failure
from iotop_sat.render.unseen import unseen_sentence


class Status(enum.IntEnum):
    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


class Range(NamedTuple):
    """A threshold range, as defined by the monitoring-plugin guidelines. Both ends are inclusive."""

    low: float
    high: float
    alerts_inside: bool = False

    def alerts_at(self, value: float | None) -> bool:
        return value is not None and (self.low <= value <= self.high) == self.alerts_inside


class Thresholds(NamedTuple):
    warning_multiple: Range | None = None  # replaces iosat's built-in threshold for SATURATED and SLOW
    critical_multiple: Range | None = None
    warning_await_ms: Range | None = None
    critical_await_ms: Range | None = None
    warning_fsync_ms: Range | None = None  # for the p99 of all traced fsyncs during the check
    critical_fsync_ms: Range | None = None


class Breach(NamedTuple):
    """A device that crossed one of the user's thresholds."""

    severity: Severity
    reading: Reading  # the last reading that crossed the threshold
    fsync_p99_ms: float | None = None  # set if this is what crossed it


class CheckResult(NamedTuple):
    status: Status
    issues: list[Episode | Breach]  # one for each affected device or mount, worst first
    outcome: ReviewResult
    fsync_p99s_ms: Mapping[str, float]


def _is_over(reading: Reading, multiple: Range | None, await_ms: Range | None) -> bool:
    """Return whether a reading crosses either threshold. A nearly idle device never does."""
    if (reading.queue_depth or 0) < MIN_DEPTH:
        return False
    if multiple and any(multiple.alerts_at(each.saturation) for each in reading.directions):
        return True
    return await_ms is not None and any(await_ms.alerts_at(each.await_ms) for each in reading.directions)


def _breaches(snapshots: Sequence[Snapshot], scope: Scope, thresholds: Thresholds) -> Iterator[Breach]:
    """Yield the devices that crossed a threshold in more than half of the intervals, so one spike pages nobody."""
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


def _fsync_p99s_ms(snapshots: Sequence[Snapshot], scope: Scope) -> dict[str, float]:
    """Return the p99 of the traced fsyncs during the whole check, for each device that had any."""
    uses = [use for snapshot in snapshots for span in snapshot.traced_intervals[-1:] for use in span.traced.uses]
    last, syncs = snapshots[-1], Usage(uses).only("sync")
    stacks = Stacks(last.metadata)
    p99s_ms = {}
    for reading in scope.watched(last) if syncs.uses else ():
        layers = {reading.name, *stacks.above(reading.name)}
        own = Usage([use for use in syncs.uses if use.device in layers])
        if (p99_ms := own.latencies.percentile_ms(99)) is not None:
            p99s_ms[reading.name] = min(p99_ms, max(use.slowest_ms for use in own.uses))
    return p99s_ms


def _fsync_breaches(p99s_ms: Mapping[str, float], last: Snapshot, thresholds: Thresholds) -> Iterator[Breach]:
    levels = ((Severity.CRITICAL, thresholds.critical_fsync_ms), (Severity.WARNING, thresholds.warning_fsync_ms))
    for name, p99_ms in p99s_ms.items():
        for severity, threshold in levels:
            if threshold and threshold.alerts_at(p99_ms):
                yield Breach(severity, last.readings[name], p99_ms)


def _is_overridden_by_threshold(episode: Episode, thresholds: Thresholds) -> bool:
    """Return whether -w replaces this problem: read or write latency that is high compared with the baseline."""
    evidence = episode.worst.evidence
    return (
        thresholds.warning_multiple is not None
        and isinstance(evidence, Latency)
        and evidence.multiple is not None
        and evidence.basis == "baseline"
        and evidence.direction != "flush"
    )


def severity_of(issue: Episode | Breach) -> Severity:
    return issue.severity if isinstance(issue, Breach) else issue.worst.kind.severity


def run_check(snapshots: Sequence[Snapshot], scope: Scope, thresholds: Thresholds) -> CheckResult:
    review = Review(scope)
    for snapshot in snapshots:
        review.add(snapshot)
    outcome = review.outcome()

    worst_by_subject: dict[str | None, Episode | Breach] = {}
    episodes = [episode for episode in outcome.episodes if not _is_overridden_by_threshold(episode, thresholds)]
    p99s_ms = _fsync_p99s_ms(snapshots, scope)
    breaches = (*_breaches(snapshots, scope, thresholds), *_fsync_breaches(p99s_ms, snapshots[-1], thresholds))
    found: list[Episode | Breach] = [*episodes, *breaches]
    for each in sorted(found, key=severity_of, reverse=True):
        worst_by_subject.setdefault(each.reading.name if isinstance(each, Breach) else each.worst.place, each)
    issues = list(worst_by_subject.values())

    if issues:
        status = Status[severity_of(issues[0]).name]
    else:
        status = Status.UNKNOWN if outcome.doubt or outcome.state is State.UNKNOWN else Status.OK
    return CheckResult(status, issues, outcome, p99s_ms)


MAX_DEVICES = 20  # limits the devices in the performance data, because Nagios truncates long output
MAX_PREFIX_LENGTH = 15  # leaves 4 of 19 characters, which is enough to tell `_r_await` from `_r_iops`


def _as_range(threshold: Range | None) -> str:
    """Format a threshold in the range syntax of performance data.

    >>> [_as_range(Range(*each)) for each in ((0, 3), (2.5, math.inf), (-math.inf, 1e7), (0, 3, True))]
    ['3', '2.5:', '~:10000000', '@0:3']
    """
    if threshold is None:
        return ""
    low, high = (f"{end:f}".rstrip("0").rstrip(".") for end in threshold[:2])
    if threshold.low == 0 and threshold.high < math.inf and not threshold.alerts_inside:
        return high
    return f"{'@' * threshold.alerts_inside}{low}:{high}".replace("-inf", "~").replace("inf", "")


def _bounds(warning: Range | None, critical: Range | None) -> str:
    return f"{_as_range(warning)};{_as_range(critical)}"


def _label_prefix(device: str) -> str:
    """Return the start of a device's labels. Graphing tools keep only 19 characters, which must tell all labels apart.

    >>> _label_prefix("nvme0n1"), _label_prefix("files.example.org:/srv/data")
    ('nvme0n1', '_srv_data_ba81c')
    """
    name = re.sub(r"[^\w.-]", "_", device, flags=re.ASCII)
    if len(name) <= MAX_PREFIX_LENGTH:
        return name
    digest = f"_{zlib.crc32(ascii(device).encode()):08x}"[:6]
    return name[len(digest) - MAX_PREFIX_LENGTH :] + digest


def _performance_data(reading: Reading, fsync_p99_ms: float | None, thresholds: Thresholds) -> list[str]:
    await_bounds = _bounds(thresholds.warning_await_ms, thresholds.critical_await_ms)
    multiple_bounds = _bounds(thresholds.warning_multiple, thresholds.critical_multiple)
    figures = [("util", reading.util_pct, "%;;;0;100"), ("queue", reading.queue_depth, ";;;0")]
    for prefix, direction in (("r", reading.read), ("w", reading.write)):
        figures += [
            (f"{prefix}_iops", direction.iops, ";;;0"),
            (f"{prefix}_await", direction.await_ms, f"ms;{await_bounds};0"),
            (f"{prefix}_saturation", direction.saturation, f";{multiple_bounds};0"),
        ]
    figures.append(
        ("fsync_p99", fsync_p99_ms, f"ms;{_bounds(thresholds.warning_fsync_ms, thresholds.critical_fsync_ms)};0")
    )
    name = _label_prefix(reading.name)
    return [f"{name}_{label}={value:.3f}{rest}" for label, value, rest in figures if value is not None]


def _describe(issue: Episode | Breach) -> str:
    if isinstance(issue, Breach):
        reading = issue.reading
        why = reason(reading) if issue.fsync_p99_ms is None else f"fsync p99 is {units.latency(issue.fsync_p99_ms)}"
        return f"{device_title(reading)} is past the {issue.severity.word} threshold: {why}"
    cause = f"; top cause {culprit_title(issue.culprit)}" if issue.culprit else ""
    return problem_line(issue.worst) + cause


def _status_text(result: CheckResult, verbosity: int) -> str:
    if result.issues and verbosity:
        return "; ".join(map(_describe, result.issues))
    if result.issues:
        worst, *others = result.issues
        return _describe(worst) + (f" (and {len(others)} more)" if others else "")
    outcome = result.outcome
    if outcome.failed_rule:
        return describe_failure(outcome.failed_rule)
    if outcome.doubt:
        return f"{device_title(outcome.doubt.reading)}: {reason(outcome.doubt.reading)}"
    if outcome.episodes:
        return f"within the given thresholds, although {_describe(outcome.episodes[0])}"
    assessment, origin = outcome.assessment, outcome.last.origin
    leads = (f"{LABEL}: {describe_lead(lead, origin)}." for lead in assessment.leads[:1])
    return " ".join(filter(None, (headline(assessment, outcome.last), *leads, unseen_sentence(origin))))


def _details(result: CheckResult, scope: Scope, verbosity: int) -> list[str]:
    """Return the lines after the first. The guidelines limit -v to one line, and allow more from -vv."""
    if verbosity < 2:
        return []
    last = result.outcome.last
    readings = sorted(scope.watched(last) if verbosity > 2 else scope.shown(last), key=worst_device_first)
    remedies = [each for issue in result.issues if isinstance(issue, Episode) for each in issue.remedies[:1]]
    return [
        *map(_describe, result.issues),
        *plain_action_lines(specific_actions(remedies, last.origin)),
        *plain_action_lines(current_undos(result.outcome.assessment, last.origin), "Undo"),
        *(f"{device_title(reading)}: {reading.state.word}, {reason(reading)}" for reading in readings),
    ]


def check(
    snapshots: Sequence[Snapshot], scope: Scope, thresholds: Thresholds, verbosity: int = 0, notices: Sequence[str] = ()
) -> tuple[Status, str]:
    """Return the plugin's exit status and its complete output."""
    result, last = run_check(snapshots, scope, thresholds), snapshots[-1]
    data = [f"io_load={last.io_load:.3f};;;0"] if last.io_load is not None else []
    for reading in sorted(scope.shown(last), key=worst_device_first)[:MAX_DEVICES]:
        data += _performance_data(reading, result.fsync_p99s_ms.get(reading.name), thresholds)
    if (thresholds.warning_fsync_ms or thresholds.critical_fsync_ms) and not result.fsync_p99s_ms:
        notices = [*notices, "no fsync was seen, so the fsync thresholds were not tested"]
    text = _status_text(result, verbosity) + "".join(f" ({notice})" for notice in notices[: None if verbosity else 1])
    line = " | ".join(filter(None, (f"IOSAT {result.status.name} - {_sanitise(text)}", " ".join(data))))
    return result.status, "\n".join([line, *map(_sanitise, _details(result, scope, verbosity))])


def _sanitise(text: str) -> str:
    """Return printable ASCII without `|`, which would mark the start of the performance data."""
    return to_ascii(units.printable(text)).replace("|", "/")
