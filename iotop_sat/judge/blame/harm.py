"""Works out how much a problem hurts each victim, by comparing its traced latency with that from before the problem."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat import policy
from iotop_sat.data.traced_io import Operation
from iotop_sat.judge.blame.program import Blame, Harm, Program
from iotop_sat.judge.tolerances import breaches
from iotop_sat.measure.usage import Usage

MAX_HARMS = 3


def usage_of(victim: Program | Harm, usage: Usage) -> Usage:
    """Return the I/O that the victim's processes waited for. They do not wait for writeback."""
    own = [use for use in usage.uses if use.name == victim.name and not use.writeback]
    return Usage([use for use in own if not (use.container and victim.container) or use.container == victim.container])


def _operation_of(usage: Usage) -> Operation:
    """Return the operation to quote: fsync if the program calls it, since its clients wait for that."""
    if usage.only("sync").uses:
        return "sync"
    return "read" if usage.only("read").waiting >= usage.only("write").waiting else "write"


def _harm(victim: Program, intervals: Sequence[Usage], before: Usage) -> Harm | None:
    recent = usage_of(victim, Usage([use for usage in intervals for use in usage.uses]))
    operation = _operation_of(recent)
    # Use the last interval that has any. Over several, many fast calls would hide the few slow ones.
    means_ms = (usage_of(victim, usage).only(operation).latencies.mean_ms for usage in reversed(intervals))
    latency_ms, before_ms = (
        next(filter(None, means_ms), None),
        usage_of(victim, before).only(operation).latencies.mean_ms,
    )
    if latency_ms is None or latency_ms < policy.QUEUEING_MULTIPLE * (before_ms or 0):
        return None
    breach = next((breach for _, breach in breaches(recent)), None)
    return Harm(victim.name, victim.container, victim.unit, operation, latency_ms, before_ms, breach)


def _victims(blame: Blame) -> list[Program]:
    """Return one process for each program that is known to wait for the device.

    A heavy user counts if it commits, because its clients then wait too.
    """
    committers = (each for each in blame.users if each.is_traced and each.commits)
    known = (each for each in (*committers, *blame.waiting) if not (each.kernel_thread or each.is_device_unknown))
    return list({(each.name, each.container): each for each in known}.values())


def measured_harms(blame: Blame, intervals: Sequence[Usage], before: Usage) -> tuple[Harm, ...]:
    """Return the victims whose latency is known and has risen. Those that break a limit or call fsync come first."""
    culprits = {each.key for each in blame.causing}

    def without_culprits(usage: Usage) -> Usage:
        return Usage([use for use in usage.uses if (use.name, use.pid) not in culprits])

    intervals, before = list(map(without_culprits, intervals)), without_culprits(before)
    harms = filter(None, (_harm(victim, intervals, before) for victim in _victims(blame)))
    return tuple(sorted(harms, key=lambda harm: (harm.breach is None, harm.operation != "sync"))[:MAX_HARMS])


def who_is_hurt(blame: Blame | None) -> list[Harm]:
    """Return the measured harms or, if there are none, the victims without figures."""
    if blame is None:
        return []
    return list(blame.harms) or [Harm(each.name, each.container, each.unit) for each in _victims(blame)]
