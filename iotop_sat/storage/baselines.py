"""Saved baselines: one JSON file, by stable device identity. docs/formats.md describes it.

Everything here can block on the state directory's disk, so it is called in a child process.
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
from iotop_sat.storage.folder import Folder, folder_at
from iotop_sat.storage.ownership import acting_as, can_act_as, other_owner_of

VERSION = 1
FILE = "baselines.json"
MAX_BYTES = 16 << 20  # far beyond any real file, so that a wrong one cannot fill memory


class Saved(NamedTuple):
    """All that is kept of one device."""

    identity: str  # outlasts a reboot
    name: str  # what the kernel called the device at the time
    baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None


class _Stored(NamedTuple):
    """Flushes have a key of their own, so that an iosat that does not know them can still read the rest."""

    identity: str
    name: str
    baselines: tuple[Baseline, ...] = ()
    flush_baselines: tuple[Baseline, ...] = ()
    capacity: Optional[Capacity] = None

    @classmethod
    def of(cls, saved: Saved) -> _Stored:
        return cls(
            identity=saved.identity,
            name=saved.name,
            baselines=tuple(each for each in saved.baselines if each.direction != "flush"),
            flush_baselines=tuple(each for each in saved.baselines if each.direction == "flush"),
            capacity=saved.capacity,
        )

    def as_saved(self) -> Saved:
        return Saved(self.identity, self.name, self.baselines + self.flush_baselines, self.capacity)


def joined(old: Saved, new: Saved) -> Saved:
    """Of like baselines, the new one stands."""
    baselines = old.baselines
    for baseline in new.baselines:
        baselines = with_baseline(baselines, baseline)
    return new._replace(baselines=baselines, capacity=new.capacity or old.capacity)


class BaselineStore:
    """Owns one file and its lock. In another user's folder, root reads and writes as that user."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.path = os.path.join(folder, FILE)
        self.warning: str | None = None  # for the user, once a damaged file has been set aside

    def load(self) -> dict[str, Saved]:
        owner = other_owner_of(self._folder)
        try:
            with contextlib.suppress(ValueError), acting_as(owner if can_act_as(owner) else None):
                return self._read()
            with acting_as(owner), self._locked() as folder:
                return self._read_or_set_aside(folder)
        except OSError as error:
            raise IosatError(f"cannot use {self.path}: {error.strerror}; set XDG_STATE_HOME to use another") from None

    def save(self, identities: Sequence[str], new: BaselinesSet) -> None:
        """Under the first identity, with all that was saved under the others."""
        with self._editing() as saved:
            device = Saved(identities[0], new.device, new.baselines, new.capacity)
            for identity in identities:
                device = joined(saved.pop(identity, Saved(identity, new.device)), device)
            saved[device.identity] = device

    def clear(self, identities: Collection[str] | None) -> set[str]:
        """Forget these devices, or all of them; give those that there were."""
        if not self.load():
            return set()
        with self._editing() as saved:
            doomed = {identity for identity in saved if identities is None or identity in identities}
            for identity in doomed:
                del saved[identity]
        return doomed

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Folder]:
        with folder_at(self._folder, new_mode=0o700) as folder:
            lock = folder.open("lock", os.O_WRONLY | os.O_CREAT)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield folder
            finally:
                os.close(lock)

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, Saved]]:
        """Read, change and write under a lock, so that two running copies keep each other's work."""
        try:
            with acting_as(other_owner_of(self._folder)), self._locked() as folder:
                saved = self._read_or_set_aside(folder)
                yield saved
                document = {"version": VERSION, "devices": codec.encode(tuple(map(_Stored.of, saved.values())))}
                name = folder.walk(FILE, None, stops_short=True)  # it may be a link of the user's own
                folder.replace(name, json.dumps(document, indent=1).encode() + b"\n", durable=True)
        except OSError as error:
            raise IosatError(
                f"cannot save to {self._folder}: {error.strerror}; set XDG_STATE_HOME to a writable folder"
            ) from None

    def _read(self) -> dict[str, Saved]:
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

    def _read_or_set_aside(self, folder: Folder) -> dict[str, Saved]:
        try:
            return self._read()
        except ValueError:
            aside = f"{FILE}.damaged-{time.time_ns()}"
            os.rename(FILE, aside, src_dir_fd=folder.descriptor, dst_dir_fd=folder.descriptor)
            self.warning = f"the saved baselines were damaged, and are set aside as {os.path.join(self._folder, aside)}"
            return {}
