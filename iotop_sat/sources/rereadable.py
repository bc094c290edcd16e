"""Input that can be read again from its start, even if it is a pipe."""

from __future__ import annotations

import os
import stat
import tempfile
import threading
from collections.abc import Iterator

from iotop_sat.sources.logs.text import CHUNK_BYTES, PAUSE_S


class Rereadable:
    """A pipe is copied, as it arrives, to a temporary file that has no name."""

    def __init__(self, descriptor: int) -> None:
        self.is_pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        self._descriptor = descriptor
        self._ended = not self.is_pipe
        self._grown = threading.Condition()
        self._failure: OSError | None = None
        if self.is_pipe:
            self._copy = tempfile.TemporaryFile(prefix="iosat-")  # noqa: SIM115 (it lasts as long as the screen)
            self._descriptor = self._copy.fileno()
            threading.Thread(target=self._keep_copying, args=(descriptor,), daemon=True).start()

    def chunks(self) -> Iterator[bytes]:
        """An empty chunk marks a pause."""
        offset, paused = 0, False
        while True:
            with self._grown:
                chunk = os.pread(self._descriptor, CHUNK_BYTES, offset)
                if not chunk and self._failure:
                    raise self._failure
                if not chunk and self._ended:
                    return
                if not chunk and self._grown.wait(None if paused else PAUSE_S):
                    continue
            offset, paused = offset + len(chunk), not chunk
            yield chunk

    def _keep_copying(self, pipe: int) -> None:
        try:
            while chunk := os.read(pipe, CHUNK_BYTES):
                self._copy.write(chunk)
                self._copy.flush()
                with self._grown:
                    self._grown.notify_all()
        except OSError as error:
            self._failure = error
        with self._grown:
            self._ended = True
            self._grown.notify_all()
