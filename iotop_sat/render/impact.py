"""Says who a problem hurts and how much, who has recovered, and which fsyncs were the slowest."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat import policy
from iotop_sat.base import units
from iotop_sat.data.health import LimitUse
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.blame.program import Harm
from iotop_sat.judge.recovery import Recovery
from iotop_sat.judge.slowest_fsyncs import ProgramFsyncs
from iotop_sat.render import times
from iotop_sat.render.limits import describe_rate, limited_owner
from iotop_sat.render.owners import in_owner

OPERATIONS = {"sync": "fsync", "read": "read", "write": "write", "discard": "discard"}


def _title(victim: Harm | ProgramFsyncs) -> str:
    return victim.name + in_owner(victim.container, None)


def describe_harm(harm: Harm) -> str:
    """Return a sentence such as "postgres fsyncs take 20ms, up from 2.0ms". The harm must have figures."""
    subject = f"{harm.name} {OPERATIONS[harm.operation or 'read']}s{in_owner(harm.container, None)}"
    before = "" if harm.before_ms is None else f", up from {units.latency(harm.before_ms)}"
    limit = f", which is too slow for {harm.breach.program}" if harm.breach else ""
    return f"{subject} take {units.latency(harm.latency_ms)}{before}{limit}"


def describe_waiters(hurt: list[Harm]) -> str:
    first, *others = map(_title, hurt)
    rest = others[0] if len(others) == 1 else f"{len(others)} other programs"
    return f"It delays {first} and {rest}" if others else f"It delays {first}"


def describe_recovery(recovery: Recovery) -> str:
    victim = recovery.victim
    if recovery.now_ms is None or victim.operation is None:
        return f"{recovery.problem.device}, which was delaying {_title(victim)}, has recovered"
    latencies = f"{units.latency(recovery.now_ms)}, down from {units.latency(victim.latency_ms)}"
    return f"{_title(victim)} has recovered: its {OPERATIONS[victim.operation]}s take {latencies}"


def describe_held(use: LimitUse) -> str:
    return f"{limited_owner(use)} is held at its limit of {describe_rate(use.kind, use.limit)}"


def describe_slowest_fsync(program: ProgramFsyncs, origin: Origin) -> str:
    call, limit = program.slowest[0], units.latency(policy.LONG_FSYNC_MS)
    long_calls = f", and {program.long_calls} of {program.calls} took over {limit}" if program.long_calls else ""
    slowest = f"{units.latency(call.latency_ms)} at {times.utc(call.at, origin)}"
    return f"{_title(program)} on {program.device}, {slowest}{long_calls}"


def notable_fsync_lines(slowest: Sequence[ProgramFsyncs], origin: Origin) -> list[str]:
    """Return a line for the slowest traced fsync, if it was slow enough to matter."""
    notable = (each for each in slowest[:1] if each.slowest[0].latency_ms >= policy.NOTABLE_FSYNC_MS)
    return [f"Slowest fsync: {describe_slowest_fsync(each, origin)}" for each in notable]
