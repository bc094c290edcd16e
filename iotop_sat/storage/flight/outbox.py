"""Hands the recorder's data to the process that writes it, and keeps it in memory while that process is blocked."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import time
from collections import deque
from typing import NamedTuple

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Send
from iotop_sat.base.units import MIB
from iotop_sat.storage.flight.store import LOCK_WAIT_S, Chunk, Limits, Store
from iotop_sat.storage.recording.writer import Writer, retry

# Compressed, ten busy disks take about 1.5 kB a second during an incident, so this lasts for three hours.
MAX_BACKLOG_BYTES = 16 * MIB
OPEN_TIMEOUT_S = LOCK_WAIT_S + 1
CLOSE_TIMEOUT_S = 2.0
RESTART_PERIOD_S = 5


class _Warning(NamedTuple):
    text: str


def _write_folder(path: str, limits: Limits, source: int, send: Send) -> None:
    """Send None whenever writing works, and the reason as text whenever it does not."""
    os.umask(0o027)
    store = Store(path, limits, lambda text: send(_Warning(text)))
    send(None)
    has_failed = False

    def report(reason: object) -> None:
        nonlocal has_failed
        has_failed = reason is not None
        send(reason)

    with open(source, "rb", closefd=False) as chunks, contextlib.closing(store):
        while True:
            try:
                store.add(pickle.load(chunks))
            except (EOFError, pickle.UnpicklingError):  # the recorder has stopped, or was killed in mid-message
                return
            retry(store.flush, source, report)
            if has_failed:
                report(None)


class Outbox:
    """No method blocks on the disk for longer than its timeout."""

    def __init__(self, path: str, limits: Limits) -> None:
        """Start the writer process. Raise IosatError if the folder cannot be used."""
        self.notices: deque[str] = deque(maxlen=20)  # for the user
        self._path = path
        self._work = functools.partial(_write_folder, path, limits)
        self._backlog = bytearray()
        self._writer: Writer | None = Writer(self._work)
        self._restart_s = 0.0
        self._has_failed = False
        self._receive(OPEN_TIMEOUT_S, until_ready=True)

    @property
    def writer_pid(self) -> int | None:
        return self._writer.child.pid if self._writer else None

    def put(self, chunk: Chunk) -> None:
        if self._writer:
            self._backlog += pickle.dumps(chunk)
            self._writer.send_from(self._backlog)

    def has_room(self) -> bool:
        """Return whether more can be put. After False, the next chunk must begin a file.

        Call this for every sample. It raises IosatError if the writer can no longer use the folder.
        """
        self._receive(0)
        if self._writer:
            self._writer.send_from(self._backlog)
            return len(self._backlog) < MAX_BACKLOG_BYTES
        if time.monotonic() >= self._restart_s:
            self._restart_s = time.monotonic() + RESTART_PERIOD_S
            with contextlib.suppress(OutOfResourcesError):
                self._writer = Writer(self._work)
        return False

    def close(self) -> bool:
        """Wait briefly for the writer. Return False if some data will never be written."""
        deadline_s = time.monotonic() + CLOSE_TIMEOUT_S
        try:
            while self._writer and self._backlog and time.monotonic() < deadline_s:
                self._writer.send_from(self._backlog)
                self._receive(0.005)
            if self._writer:
                self._writer.end_input()
                self._receive(max(0.0, deadline_s - time.monotonic()))
        except IosatError:
            return False
        finally:
            if self._writer:
                self._writer.close()
        return not (self._backlog or self._has_failed)

    def _receive(self, timeout_s: float, until_ready: bool = False) -> None:
        deadline_s = time.monotonic() + timeout_s
        while writer := self._writer:
            try:
                report = writer.child.receive(max(0.0, deadline_s - time.monotonic()))
            except TimeoutError:
                return
            except (EOFError, OutOfResourcesError):
                if not writer.has_all_input:
                    self.notices.append("the process that writes the history was killed, and is being restarted")
                    self._backlog.clear()
                writer.close()
                self._writer = None
                return
            self._pass_on(report)
            if until_ready and report is None:
                return

    def _pass_on(self, report: object) -> None:
        if isinstance(report, _Warning):
            self.notices.append(f"in {self._path}, {report.text}")
            return
        if report:
            self.notices.append(f"cannot write to {self._path}: {report}; samples are kept in memory meanwhile")
        elif self._has_failed:
            self.notices.append(f"writing to {self._path} works again")
        self._has_failed = report is not None
