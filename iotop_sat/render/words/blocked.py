"""Words for `judge/rules/blocked`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.blocked import BLOCKED, FROZEN, Waiters
from iotop_sat.render.wait_sites import waits_for
from iotop_sat.render.wording import Words


def _who(waiters: Waiters, one_does: str, several_do: str) -> str:
    if waiters.name is None:
        return f"{units.plural(waiters.threads, 'task')} {one_does if waiters.threads == 1 else several_do}"
    if waiters.others:
        return f"{waiters.name} and {units.plural(waiters.others, 'other')} {several_do}"
    return f"{waiters.name} {one_does}"


def _blocked_claim(waiters: Waiters) -> str:
    site = f", waiting for {waits_for(waiters.site)}" if waits_for(waiters.site) else ""
    return f"{_who(waiters, 'stays', 'stay')} blocked{site}, and no device explains it"


def _what_is_hidden(waiters: Waiters) -> list[str]:
    if waiters.name is None:
        return ["only root on the host can see which"]
    return [] if waiters.site else ["only root can see on what, such as a frozen filesystem"]


WORDS = [
    Words(
        FROZEN,
        meaning="a filesystem is frozen, and every write waits",
        next_step="A backup or snapshot tool froze it, and has not thawed it. If none is still at work, "
        "`fsfreeze -u MOUNT` does. Killing the waiting processes will not help.",
        claim=lambda waiters: f"the filesystem is frozen, and {_who(waiters, 'waits', 'wait')} to write",
    ),
    Words(
        BLOCKED,
        meaning="tasks stay blocked on I/O, and nothing that iosat can see explains it",
        next_step="As root, `cat /proc/PID/stack` shows where each one waits, and `dmesg -T` may say why. Suspect "
        "storage that has no row here (FUSE, CIFS, Ceph), a lock, or a cgroup's limit on memory.",
        claim=_blocked_claim,
        details=_what_is_hidden,
        adjective="holding tasks up",
    ),
]
