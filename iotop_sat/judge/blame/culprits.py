"""Separates the programs that cause a device's problem from its victims. When in doubt, no culprit is named."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.blame.program import Blame, Program, by_family
from iotop_sat.measure.cgroup_paths import is_within, unit_of


class _Family(NamedTuple):
    """Processes with the same name and role. Together they may cause a load that none of them causes alone."""

    members: list[Program]

    @property
    def share(self) -> float:
        return sum(member.share or 0 for member in self.members)

    @property
    def commits(self) -> bool:
        return any(member.commits for member in self.members)

    @property
    def is_known_to_have_grown(self) -> bool:
        return all(member.has_grown for member in self.members)

    @property
    def is_maintenance(self) -> bool:
        return self.members[0].is_maintenance

    @property
    def is_bulk(self) -> bool:
        requests = sum(member.iops or 0 for member in self.members)
        moved_bytes_per_s = sum(member.moved_bytes_per_s for member in self.members)
        return any(member.writeback for member in self.members) or moved_bytes_per_s >= policy.BULK_BYTES * requests > 0


def _suspects(programs: Sequence[Program]) -> list[_Family]:
    """Return the families that could be culprits, heaviest first."""
    working = (each for each in programs if each.name and each.share and not each.works_for_others)
    families = by_family(each for each in working if each.has_grown is not False)
    return sorted(map(_Family, families.values()), key=lambda family: -family.share)


def _without_committers(families: list[_Family]) -> list[_Family]:
    """Return only the families that do not commit, if one of them is heavy enough. Otherwise return all families.

    A program that commits waits for everyone's writes, which inflates its share of disk time.
    """
    others = [family for family in families if not family.commits]
    min_share = policy.MAINTENANCE_SHARE if others and others[0].is_maintenance else policy.NOTICEABLE_SHARE
    return others if others and others[0].share >= min_share else families


def _traced_newcomers(suspects: list[_Family]) -> list[_Family]:
    heaviest = suspects[0]
    heavy = [family for family in suspects if family.share >= policy.MAIN_SHARE * heaviest.share]
    min_share = policy.MAINTENANCE_SHARE if heaviest.is_maintenance else policy.GROWN_SHARE
    return heavy if sum(family.share for family in heavy) >= min_share else []


def _is_clear_culprit(suspects: list[_Family], families: list[_Family]) -> bool:
    """Return whether the heaviest suspect is clearly the culprit.

    Victims can have a large share too: many processes with one name, or small requests queued behind large requests.
    """
    heaviest, is_multi_process = suspects[0], len(suspects[0].members) > 1
    has_rival = any(family.share >= policy.NOTICEABLE_SHARE for family in suspects[1:])
    large = (family for family in families if family.is_bulk and family.share >= policy.MAIN_SHARE * heaviest.share)
    if (is_multi_process and has_rival) or (not heaviest.is_bulk and any(large)):
        return False
    committing_share = sum(family.share for family in families if family not in suspects)
    delays_committers = heaviest.is_bulk and heaviest.share + committing_share >= policy.DOMINANT_SHARE
    has_another_sign = delays_committers or (heaviest.is_known_to_have_grown and not is_multi_process)
    return heaviest.share >= (policy.LIKELY_SHARE if has_another_sign and not has_rival else policy.DOMINANT_SHARE)


def _responsible_families(families: list[_Family]) -> list[_Family]:
    """Return the families that account for the load, or an empty list if that is unclear."""
    suspects = _without_committers(families)
    if not suspects:
        return []
    if suspects[0].is_known_to_have_grown and suspects[0].members[0].is_traced:
        return _traced_newcomers(suspects)
    return suspects[:1] if _is_clear_culprit(suspects, families) else []


def _members_of(families: list[_Family]) -> list[Program]:
    named = []
    for family in families:
        heaviest_share = max(member.share or 0 for member in family.members)
        named += [member for member in family.members if (member.share or 0) >= policy.MAIN_SHARE * heaviest_share]
    return named


def of_overload(programs: Sequence[Program]) -> list[Program]:
    """Return the culprits of a saturated device."""
    return _members_of(_responsible_families(_suspects(programs)))


def of_slowness(programs: Sequence[Program]) -> list[Program]:
    """Return the culprits of a slow device. Usually there are none, and all of its programs are victims.

    The exception is a new load of very large requests, which delays other programs with hardly any queue.
    """
    heavy = _responsible_families(_suspects(programs))
    named = _members_of([family for family in heavy if family.is_bulk and family.is_known_to_have_grown])
    # A program that uses AIO never blocks, so it is not among the victims.
    sharers = (each for each in programs if each not in named and (each.share or 0) >= policy.NOTICEABLE_SHARE)
    delays_others = any(not program.kernel_thread for program in (*victims(programs, named), *sharers))
    return named if delays_others else []


def filter_at_launch(suspects: list[Program], programs: Sequence[Program], is_overload_shown: bool) -> list[Program]:
    """Return the suspects that can be named for a problem present at launch, when no change of load was seen.

    A disk's only program may just as well be the victim of a slow disk. The same holds for its heaviest program, unless
    the disk is known to be overloaded, or that program is new or moves data in bulk.
    """
    families = {each.family for each in suspects}
    others = [each for each in programs if each.name and not each.kernel_thread and each.family not in families]
    if not any(each.share or each.waiting or each.blocked_threads for each in others):
        return []
    relatives = [each for each in programs if each.family in families]
    files = [each.file for each in relatives if each.commits]
    if len(set(files)) < len(files):  # they share a log, and each writes out the others' records
        return []
    is_new = all(each.is_new for each in suspects) and not any(each.is_new for each in others)
    return suspects if is_overload_shown or is_new or (suspects and _Family(suspects).is_bulk) else []


_REBUILDERS = re.compile(r"md\w+_(resync|reshape)|btrfs")
_DELETERS = ("rm", "unlink")


def of_cause(cause: str | None, programs: Sequence[Program]) -> list[Program]:
    """Return the programs that issue the discards or run the rebuild.

    Swapping has no culprit, because the program that swaps may have lost its memory to another program.
    """
    if cause == "discards":
        # With the `discard` mount option, the kernel issues them for the files that a program deletes.
        discarding = [each for each in programs if each.discards and not each.kernel_thread]
        deleting = (each for each in programs if each.name in _DELETERS and not each.is_device_unknown)
        return discarding or [each._replace(deletes=True) for each in deleting]
    return [each for each in programs if cause == "rebuild" and _REBUILDERS.fullmatch(each.name)]


MAX_VICTIMS = 12  # keeps the list short; the victims that wait least are dropped


def victims(programs: Sequence[Program], causing: Sequence[Program] = ()) -> list[Program]:
    """Return the programs that wait for the device: user processes first, and then by known device and time waited."""
    short_lived_children = {program.family for program in causing if program.parent}
    named = {program.key for program in causing}
    waiting = [
        program
        for program in programs
        if program.name
        and program.key not in named
        and program.family not in short_lived_children
        and (program.blocked_threads or program.waiting >= policy.VICTIM_WAITING_SHARE)
    ]
    waiting.sort(key=lambda program: (program.kernel_thread, program.is_device_unknown, -program.waiting))
    return waiting[:MAX_VICTIMS]


def _may_be_the_culprit(program: Program, blame: Blame) -> bool:
    if program.kernel_thread or not program.name:
        return False
    if blame.cgroup and program.cgroup:
        return is_within(program.cgroup, blame.cgroup.path)
    if program.share is None:  # a traced program with no share has completed nothing
        return not blame.is_traced
    return program.share >= policy.NOTICEABLE_SHARE


def with_heavy_users(blame: Blame, programs: Sequence[Program], earlier_users: Sequence[Program] = ()) -> Blame:
    """If no culprit is named, list the programs that may be one as users, and not as victims.

    Whoever overloads a disk also waits for it the most, so waiting alone does not make a program a victim.
    """
    if blame.causing:
        return blame
    waiting = {each.key for each in blame.waiting}
    active = (each for each in programs if each.share or each.key in waiting)
    users = {each.key: each for each in active if _may_be_the_culprit(each, blame)}
    users |= {each.key: each for each in earlier_users}
    return blame._replace(
        waiting=[each for each in blame.waiting if each.key not in users], users=tuple(users.values())[:MAX_VICTIMS]
    )


def within_cgroup(blame: Blame, cgroup: str) -> Blame:
    """Keep only the victims in a throttled cgroup, if any are known to be in it. Its limit delays nobody else."""
    inside = [
        each
        for each in blame.waiting
        if (is_within(each.cgroup, cgroup) if each.cgroup else each.unit == unit_of(cgroup))
    ]
    return blame._replace(waiting=inside or [each for each in blame.waiting if not each.cgroup])
