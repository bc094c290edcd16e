"""The role that a state or a kind of problem is shown in."""

from __future__ import annotations

from iotop_sat.judge.problem import Kind, Severity
from iotop_sat.judge.states import State
from iotop_sat.render.text import CRITICAL, FAINT, GOOD, NOTICE, PLAIN, WARNING

_STATE_ROLES = {
    State.IDLE: FAINT,
    State.OK: GOOD,
    State.UNKNOWN: PLAIN,
    State.BUSY: NOTICE,
    State.FAILING: CRITICAL,
    State.STALLED: CRITICAL,
}


def role_of_state(state: State) -> str:
    return _STATE_ROLES.get(state, WARNING)


def role_of_kind(kind: Kind) -> str:
    return CRITICAL if kind.severity is Severity.CRITICAL else WARNING
