"""Loads and saves baselines, and reads the recorder's history, in child processes that may block on their disk."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable
from typing import Optional

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect.files import Roots
from iotop_sat.collect.identity import read_identities, virtio_last
from iotop_sat.data.events import BaselinesSet, Event
from iotop_sat.storage.baselines import SavedDevice
from iotop_sat.storage.state_dirs import StateDirs, saved_for

Notify = Callable[[str], None]
# Is given what is saved for a device. Returns whether to replace it, and a message for the user.
ShouldReplace = Callable[[Optional[SavedDevice]], tuple[bool, str]]

MAX_CHILDREN = 8  # limits the child processes that can pile up if the state directory stalls
_NOT_SAVED = "The baseline is in use but not saved"


class StoredState:
    """Runs the child processes that read and write stored state, and forwards their results to a `LiveSource`."""

    def __init__(self, roots: Roots, post: Callable[[Event], None], notify: Notify, on_shortage: Notify) -> None:
        self._roots, self._post, self._notify, self._on_shortage = roots, post, notify, on_shortage
        self._slots = threading.Semaphore(MAX_CHILDREN)
        self._reported: set[str] = set()

    def load(self, names: Iterable[str]) -> None:
        def work(send: Send) -> None:
            state = StateDirs()
            saved = state.load() if state.has_visible_file else {}  # a service may have been given root's HOME
            for warning in state.warnings:
                send(warning)
            for name in virtio_last(names) if saved else ():
                if found := saved_for(read_identities(name, self._roots), saved):
                    send(BaselinesSet(name, found.baselines, found.capacity))

        self._in_child(work, self._on_shortage)

    def read(self, events: Callable[[], Iterable[Event]]) -> None:
        """Post each of the events as the child produces it."""

        def work(send: Send) -> None:
            for event in events():
                send(event)

        self._in_child(work, self._on_shortage)

    def save(self, found: BaselinesSet) -> None:
        self._reported.clear()
        self._in_child(lambda send: self._save(found, send), lambda shortage: self._notify(f"{_NOT_SAVED}: {shortage}"))

    def replace_if(self, found: BaselinesSet, should_replace: ShouldReplace) -> None:
        """Use and save the baselines, if `should_replace` agrees."""

        def work(send: Send) -> None:
            saved = None
            with contextlib.suppress(IosatError):  # saving will report it
                saved = saved_for(read_identities(found.device, self._roots), StateDirs().load())
            is_accepted, message = should_replace(saved)
            send(message)
            if is_accepted:
                send(found)
                self._save(found, send)

        self._reported.clear()
        self._in_child(work, lambda shortage: self._notify(f"Not kept: {shortage}"))

    def _save(self, found: BaselinesSet, send: Send) -> None:
        state = StateDirs()
        try:
            state.save(read_identities(found.device, self._roots), found)
        except IosatError as error:
            send(f"{_NOT_SAVED}: {error}")
        for warning in state.warnings:
            send(warning)

    def _in_child(self, work: Callable[[Send], None], on_shortage: Notify) -> None:
        def relay() -> None:
            try:
                with contextlib.closing(Child(work, stoppable=False)) as child:
                    self._forward_messages(child)
            except OutOfResourcesError as error:
                on_shortage(str(error))
            self._slots.release()

        if not self._slots.acquire(blocking=False):
            self._notify_once("the state directory is not responding, so baselines and history are not loaded or saved")
            return
        try:
            start_thread(relay, "baselines")
        except OutOfResourcesError as error:
            on_shortage(str(error))
            self._slots.release()

    def _forward_messages(self, child: Child) -> None:
        try:
            while True:
                message = child.receive(None)
                if isinstance(message, str):
                    self._notify_once(message)
                else:
                    self._post(message)
        except IosatError as error:
            self._notify_once(str(error))
        except EOFError:
            pass

    def _notify_once(self, notice: str) -> None:
        if notice not in self._reported:
            self._reported.add(notice)
            self._notify(notice)
