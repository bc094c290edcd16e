"""The word and the colour of each state, which are the same in the verdict, the table and the charts."""

from __future__ import annotations

from iotop_sat.history import trends
from iotop_sat.judge.assessment import Assessment, Conclusion
from iotop_sat.judge.problem import Kind, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import State
from iotop_sat.render.text import ALARMING, BUSY, CHART, CRITICAL, DOUBTFUL, FAINT, GOOD, PENDING, WARNING, Span

# These are not a `State`, because scripts know only the released ones. They see "busy" for both.
PENDING_ALERT: Span = ("PENDING", PENDING)
OWN_SWEEP: Span = ("TESTING", BUSY)

_STATE_ROLES = {
    State.IDLE: FAINT,
    State.OK: GOOD,
    State.UNKNOWN: DOUBTFUL,
    State.BUSY: BUSY,
    State.FAILING: CRITICAL,
    State.STALLED: CRITICAL,
}
_POINT_ROLES = {
    trends.HIDDEN: CHART,
    trends.ARCHIVED: FAINT,
    trends.QUEUEING: BUSY,
    trends.UNSURE: DOUBTFUL,
    trends.ABOUT_TO_ALERT: PENDING,
    trends.ALERTING: ALARMING,
    trends.STUCK: ALARMING,
}


def role_of_state(state: State) -> str:
    return _STATE_ROLES.get(state, WARNING)


def role_of_kind(kind: Kind) -> str:
    return CRITICAL if kind.severity is Severity.CRITICAL else WARNING


def role_of_point(alarm: float) -> str:
    """Return the role for a chart's bar, given the point's `Trend.alarm`."""
    return _POINT_ROLES.get(alarm, GOOD)


def device_state(reading: Reading) -> Span:
    """Return the device's state. Alerts are in capitals, so that they stand out without colour."""
    state = reading.state
    if state.is_alarm:
        return state.name, role_of_state(state)
    return (PENDING_ALERT[0].lower(), PENDING) if reading.has_pending_alert else (state.word, role_of_state(state))


def verdict_state(assessment: Assessment) -> Span:
    """Return the overall state. If that would put OK beside a problem such as a full filesystem, return its kind."""
    if assessment.problems and not assessment.state.is_alarm:
        return assessment.problems[0].kind.name.upper(), WARNING
    if assessment.conclusion is Conclusion.PENDING:
        return PENDING_ALERT
    if assessment.conclusion is Conclusion.OWN_SWEEP:
        return OWN_SWEEP
    return assessment.state.name, role_of_state(assessment.state)
