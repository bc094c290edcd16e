"""Chooses what can be done about a problem on this host, best first. `render/actions` turns that into commands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, Union

from iotop_sat import policy
from iotop_sat.data.health import ArraySync, LimitUse
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.causes.rebuild import Rebuild
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.remedies.limit import Limit, filesystem_of, limit_for, process_of, round_rate, with_steady_rates
from iotop_sat.judge.remedies.programs import is_database, may_be_paused

# PostgreSQL processes that run one statement, which can be cancelled without harm to the rest.
_CANCELLABLE_ROLES = (
    "VACUUM",
    "ANALYZE",
    "REINDEX",
    "CLUSTER",
    "COPY",
    "CREATE INDEX",
    "ALTER TABLE",
    "REFRESH MATERIALIZED VIEW",
    "autovacuum worker",
)


class ForProgram(NamedTuple):
    way: Literal["pause", "cancel-query", "spread-checkpoint", "find-query", "end-fstrim", "truncate", "release"]
    program: Program
    pids: tuple[int, ...] = ()


class ForStorage(NamedTuple):
    way: Literal["pause-balance", "pause-btrfs-scrub", "pause-zfs-scrub", "stop-discarding", "thaw"]
    target: str  # a mount point or a pool


class SlowSync(NamedTuple):
    """Slows an md array's rebuild or check."""

    array: str
    sync: ArraySync
    bytes_per_s: int


class LiftLimit(NamedTuple):
    use: LimitUse
    number: str


Remedy = Union[Limit, ForProgram, ForStorage, SlowSync, LiftLimit]


def remedies_for(
    problem: Problem, reading: Reading | None, process_data: ProcessData, previous: tuple[Remedy, ...]
) -> tuple[Remedy, ...]:
    """Return the remedies. `previous` has those of the same incident in the last interval."""
    if problem.is_resolving:
        return previous
    found: list[Remedy] = list(_for_the_cause(problem, process_data, previous))
    blame = problem.blame or Blame([], [])
    if blame.causing and blame.causing[0].space:
        return (*found, *_for_space(problem, blame))
    if problem.cause in ("discards", "rebuild"):  # a cgroup's limit does not apply to these
        return tuple(found)
    own_ways = list(_own_ways(problem, blame))
    found += [each for each in own_ways if each.way != "find-query"]
    if not found and reading and (limit := limit_for(problem, blame, reading, process_data)):
        found.append(with_steady_rates(limit, next((each for each in previous if isinstance(each, Limit)), None)))
    return (*found, *(each for each in own_ways if each.way == "find-query"), *_pauses(blame, process_data))


def _for_the_cause(problem: Problem, process_data: ProcessData, previous: tuple[Remedy, ...]) -> Iterator[Remedy]:
    metadata = process_data.stacks.metadata
    if isinstance(problem.cause_evidence, Rebuild):
        yield from _for_rebuild(problem.cause_evidence, previous)
    elif problem.cause == "discards":
        trimmers = [
            each for each in (problem.blame.causing if problem.blame else ()) if each.name == "fstrim" and each.pid
        ]
        yield from (ForProgram("end-fstrim", each, (each.pid or 0,)) for each in trimmers[:1])
        device = filesystem_of(problem, metadata)
        # XFS ignores a change of this option on a remount.
        can_remount = device and device.filesystem in ("ext4", "f2fs") and "discard" in device.mount_options
        if can_remount and problem.mount and not trimmers:
            yield ForStorage("stop-discarding", problem.mount)
    elif problem.kind.name == "frozen" and problem.mount:
        yield ForStorage("thaw", problem.mount)
    elif isinstance(use := problem.evidence, LimitUse):
        number = metadata[use.device].number if use.device in metadata else None
        if number and use.file and use.cgroup != "/":  # the root has a limit only in a container, which cannot lift it
            yield LiftLimit(use._replace(rate=0, backlog_bytes=0), number)


def _for_rebuild(rebuild: Rebuild, previous: tuple[Remedy, ...]) -> Iterator[Remedy]:
    sync = rebuild.sync
    if sync.speed_limits and sync.bytes_per_s:
        bytes_per_s = round_rate(policy.LIMIT_SHARE * sync.bytes_per_s, is_bytes=True)
        # Keep the first suggestion: once it is followed, the array's own settings are no longer the ones to restore.
        yield next(
            (each for each in previous if isinstance(each, SlowSync)), SlowSync(rebuild.device, sync, bytes_per_s)
        )
    elif sync.action == "scrub":
        yield ForStorage("pause-btrfs-scrub" if rebuild.array.startswith("/") else "pause-zfs-scrub", rebuild.array)


def _own_ways(problem: Problem, blame: Blame) -> Iterator[ForProgram | ForStorage]:
    """Yield the means that the culprit itself offers."""
    if not blame.causing:
        return
    culprit = blame.causing[0]
    if culprit.role == "balance" and problem.mount:
        yield ForStorage("pause-balance", problem.mount)
    elif culprit.role in _CANCELLABLE_ROLES and culprit.pid:
        yield ForProgram("cancel-query", culprit, (culprit.pid,))
    elif culprit.role == "checkpointer":
        yield ForProgram("spread-checkpoint", culprit)
    elif is_database(culprit.name) and culprit.name != "java" and not culprit.role:
        yield ForProgram("find-query", culprit)


def _pauses(blame: Blame, process_data: ProcessData) -> Iterator[Remedy]:
    scan = process_data.who
    family = (each for each in blame.causing if each.family == blame.causing[0].family)
    processes = [process for each in family if scan and (process := process_of(each, scan))]
    if processes and all(may_be_paused(each.parent or each.name, each.is_foreground) for each in processes):
        yield ForProgram("pause", blame.causing[0], tuple(sorted({each.pid for each in processes})))


def _for_space(problem: Problem, blame: Blame) -> Iterator[Remedy]:
    for culprit in blame.causing:
        user = culprit.space
        if user is None or user.descriptor is None:  # it has exited, or has closed the file
            continue
        if user.is_deleted:
            # Any other deleted file may be a temporary file that is in use, and emptying that would corrupt data.
            is_log = user.is_appended and not is_database(user.name)
            yield ForProgram("truncate" if is_log else "release", culprit, (user.pid,))
        elif problem.kind.name == "filling" and may_be_paused(user.name, user.is_foreground):
            yield ForProgram("pause", culprit, (user.pid,))
