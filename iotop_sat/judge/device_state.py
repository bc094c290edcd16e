"""Derives each device's state from its alerts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from iotop_sat.judge.alerts import Alert, AlertState
from iotop_sat.judge.problem import Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import UNMEASURED, Finding, State
from iotop_sat.measure.instants import Period


def with_alerts(
    readings: Mapping[str, Reading],
    problems: Sequence[Problem],
    pending: Sequence[Problem],
    alerts: Sequence[Alert],
    signals: Sequence[Problem],
    period: Period,
    previous: Mapping[str, Reading],
) -> dict[str, Reading]:
    """Return the readings with their states set.

    The order of precedence is: a problem, an inconclusive result, a pending alert, and then queueing.
    """
    by_device: dict[str, list[Problem]] = {}
    for problem in problems:
        for name in problem.devices:
            by_device.setdefault(name, []).append(problem)
    shown = [alert.problem for alert in alerts if _is_shown_notice(alert, period, previous)]
    in_order = sorted([*shown, *(each for each in pending if each.kind.propagates_up)], key=_precedence)
    notices = {name: notice for notice in in_order for name in notice.devices}
    active = (
        each for each in alerts if each.signal.kind.family == "latency" and (each.is_listed or each.is_recent(period))
    )
    alerting = {name for alert in active for name in alert.signal.devices}

    updated = dict(readings)
    for name in {*by_device, *notices, *alerting, *(each.device or "" for each in signals)} & readings.keys():
        reading = _with_state(readings[name], tuple(by_device.get(name, ())), notices.get(name), previous.get(name))
        updated[name] = reading._replace(is_alerting=name in alerting)
    return updated


def _is_shown_notice(alert: Alert, period: Period, previous: Mapping[str, Reading]) -> bool:
    """Return whether the alert is a notice that should set its device's state.

    An inconclusive result is shown while it is still pending, unless the device was OK in the previous interval. That
    keeps one odd interval from flipping the state.
    """
    signal = alert.signal
    if signal.kind.severity is not Severity.NOTICE or alert.is_listed:
        return signal.kind.severity is Severity.NOTICE
    if alert.state is not AlertState.PENDING or signal.kind.family != "doubt" or not alert.is_recent(period):
        return False
    last = previous.get(signal.device or "")
    return not signal.is_burst and (last is None or last.state is not State.OK)


def _precedence(notice: Problem) -> tuple[bool, bool]:
    return notice.kind.family == "doubt", notice.kind.delays_programs


def _with_state(
    reading: Reading, problems: tuple[Problem, ...], notice: Problem | None, last: Reading | None
) -> Reading:
    stated = next((each for each in problems if each.kind.state), None)
    if stated and stated.kind.state and (stated.kind.propagates_up or stated.kind.state.rank > reading.state.rank):
        reading = reading._replace(problems=problems, state=stated.kind.state, onset=stated.began)
        is_silent_server = reading.state is State.STALLED and reading.metadata.kind == "nfs"
        # NFS counts a call only when it completes, so the queue depth of an unresponsive server is unknown.
        return reading._replace(queue_depth=None) if is_silent_server else reading
    if reading.finding in UNMEASURED:
        return reading._replace(problems=problems)
    if notice:
        state = State.BUSY if notice.kind.delays_programs else notice.kind.state or reading.state
        onset = last.onset if last and last.state is state else notice.since
        return reading._replace(problems=problems, notice=notice, state=state, onset=onset)
    if reading.finding.state is State.STALLED:
        return reading._replace(problems=problems, finding=Finding.OUTSTANDING)
    is_unconfirmed = reading.finding.state.rank > State.OK.rank
    return reading._replace(problems=problems, finding=Finding.BURST if is_unconfirmed else reading.finding)
