"""Text for `judge/rules/filesystems`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.filesystems import CORRUPT, FILLING, FULL, READ_ONLY, Corruption, Shortage, StoppedFilesystem
from iotop_sat.render.wording import Words


def _stopped_claim(stopped: StoppedFilesystem) -> str:
    what = "has shut down" if stopped.is_shut_down else "has turned read-only"
    return f"its {stopped.filesystem} filesystem {what} after an error, and every write fails"


def _full_claim(shortage: Shortage) -> str:
    if shortage.resource == "inodes":
        return f"all {units.count(shortage.total)} inodes are in use, so no file can be created"
    return f"no space is left ({units.size(shortage.free)} free of {units.size(shortage.total)})"


def _full_details(shortage: Shortage) -> list[str]:
    has_reserve = shortage.reserved > shortage.total / 200
    return [f"Only root may use the last {units.size(shortage.reserved)}"] if has_reserve else []


def _filling_claim(shortage: Shortage) -> str:
    amount = units.size if shortage.resource == "space" else units.count
    time_left = units.duration(max(1, shortage.seconds_until_full or 0))
    return (
        f"at this rate it runs out of {shortage.resource} in about {time_left} "
        f"({amount(shortage.free)} free, falling by {amount(shortage.shrinking_per_s)} a second)"
    )


def _how_to_free_space(shortage: Shortage) -> str:
    if shortage.resource == "inodes":
        return "Find the directory with the most files (`du -x --inodes`), and remove those that are not needed."
    return (
        "Find what is large with `du -xh`, and remove or move some of it, or grow the filesystem. Never delete a "
        "database's log by hand. Only root can see other users' writers, and their deleted files."
    )


def _corruption_claim(corruption: Corruption) -> str:
    if corruption.data_errors:
        return f"it has {units.plural(corruption.data_errors, 'data error')} that it cannot repair"
    return "its filesystem has found damaged metadata, so some files may be unreadable"


def _corruption_next_step(corruption: Corruption) -> str:
    if corruption.data_errors:
        return "`zpool status -v` lists the damaged files. Restore them from a backup, and check the disks."
    return "Read `dmesg -T` for disk errors, and copy off what you need. Then unmount it and run `xfs_repair`."


WORDS = [
    Words(
        CORRUPT,
        meaning="a filesystem has found damage that it cannot repair",
        next_step=_corruption_next_step,
        claim=_corruption_claim,
    ),
    Words(
        READ_ONLY,
        meaning="a filesystem stopped taking writes after an error",
        next_step="Find the first error in `dmesg -T`, and fix the disk or its path first. Then stop the programs "
        "that use the filesystem, unmount it, and check it (fsck, xfs_repair). Do not just remount it read-write.",
        claim=_stopped_claim,
    ),
    Words(FULL, "a filesystem has no space or no inodes left", _how_to_free_space, _full_claim, _full_details),
    Words(
        FILLING,
        "a filesystem will soon have no space or no inodes",
        _how_to_free_space,
        _filling_claim,
        adjective="filling up",
    ),
]
