"""The devices that the user asked to watch."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

from iotop_sat.data.facts import DeviceFacts


def is_called(pattern: str, facts: DeviceFacts) -> bool:
    """Whether a name, a path in /dev or a glob means this device."""
    pattern = pattern.removeprefix("/dev/").removeprefix("mapper/")
    return fnmatchcase(facts.name, pattern) or (facts.label is not None and fnmatchcase(facts.label, pattern))


class Targets(NamedTuple):
    devices: tuple[str, ...] = ()  # what the targets meant at launch; empty when there were none
    globs: tuple[str, ...] = ()  # these also match devices that appear later

    def include(self, facts: DeviceFacts) -> bool:
        return facts.name in self.devices or any(is_called(glob, facts) for glob in self.globs)
