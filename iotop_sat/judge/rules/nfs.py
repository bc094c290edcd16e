"""Signals an NFS server that does not respond. NFS has no in-flight count, so the stall rule misses this."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import NFS_CALLS, NfsCalls
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.rules.stall import STALLED


class UnresponsiveServer(NamedTuple):
    server: str
    unanswered: int


def _allowed_silence_s(calls: NfsCalls, observation: Observation) -> float:
    """Return how long a server may be silent. A single call may be a COMMIT, which takes longer the more it covers.

    The kernel does not show what kind a call is until it completes, but counts uncommitted data as writeback.
    """
    if calls.unanswered > 1:
        return policy.STALLED_S
    commit_s = (observation.system.writeback_bytes or 0) / policy.SLOWEST_BYTES_PER_MS / 1000
    return min(policy.MAX_COMMIT_S, policy.SINGLE_CALL_S + commit_s)


def find(observation: Observation) -> Iterator[Problem]:
    """Yield one signal per unresponsive server, covering all of its mounts."""
    record = NFS_CALLS.get(observation.records) or ()
    waiting = (each for each in record if each.unanswered)
    silent = [each for each in waiting if each.silent_s >= _allowed_silence_s(each, observation) - policy.JITTER_S]
    for server in dict.fromkeys(each.server for each in silent):
        first, *others = sorted((each for each in silent if each.server == server), key=lambda each: each.device)
        yield Problem(
            STALLED,
            UnresponsiveServer(server, first.unanswered),
            since=observation.period.ended.earlier_by(max(first.silent_s, observation.period.elapsed_s)),
            device=first.device,
            cause="device",
            excess_depth=first.unanswered,
            felt_on=tuple(each.device for each in others),
        )


RULE = Rule(find)
