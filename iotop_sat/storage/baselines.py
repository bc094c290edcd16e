"""Saved baselines: one JSON file, by stable device identity. docs/formats.md describes it.

Everything here can block on the state directory's disk, so it is called in a child process.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple, Optional

from iotop_sat.base.errors import IosatError
from iotop_sat.data.baselines import Baseline, Capacity
from iotop_sat.data.events import BaselinesSet
from iotop_sat.measure.baseline import with_baseline
from iotop_sat.storage import codec
from iotop_sat.storage.atomic import write_atomically

VERSION = 1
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


def state_folder() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "iosat")


class BaselineStore:
    """Owns the file and its lock. The monitor and the commands load and save through it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.path = os.path.join(folder, "baselines.json")
        self.warning: str | None = None  # for the user, once a damaged file has been set aside

    def load(self) -> dict[str, Saved]:
        try:
            try:
                return self._read()
            except ValueError:
                with self._locked():
                    return self._read_or_set_aside()
        except OSError as error:
            raise IosatError(f"cannot use {self.path}: {error.strerror}; set XDG_STATE_HOME to use another") from None

    def save(self, identity: str, new: BaselinesSet) -> None:
        with self._editing() as saved:
            old = saved.get(identity, Saved(identity, new.device))
            baselines = old.baselines
            for baseline in new.baselines:
                baselines = with_baseline(baselines, baseline)
            saved[identity] = Saved(
                identity, name=new.device, baselines=baselines, capacity=new.capacity or old.capacity
            )

    def clear(self, identities: Collection[str] | None) -> int:
        """Forget these devices, or all of them; give how many there were."""
        if not os.path.exists(self.path):
            return 0
        with self._editing() as saved:
            doomed = [identity for identity in saved if identities is None or identity in identities]
            for identity in doomed:
                del saved[identity]
        return len(doomed)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        with open(os.path.join(self._folder, "lock"), "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, Saved]]:
        """Read, change and write under a lock, so that two running copies keep each other's work."""
        try:
            with self._locked():
                saved = self._read_or_set_aside()
                yield saved
                document = {"version": VERSION, "devices": codec.encode(tuple(map(_Stored.of, saved.values())))}
                write_atomically(self.path, json.dumps(document, indent=1).encode() + b"\n", durable=True)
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

    def _read_or_set_aside(self) -> dict[str, Saved]:
        try:
            return self._read()
        except ValueError:
            aside = f"{self.path}.damaged-{time.time_ns()}"
            os.rename(self.path, aside)
            self.warning = f"the saved baselines were damaged, and are set aside as {aside}"
            return {}
