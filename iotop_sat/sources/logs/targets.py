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


def _devices_holding(path: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    """Return the topmost devices of the stack that holds the path.

    Lower devices are left out, because a device also lists the mounts of everything that is built on it.
    """
    points = {
        point for each in metadata.values() for point in each.mounts if f"{path}/".startswith(f"{point.rstrip('/')}/")
    }
    holders = [each for each in metadata.values() if points and max(points, key=len) in each.mounts]
    lower = {member for each in holders for member in each.members}
    return [each.name for each in holders if each.name not in lower]


def _devices_matching(target: str, metadata: Mapping[str, DeviceMetadata]) -> list[str]:
    is_path = target.startswith("/") and not target.startswith("/dev/")
    return (
        _devices_holding(target, metadata)
        if is_path
        else [name for name in metadata if matches_device(target, metadata[name])]
    )


def targets_in(wanted: Sequence[str], metadata: Mapping[str, DeviceMetadata]) -> Targets | None:
    """Resolve the targets to device names. Each is also kept as a pattern, as `iostat -z` may list a device later."""
    names = {name for target in wanted for name in _devices_matching(target, metadata)}
    return Targets(tuple(sorted(names)), tuple(wanted)) if wanted else None


def with_class(first: Tick, name: DeclaredClass, wanted: Sequence[str]) -> Tick:
    """Add --class to the first tick, which in a recording also describes the devices."""
    metadata = {each.name: each for event in first.events if isinstance(event, DevicesSeen) for each in event.metadata}
    return first._replace(events=(*first.events, ClassDeclared(name, targets_in(wanted, metadata))))


def with_class_after_restarts(ticks: Iterable[Tick], name: DeclaredClass, wanted: Sequence[str]) -> Iterator[Tick]:
    for tick in ticks:
        yield with_class(tick, name, wanted) if any(isinstance(each, FileBegan) for each in tick.events) else tick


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
