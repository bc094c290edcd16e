"""The settings from the configuration file that affect a verdict. They are recorded, so that a replay is exact."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, Optional

from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.targets import matches_device

THEMES = ("dark", "light", "high-contrast", "terminal")
DeclaredClass = Literal["nvme", "ssd", "cloud", "hdd"]


class Settings(NamedTuple):
    """Every name here may be a glob."""

    classes: tuple[tuple[str, DeclaredClass], ...] = ()  # (device, class); the last match wins
    hidden: tuple[str, ...] = ()  # devices
    full: tuple[str, ...] = ()  # mount points
    limits: tuple[str, ...] = ()  # cgroups, units or containers

    def hides(self, device: DeviceMetadata) -> bool:
        return any(matches_device(pattern, device) for pattern in self.hidden)

    def expects_full(self, mount: str) -> bool:
        return _matches([mount], self.full)

    def expects_limit(self, *names: Optional[str]) -> bool:
        return _matches(filter(None, names), self.limits)


def _matches(names: Iterable[str], patterns: tuple[str, ...]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)
