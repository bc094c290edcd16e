"""Chooses the culprits of a filesystem that is full or filling up."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat import policy
from iotop_sat.data.health import SpaceUser
from iotop_sat.judge.blame.program import Blame, Program


def _claimed_bytes(user: SpaceUser, total_bytes: int) -> int:
    """Return the space that the user is to blame for, or 0. A database's files are large, but that is no fault."""
    if user.is_deleted and user.size_bytes >= policy.DELETED_SHARE * total_bytes:
        return max(user.size_bytes, user.grown_bytes)
    is_main_writer = user.growth_share >= policy.MAIN_SHARE and user.grown_bytes >= policy.FULL_FREE["space"]
    return user.grown_bytes if is_main_writer else 0


def _program(user: SpaceUser) -> Program:
    return Program(
        user.name, user.pid, unit=user.unit, container=user.container, cgroup=user.cgroup, file=user.file, space=user
    )


def blame_for_space(users: Sequence[SpaceUser], total_bytes: int) -> Blame | None:
    if not users:
        return None
    ranked = sorted(users, key=lambda user: (_claimed_bytes(user, total_bytes), user.size_bytes), reverse=True)
    causing = [user for user in ranked if _claimed_bytes(user, total_bytes)]
    others = [user for user in ranked if user not in causing and user.descriptor is not None]
    return Blame(list(map(_program, causing)), [], users=tuple(map(_program, others)))
