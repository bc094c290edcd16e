"""A database's chore fills a log that its clients then write out, so it may go on for seconds with no request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.blame.program import Program
from iotop_sat.measure.usage import Usage

_LOGGING_NOTHING = ("checkpointer", "archiver", "walsender")


class Usages(NamedTuple):
    now: Usage
    lately: Usage  # over policy.MAINTENANCE_SILENT_S
    before: Usage  # the problem


def _bytes_a_commit(name: str, usage: Usage) -> float | None:
    own = usage.by(lambda use: use.name).get(name, Usage())
    commits_per_s = own.only("sync").rate
    return own.only("write").bytes_per_s / commits_per_s if commits_per_s else None


def _has_log_grown(name: str, usages: Usages) -> bool:
    now_bytes, usual_bytes = _bytes_a_commit(name, usages.now), _bytes_a_commit(name, usages.before)
    return now_bytes is not None and usual_bytes is not None and now_bytes > policy.MORE_BYTES_MULTIPLE * usual_bytes


def filling_the_log(named: Sequence[Program], scanned: Sequence[Program], usages: Usages) -> list[Program]:
    """One that was `named` a moment ago and has not ended, or else one that a scan finds dirtying pages."""
    pids = {use.pid for use in usages.lately.uses}
    least_bytes_per_s = (
        policy.NOTICEABLE_SHARE * usages.now.only("write").bytes_per_s
    )  # it dirties about as much as it logs
    lasting = [each for each in named if each.pid in pids]
    dirtying = [
        each for each in scanned if not each.is_device_unknown and (each.write_bytes_per_s or 0) > least_bytes_per_s
    ]
    chores = (each for each in (*lasting, *dirtying) if each.is_maintenance and each.role not in _LOGGING_NOTHING)
    return [worker for worker in chores if _has_log_grown(worker.name, usages)][:1]


def as_of_now(worker: Program, traced: Sequence[Program]) -> Program:
    """With the figures of its own requests, which may be none."""
    silent = Program(worker.name, worker.pid, user=worker.user, unit=worker.unit, is_traced=True, share=0, iops=0)
    present = next((each for each in traced if each.key == worker.key), silent)
    return present._replace(role=worker.role, fills_log=True)
