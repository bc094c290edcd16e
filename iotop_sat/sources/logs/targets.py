"""What a target means in a log or a recording. Nothing is looked up on this machine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.targets import Targets, is_called


def _holding(path: str, facts: Mapping[str, DeviceFacts]) -> list[str]:
    """The top of the stack, as a device lists the mounts of all that is built on it."""
    points = {
        point for each in facts.values() for point in each.mounts if f"{path}/".startswith(f"{point.rstrip('/')}/")
    }
    holders = [each for each in facts.values() if points and max(points, key=len) in each.mounts]
    lower = {member for each in holders for member in each.members}
    return [each.name for each in holders if each.name not in lower]


def targets_in(wanted: Sequence[str], facts: Mapping[str, DeviceFacts]) -> Targets | None:
    """Each stays a pattern too, as `iostat -z` may name a device only later."""
    names = []
    for target in wanted:
        is_path = target.startswith("/") and not target.startswith("/dev/")
        names += _holding(target, facts) if is_path else [name for name in facts if is_called(target, facts[name])]
    return Targets(tuple(sorted(set(names))), tuple(wanted)) if wanted else None
