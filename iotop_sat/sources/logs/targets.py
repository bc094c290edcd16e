"""What a target means in a log or a recording. Nothing is looked up on this machine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from iotop_sat.data.events import ClassDeclared, DeclaredClass, DevicesSeen
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Tick
from iotop_sat.data.targets import Targets, is_called
from iotop_sat.sources.logs.reader import listed


def _holding(path: str, facts: Mapping[str, DeviceFacts]) -> list[str]:
    """The top of the stack, as a device lists the mounts of all that is built on it."""
    points = {
        point for each in facts.values() for point in each.mounts if f"{path}/".startswith(f"{point.rstrip('/')}/")
    }
    holders = [each for each in facts.values() if points and max(points, key=len) in each.mounts]
    lower = {member for each in holders for member in each.members}
    return [each.name for each in holders if each.name not in lower]


def _devices_meant_by(target: str, facts: Mapping[str, DeviceFacts]) -> list[str]:
    is_path = target.startswith("/") and not target.startswith("/dev/")
    return _holding(target, facts) if is_path else [name for name in facts if is_called(target, facts[name])]


def targets_in(wanted: Sequence[str], facts: Mapping[str, DeviceFacts]) -> Targets | None:
    """Each stays a pattern too, as `iostat -z` may name a device only later."""
    names = {name for target in wanted for name in _devices_meant_by(target, facts)}
    return Targets(tuple(sorted(names)), tuple(wanted)) if wanted else None


def with_class(first: Tick, name: DeclaredClass, wanted: Sequence[str]) -> Tick:
    """Add --class to the first tick, which in a recording also describes the devices."""
    facts = {each.name: each for event in first.events if isinstance(event, DevicesSeen) for each in event.facts}
    return first._replace(events=(*first.events, ClassDeclared(name, targets_in(wanted, facts))))


class Unmatched:
    """Owns the targets that no device has matched so far."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self.targets = list(wanted)
        self._facts: Mapping[str, DeviceFacts] = {}

    def try_on(self, facts: Mapping[str, DeviceFacts]) -> None:
        if facts is not self._facts:
            self._facts, self.targets = facts, [each for each in self.targets if not _devices_meant_by(each, facts)]

    def remarks(self, input_name: str) -> list[str]:
        remark = f"no device in {input_name} matches {', '.join(self.targets)}; it has {listed(sorted(self._facts))}"
        return [remark] if self.targets else []
