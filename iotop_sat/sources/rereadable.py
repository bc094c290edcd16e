"""Input that can be read again from its start, even if it is a pipe."""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Iterator

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.sources.logs.text import CHUNK_BYTES, PAUSE_S
from iotop_sat.sources.spool import Spool


class Rereadable:
    """A pipe is copied, as it arrives, to a spool."""

    def __init__(self, descriptor: int) -> None:
        self.is_pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        self._descriptor = descriptor
        self._ended = not self.is_pipe
        self._grown = threading.Condition()
        self._failure: Exception | None = None
        self._copy = Spool() if self.is_pipe else None
        if copy := self._copy:
            start_thread(lambda: self._keep_copying(copy), "input")

    def chunks(self) -> Iterator[bytes]:
        """An empty chunk marks a pause."""
        offset, paused = 0, False
        while True:
            with self._grown:
                chunk = self._read(offset)
                if not chunk and self._failure:
                    raise self._failure
                if not chunk and self._ended:
                    return
                if not chunk and self._grown.wait(None if paused else PAUSE_S):
                    continue
            offset, paused = offset + len(chunk), not chunk
            yield chunk

    def _read(self, offset: int) -> bytes:
        return self._copy.read(offset, CHUNK_BYTES) if self._copy else os.pread(self._descriptor, CHUNK_BYTES, offset)

    def _keep_copying(self, copy: Spool) -> None:
        try:
            while chunk := os.read(self._descriptor, CHUNK_BYTES):
                copy.append(chunk)
                with self._grown:
                    self._grown.notify_all()
        except (OSError, OutOfResourcesError) as error:
            self._failure = error
        with self._grown:
            self._ended = True
            self._grown.notify_all()
