"""Which of a device's users cause its trouble, and which only suffer it. When in doubt, nobody is named."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.blame.program import Program, by_family


class _Family(NamedTuple):
    """Processes of one name and role, which may make a load together that none makes alone."""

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
    """Heaviest first."""
    working = (each for each in programs if each.name and each.share and not each.is_agent)
    families = by_family(each for each in working if each.has_grown is not False)
    return sorted(map(_Family, families.values()), key=lambda family: -family.share)


def _before_committers(families: list[_Family]) -> list[_Family]:
    """Those that commit wait for everybody's writes, and hold the device's time while they do."""
    others = [family for family in families if not family.commits]
    least_share = policy.MAINTENANCE_SHARE if others and others[0].is_maintenance else policy.NOTICEABLE_SHARE
    return others if others and others[0].share >= least_share else families


def _traced_newcomers(suspects: list[_Family]) -> list[_Family]:
    heaviest = suspects[0]
    heavy = [family for family in suspects if family.share >= policy.MAIN_SHARE * heaviest.share]
    least = policy.MAINTENANCE_SHARE if heaviest.is_maintenance else policy.GROWN_SHARE
    return heavy if sum(family.share for family in heavy) >= least else []


def _is_plainly_the_load(suspects: list[_Family], families: list[_Family]) -> bool:
    """Of the heaviest. Victims hold the device's time too: a crowd does, and so do small requests behind large."""
    heaviest, is_crowd = suspects[0], len(suspects[0].members) > 1
    has_rival = any(family.share >= policy.NOTICEABLE_SHARE for family in suspects[1:])
    large = (family for family in families if family.is_bulk and family.share >= policy.MAIN_SHARE * heaviest.share)
    if (is_crowd and has_rival) or (not heaviest.is_bulk and any(large)):
        return False
    committing_share = sum(family.share for family in families if family not in suspects)
    holds_committers_up = heaviest.is_bulk and heaviest.share + committing_share >= policy.DOMINANT_SHARE
    has_another_sign = holds_committers_up or (heaviest.is_known_to_have_grown and not is_crowd)
    return heaviest.share >= (policy.LIKELY_SHARE if has_another_sign and not has_rival else policy.DOMINANT_SHARE)


def _accounting_for_it(families: list[_Family]) -> list[_Family]:
    suspects = _before_committers(families)
    if not suspects:
        return []
    if suspects[0].is_known_to_have_grown and suspects[0].members[0].is_traced:
        return _traced_newcomers(suspects)
    return suspects[:1] if _is_plainly_the_load(suspects, families) else []


def _members_of(families: list[_Family]) -> list[Program]:
    named = []
    for family in families:
        heaviest_share = max(member.share or 0 for member in family.members)
        named += [member for member in family.members if (member.share or 0) >= policy.MAIN_SHARE * heaviest_share]
    return named


def of_overload(programs: Sequence[Program]) -> list[Program]:
    return _members_of(_accounting_for_it(_suspects(programs)))


def of_slowness(programs: Sequence[Program]) -> list[Program]:
    """A few huge requests make others wait with hardly any queue. Otherwise a slow device's users are its victims."""
    heavy = _accounting_for_it(_suspects(programs))
    named = _members_of([family for family in heavy if family.is_bulk and family.is_known_to_have_grown])
    # A program that uses AIO never blocks, so it is not among the victims.
    sharers = (each for each in programs if each not in named and (each.share or 0) >= policy.NOTICEABLE_SHARE)
    holds_others_up = any(not program.kernel_thread for program in (*victims(programs, named), *sharers))
    return named if holds_others_up else []


def without_a_past(suspects: list[Program], programs: Sequence[Program], is_overload_shown: bool) -> list[Program]:
    """Return the suspects that can be named when the problem was there at launch, so that no load was seen to change.

    A disk's only user is as likely to be the victim of a disk that has turned slow. So is its heaviest user, unless
    the disk is shown to be overloaded, or that user is new or moves data in bulk.
    """
    families = {each.family for each in suspects}
    others = [each for each in programs if each.name and not each.kernel_thread and each.family not in families]
    if not any(each.share or each.waiting or each.blocked_threads for each in others):
        return []
    kin = [each for each in programs if each.family in families]
    files = [each.file for each in kin if each.commits]
    if len(set(files)) < len(files):  # each writes out what the others have put in their shared log
        return []
    is_new = all(each.is_new for each in suspects) and not any(each.is_new for each in others)
    return suspects if is_overload_shown or is_new or (suspects and _Family(suspects).is_bulk) else []


_REBUILDERS = re.compile(r"md\w+_(resync|reshape)|btrfs")


def behind(cause: str | None, programs: Sequence[Program]) -> list[Program]:
    """Those that discard, or that run an array's own pass. One that swaps may only have lost its memory to another."""
    if cause == "discards":
        return [each for each in programs if each.discards and not each.kernel_thread]
    return [each for each in programs if cause == "rebuild" and _REBUILDERS.fullmatch(each.name)]


MAX_VICTIMS = 12


def victims(programs: Sequence[Program], causing: Sequence[Program] = ()) -> list[Program]:
    """Users' processes come before the kernel's, and those known to be on the device first."""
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
