"""Loading and saving baselines for a running monitor, which never waits for the state directory."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable

from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.collect.files import Roots
from iotop_sat.collect.sysfs import read_identity
from iotop_sat.data.events import BaselinesSet
from iotop_sat.storage.baselines import BaselineStore, state_folder

MAX_WAITING = 4  # children that a stalled state directory may hold


class BaselineSync:
    """Owns the children that read and write the saved baselines for a LiveSource, and passes on what they find."""

    def __init__(self, roots: Roots, post: Callable[[BaselinesSet], None], tell: Callable[[str], None]) -> None:
        self._roots, self._post, self._tell = roots, post, tell
        self._store = BaselineStore(state_folder())
        self._slots = threading.Semaphore(MAX_WAITING)
        self._told: set[str] = set()

    def load(self, names: Iterable[str]) -> None:
        # Asking a virtio disk for its serial blocks if it is hung, so those come last.
        ordered = sorted(names, key=lambda name: name.startswith("vd"))

        def work(send: Send) -> None:
            saved = self._store.load() if os.path.exists(self._store.path) else {}
            send(self._store.warning)
            for name in ordered if saved else ():
                if found := saved.get(read_identity(name, self._roots)):
                    send(BaselinesSet(name, found.baselines, found.capacity))

        self._in_child(work)

    def save(self, found: BaselinesSet) -> None:
        def work(send: Send) -> None:
            try:
                self._store.save(read_identity(found.device, self._roots), found)
            except IosatError as error:
                send(f"The baseline is in use but not saved: {error}")
            send(self._store.warning)

        self._told.clear()
        self._in_child(work)

    def _in_child(self, work: Callable[[Send], None]) -> None:
        if self._slots.acquire(blocking=False):
            threading.Thread(target=self._relay, args=(work,), daemon=True).start()
        else:
            self._tell_once(f"{self._store.path} does not answer, so baselines are not loaded or saved")

    def _relay(self, work: Callable[[Send], None]) -> None:
        try:
            child = Child(work, stoppable=False)
        except OSError as error:
            self._tell_once(f"cannot start a process for the saved baselines: {error.strerror}")
        else:
            self._pass_on(child)
            child.close()
        self._slots.release()

    def _pass_on(self, child: Child) -> None:
        try:
            while True:
                message = child.receive(None)
                if isinstance(message, BaselinesSet):
                    self._post(message)
                elif message:
                    self._tell_once(message)
        except IosatError as error:
            self._tell_once(str(error))
        except EOFError:
            pass

    def _tell_once(self, notice: str) -> None:
        if notice not in self._told:
            self._told.add(notice)
            self._tell(notice)
