"""Text for `judge/rules/blocked`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.blocked import BLOCKED, FROZEN, Waiters
from iotop_sat.render.wait_sites import waits_for
from iotop_sat.render.wording import Words


def _tasks(waiters: Waiters, singular: str, plural: str) -> str:
    """Name the waiting tasks, followed by the form of the verb that fits their number."""
    if waiters.name is None:
        return f"{units.plural(waiters.threads, 'task')} {singular if waiters.threads == 1 else plural}"
    if waiters.others:
        return f"{waiters.name} and {units.plural(waiters.others, 'other')} {plural}"
    return f"{waiters.name} {singular}"


def _blocked_claim(waiters: Waiters) -> str:
    site = f" on {waits_for(waiters.site)}" if waits_for(waiters.site) else ""
    return f"{_tasks(waiters, 'is', 'are')} blocked{site}, and no disk's counters explain it"


def _what_is_hidden(waiters: Waiters) -> list[str]:
    if waiters.name is None:
        return ["Run iosat as root on the host to see which tasks"]
    return [] if waiters.site else ["Run iosat as root to see what blocks it, such as a frozen filesystem"]


WORDS = [
    Words(
        FROZEN,
        meaning="a filesystem is frozen, and every write to it blocks",
        next_step="A backup or snapshot tool froze it, and has not thawed it. If no such tool is still running, "
        "thaw it with `fsfreeze -u MOUNT`. Killing the waiting processes will not help.",
        claim=lambda waiters: f"{_tasks(waiters, 'is', 'are')} waiting to write to the frozen filesystem",
    ),
    Words(
        BLOCKED,
        meaning="tasks stay blocked on I/O, and nothing that iosat can see explains it",
        next_step="As root, `cat /proc/PID/stack` shows where each one waits, and `dmesg -T` may say why. Suspect "
        "storage that iosat does not list (FUSE, CIFS, Ceph), a lock, or a cgroup's memory limit.",
        claim=_blocked_claim,
        details=_what_is_hidden,
        adjective="blocking tasks",
    ),
]
