"""Matches the user's targets to the devices of a log or a recording. Nothing is looked up on this machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from iotop_sat.data.events import ClassDeclared, DevicesSeen
from iotop_sat.data.history import FileBegan
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Tick
from iotop_sat.data.settings import DeclaredClass
from iotop_sat.data.targets import Targets, matches_device
from iotop_sat.render.text import listed


def is_path(target: str) -> bool:
    return target.startswith("/") and not target.startswith("/dev/")


def deepest_mount(path: str, points: Iterable[str]) -> str | None:
    return max((point for point in points if f"{path}/".startswith(f"{point.rstrip('/')}/")), key=len, default=None)


def devices_mounted_at(point: str | None, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """Return the topmost devices of the stack that holds the mount.

    Lower devices are left out, because a device also lists the mounts of everything that is built on it.
    """
    holders = [each for each in metadata.values() if point in each.mounts]
    lower = {member for each in holders for member in each.members}
    return [each.name for each in holders if each.name not in lower]


def _devices_matching(target: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    if is_path(target):
        points = (point for each in metadata.values() for point in each.mounts)
        return devices_mounted_at(deepest_mount(target, points), metadata)
    return [name for name in metadata if matches_device(target, metadata[name])]


def targets_in(wanted: Sequence[str], metadata: Mapping[str, DeviceMetadata]) -> Targets | None:
    """Resolve the targets to device names. Each is also kept as a pattern, as `iostat -z` may list a device later."""
    names = {name for target in wanted for name in _devices_matching(target, metadata)}
    return Targets(tuple(sorted(names)), tuple(wanted)) if wanted else None


def with_class(first: Tick, name: DeclaredClass, wanted: Sequence[str]) -> Tick:
    """Add --class to the first tick, which in a recording also describes the devices."""
    metadata = {each.name: each for event in first.events if isinstance(event, DevicesSeen) for each in event.metadata}
    return first._replace(events=(*first.events, ClassDeclared(name, targets_in(wanted, metadata))))


def with_class_after_restarts(ticks: Iterable[Tick], name: DeclaredClass) -> Iterator[Tick]:
    """Add --class to the recorder's history, for the targets that it has been given."""
    for tick in ticks:
        targets = next((each for each in tick.events if isinstance(each, Targets)), None)
        is_due = targets or any(isinstance(each, FileBegan) for each in tick.events)
        yield tick._replace(events=(*tick.events, ClassDeclared(name, targets))) if is_due else tick


class UnmatchedTargets:
    """Tracks the targets that have not matched any device so far."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self.targets = list(wanted)
        self._metadata: Mapping[str, DeviceMetadata] = {}

    def remove_matched(self, metadata: Mapping[str, DeviceMetadata]) -> None:
        if metadata is not self._metadata:
            self._metadata, self.targets = (
                metadata,
                [each for each in self.targets if not _devices_matching(each, metadata)],
            )

    def remarks(self, input_name: str) -> list[str]:
        remark = f"no device in {input_name} matches {', '.join(self.targets)}; it has {listed(sorted(self._metadata))}"
        return [remark] if self.targets else []
