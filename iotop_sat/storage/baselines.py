"""Stores saved baselines in one JSON file, keyed by stable device identity. See docs/internals/formats.md.

Everything here can block on the state directory's disk, so call it in a child process.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Optional

from iotop_sat.base.errors import IosatError
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.events import BaselinesSet
from iotop_sat.measure.baseline import with_baseline
from iotop_sat.storage import codec
from iotop_sat.storage.folder import Folder, open_directory
from iotop_sat.storage.ownership import acting_as, can_act_as, non_root_owner_of

VERSION = 1
FILE = "baselines.json"
MAX_BYTES = 16 << 20  # far larger than any real baselines file; keeps a wrong file from filling memory


class SavedDevice(NamedTuple):
    """The baselines and capacity that are saved for one device."""

    identity: str  # stays the same across reboots
    name: str  # the device's kernel name when it was saved
    baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None


class _Stored(NamedTuple):
    """One device's entry in the file.

    Cache flush baselines have a separate key, so that an older iosat that does not support them can read the rest.
    """

    identity: str
    name: str
    baselines: tuple[Baseline, ...] = ()
    flush_baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None

    @classmethod
    def of(cls, saved: SavedDevice) -> _Stored:
        return cls(
            identity=saved.identity,
            name=saved.name,
            baselines=tuple(each for each in saved.baselines if each.direction != "flush"),
            flush_baselines=tuple(each for each in saved.baselines if each.direction == "flush"),
            capacity=saved.capacity,
        )

    def as_saved(self) -> SavedDevice:
        return SavedDevice(self.identity, self.name, self.baselines + self.flush_baselines, self.capacity)


def merged(old: SavedDevice, new: SavedDevice) -> SavedDevice:
    """Combine two entries for a device. A new baseline replaces any old one for a similar workload."""
    baselines = old.baselines
    for baseline in new.baselines:
        baselines = with_baseline(baselines, baseline)
    return new._replace(baselines=baselines, capacity=new.capacity or old.capacity)


class BaselineStore:
    """Reads and updates one baselines file, under a lock. In another user's directory, root acts as that user."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.path = os.path.join(folder, FILE)
        self.warning: str | None = None  # a message for the user, set when a damaged file has been renamed

    def load(self) -> dict[str, SavedDevice]:
        """Return the saved entries by device identity. A damaged file is renamed and treated as empty."""
        owner = non_root_owner_of(self._folder)
        try:
            with contextlib.suppress(ValueError), acting_as(owner if can_act_as(owner) else None):
                return self._read()
            with acting_as(owner), self._locked() as folder:
                return self._read_or_set_aside(folder)
        except OSError as error:
            raise IosatError(
                f"cannot use {self.path}: {error.strerror}; set XDG_STATE_HOME to another directory"
            ) from None

    def save(self, identities: Sequence[str], new: BaselinesSet) -> None:
        """Save `new` under the first identity, merged with the entries that were saved under any of `identities`."""
        with self._editing() as saved:
            device = SavedDevice(identities[0], new.device, new.baselines, new.capacity)
            for identity in identities:
                device = merged(saved.pop(identity, SavedDevice(identity, new.device)), device)
            saved[device.identity] = device

    def clear(self, identities: Collection[str] | None) -> set[str]:
        """Delete the entries of these devices, or all entries for None. Return the identities that were deleted."""
        if not self.load():
            return set()
        with self._editing() as saved:
            removed = {identity for identity in saved if identities is None or identity in identities}
            for identity in removed:
                del saved[identity]
        return removed

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Folder]:
        with open_directory(self._folder, new_mode=0o700) as folder:
            lock = folder.open("lock", os.O_WRONLY | os.O_CREAT)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield folder
            finally:
                os.close(lock)

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, SavedDevice]]:
        """Yield the entries for editing, and then write them back.

        The lock is held throughout, so that two iosat processes do not overwrite each other's changes.
        """
        try:
            with acting_as(non_root_owner_of(self._folder)), self._locked() as folder:
                saved = self._read_or_set_aside(folder)
                yield saved
                document = {"version": VERSION, "devices": codec.encode(tuple(map(_Stored.of, saved.values())))}
                name = folder.walk(FILE, None, stop_at_parent=True)  # the file may be the user's own symbolic link
                folder.replace(name, json.dumps(document, indent=1).encode() + b"\n", durable=True)
        except OSError as error:
            raise IosatError(
                f"cannot save to {self._folder}: {error.strerror}; set XDG_STATE_HOME to a writable directory"
            ) from None

    def _read(self) -> dict[str, SavedDevice]:
        try:
            with open(self.path, "rb") as file:
                document = json.loads(file.read(MAX_BYTES))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except RecursionError:
            raise ValueError("nested too deeply") from None
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise IosatError(f"{self.path} is from a newer iosat (version {version}); upgrade to use it")
        if version != VERSION:
            raise ValueError("no version")
        devices = codec.decode(tuple[_Stored, ...], document.get("devices"))
        return {stored.identity: stored.as_saved() for stored in devices}

    def _read_or_set_aside(self, folder: Folder) -> dict[str, SavedDevice]:
        try:
            return self._read()
        except ValueError:
            backup_name = f"{FILE}.damaged-{time.time_ns()}"
            os.rename(FILE, backup_name, src_dir_fd=folder.descriptor, dst_dir_fd=folder.descriptor)
            self.warning = (
                f"the saved baselines were damaged and have been moved to {os.path.join(self._folder, backup_name)}"
            )
            return {}
