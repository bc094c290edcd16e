"""Finds a database's maintenance worker, such as VACUUM, that causes load through the log.

The clients write the log out when they commit, so the worker itself may make no request for seconds.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.blame.program import Program
from iotop_sat.measure.usage import Usage

_NON_LOGGING_ROLES = ("checkpointer", "archiver", "walsender")


class Usages(NamedTuple):
    now: Usage
    recent: Usage  # over policy.MAINTENANCE_SILENT_S
    before: Usage  # from before the problem began


def _bytes_per_commit(name: str, usage: Usage) -> float | None:
    own = usage.by(lambda use: use.name).get(name, Usage())
    commits_per_s = own.only("sync").rate
    return own.only("write").bytes_per_s / commits_per_s if commits_per_s else None


def _has_log_grown(name: str, usages: Usages) -> bool:
    now_bytes, usual_bytes = _bytes_per_commit(name, usages.now), _bytes_per_commit(name, usages.before)
    return now_bytes is not None and usual_bytes is not None and now_bytes > policy.MORE_BYTES_MULTIPLE * usual_bytes


def log_filling_workers(named: Sequence[Program], scanned: Sequence[Program], usages: Usages) -> list[Program]:
    """Return at most one maintenance worker of a database whose commits have grown in size.

    Prefer a worker in `named`, the previous culprits, that is still active. Otherwise take one that is dirtying pages.
    """
    pids = {use.pid for use in usages.recent.uses}
    # A worker dirties about as many bytes as it logs, so it must dirty a noticeable share of the device's writes.
    min_bytes_per_s = policy.NOTICEABLE_SHARE * usages.now.only("write").bytes_per_s
    still_active = [each for each in named if each.pid in pids]
    dirtying = [
        each for each in scanned if not each.is_device_unknown and (each.write_bytes_per_s or 0) > min_bytes_per_s
    ]
    workers = (
        each for each in (*still_active, *dirtying) if each.is_maintenance and each.role not in _NON_LOGGING_ROLES
    )
    return [worker for worker in workers if _has_log_grown(worker.name, usages)][:1]


def with_current_figures(worker: Program, traced: Sequence[Program]) -> Program:
    """Return the worker with the figures of its own traced requests, or with zeros if it made none."""
    silent = Program(worker.name, worker.pid, user=worker.user, unit=worker.unit, is_traced=True, share=0, iops=0)
    present = next((each for each in traced if each.key == worker.key), silent)
    return present._replace(role=worker.role, container=worker.container, cgroup=worker.cgroup, fills_log=True)
