"""Input that can be read again from its start, even if it is a pipe."""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Callable, Iterator

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.sources.logs.text import CHUNK_BYTES, PAUSE_S
from iotop_sat.sources.spool import Spool


class Rereadable:
    """Reads a file or a pipe any number of times. A thread copies a pipe to a `Spool` as its data arrives."""

    def __init__(self, descriptor: int) -> None:
        self.on_pause: Callable[[], None] = lambda: None  # called once all that has arrived has been dealt with
        self.is_pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        self._descriptor, self._offset = descriptor, 0
        self._ended = not self.is_pipe
        self._data_arrived = threading.Condition()
        self._failure: Exception | None = None
        self._copy = Spool() if self.is_pipe else None
        if copy := self._copy:
            start_thread(lambda: self._copy_pipe(copy), "input")

    @property
    def share_read(self) -> float | None:
        size_bytes = 0 if self.is_pipe else os.fstat(self._descriptor).st_size
        return min(1.0, self._offset / size_bytes) if size_bytes else None

    def chunks(self) -> Iterator[bytes]:
        """Yield the input from its start. An empty chunk means that the pipe has been silent for PAUSE_S."""
        offset, paused = 0, False
        while True:
            with self._data_arrived:
                chunk = self._read(offset)
                if not chunk and self._failure:
                    raise self._failure
                if not chunk and self._ended:
                    return
                if not chunk and self._data_arrived.wait(None if paused else PAUSE_S):
                    continue
            offset, paused = offset + len(chunk), not chunk
            self._offset = offset
            yield chunk
            if paused:
                self.on_pause()

    def _read(self, offset: int) -> bytes:
        return self._copy.read(offset, CHUNK_BYTES) if self._copy else os.pread(self._descriptor, CHUNK_BYTES, offset)

    def _copy_pipe(self, copy: Spool) -> None:
        try:
            while chunk := os.read(self._descriptor, CHUNK_BYTES):
                copy.append(chunk)
                with self._data_arrived:
                    self._data_arrived.notify_all()
        except (OSError, OutOfResourcesError) as error:
            self._failure = error
        with self._data_arrived:
            self._ended = True
            self._data_arrived.notify_all()
