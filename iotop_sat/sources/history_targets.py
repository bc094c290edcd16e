"""Follows the user's targets through the recorder's history, in which disks change names and mounts come and go.

A name means the disk that has it now. A path means the deepest mount point above it that the history knows.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence

from iotop_sat.base.errors import IosatError
from iotop_sat.data.events import DevicesSeen
from iotop_sat.data.history import FileBegan, Incident, LevelsLearned
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Sample
from iotop_sat.data.targets import Targets, matches_device
from iotop_sat.judge.scope import incidents_on
from iotop_sat.measure.instants import Span
from iotop_sat.render.text import listed
from iotop_sat.sources.logs.targets import deepest_mount, devices_mounted_at, is_path
from iotop_sat.storage.flight import files
from iotop_sat.storage.flight.catalog import Catalog


def _latest_metadata(catalog: Catalog) -> dict[str, DeviceMetadata]:
    for file in reversed(catalog.files):
        with contextlib.suppress(OSError):
            content = files.unpack(files.read_bytes(os.path.join(catalog.folder, file.name.text)))
            if seen := [each for each in files.events_tagged(content, "DevicesSeen") if isinstance(each, DevicesSeen)]:
                return {device.name: device for each in seen for device in each.metadata}
    return {}


class HistoryTargets:
    def __init__(self, wanted: Sequence[str], catalog: Catalog) -> None:
        """Raise IosatError if a target matches nothing in the history."""
        self._latest, self._names_now = _latest_metadata(catalog), catalog.index.latest_names()
        self._patterns = tuple(each for each in wanted if not is_path(each))
        known = {name: DeviceMetadata(name) for name in self._names_now.values()} | self._latest
        points = {mount for each in known.values() for mount in each.mounts}
        points.update(each.mount for each in catalog.incidents(Span()) if each.mount)
        mounts = {path: deepest_mount(path, points) for path in wanted if is_path(path)}
        self._mounts = tuple(filter(None, mounts.values()))
        unmatched = [path for path, mount in mounts.items() if mount is None]
        unmatched += [name for name in self._patterns if not any(matches_device(name, each) for each in known.values())]
        if unmatched:
            raise IosatError(f"no device in {catalog.folder} matches {unmatched[0]}; it has {listed(sorted(known))}")
        self._metadata: dict[str, DeviceMetadata] = {}
        self._renamed: dict[str, str] = {}

    @property
    def title(self) -> str:
        return " and ".join([*self._patterns, *(f"the filesystem {mount}" for mount in self._mounts)])

    def incidents_among(self, incidents: Sequence[Incident]) -> list[Incident]:
        return incidents_on(Targets(self._mounted(self._latest), self._patterns, self._mounts), incidents, self._latest)

    def begin_file(self, content: files.Content) -> None:
        learned = (each for each in files.events_tagged(content, "LevelsLearned") if isinstance(each, LevelsLearned))
        self._renamed = {each.device: self._names_now.get(each.identity or "", each.device) for each in learned}

    def with_targets(self, sample: Sample) -> Sample:
        """Add the targets under their names at the time, whenever the devices have changed."""
        seen = [device for each in sample.events if isinstance(each, DevicesSeen) for device in each.metadata]
        is_restart = any(isinstance(each, FileBegan) for each in sample.events)
        if not (seen or is_restart):
            return sample
        self._metadata = ({} if is_restart else self._metadata) | {each.name: each for each in seen}
        devices = (*self._mounted(self._metadata), *self._named(self._metadata.values()))
        # `mounts` is never empty, because that would mean every device. A name there matches nothing.
        return sample._replace(events=(*sample.events, Targets(devices, mounts=(*self._patterns, *self._mounts))))

    def _mounted(self, metadata: Mapping[str, DeviceMetadata]) -> tuple[str, ...]:
        return tuple(name for mount in self._mounts for name in devices_mounted_at(mount, metadata))

    def _named(self, devices: Iterable[DeviceMetadata]) -> list[str]:
        as_now = {each.name: each._replace(name=self._renamed.get(each.name, each.name)) for each in devices}
        return [name for name, each in as_now.items() if any(matches_device(glob, each) for glob in self._patterns)]
