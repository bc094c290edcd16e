"""The child process that compresses a recording's lines and writes them to the file."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import zlib
from collections.abc import Callable

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.isolation import Child, Send, pipe
from iotop_sat.storage.folder import open_parent
from iotop_sat.storage.recording.salvage import GZIP

RETRY_S = 0.5
# What is in the pipe is still written if iosat exits while the disk is stalled. A traced sample of a busy host takes
# about 15 kB, so the default of 64 KiB would hold only a few seconds. This is the most that Linux allows by default.
PIPE_BYTES = 1 << 20
_SET_PIPE_SIZE = 1031  # F_SETPIPE_SZ, which the fcntl module has only from Python 3.10


def _create(path: str) -> int:
    try:
        with open_parent(path) as (folder, name):
            return folder.create(name, 0o640, os.O_APPEND)
    except FileExistsError:
        raise IosatError(f"{path} exists, and a recording never overwrites; choose another name") from None
    except OSError as error:
        raise IosatError(f"cannot create {path}: {error.strerror}; record to a writable directory") from None


def retry(write: Callable[[], None], source: int, send: Send) -> None:
    """Call `write` until it raises no OSError, and report the first error. Give up when iosat closes the pipe.

    A gzip stream cannot skip bytes, so on a full disk the only option is to wait for free space.
    """
    hung_up = select.poll()
    hung_up.register(source, select.POLLHUP)
    has_reported = False
    while True:
        try:
            return write()
        except OSError as error:
            if not has_reported:
                send(error.strerror)
            has_reported = True
            if hung_up.poll(RETRY_S * 1000):
                raise IosatError(error.strerror) from None


def write_recording(path: str, source: int, send: Send) -> None:
    """Compress the lines from `source` into a new file. Report the number written, or why they cannot be."""
    file, compressor = _create(path), zlib.compressobj(9, wbits=GZIP)
    unwritten, size_bytes = bytearray(), 0

    def write() -> None:
        nonlocal size_bytes
        status = os.fstat(file)
        if not status.st_nlink or status.st_size < size_bytes:
            send(0)
            raise IosatError("it was deleted or truncated")
        while unwritten:
            size_bytes += (written := os.write(file, unwritten))
            del unwritten[:written]

    send(0)
    for count, line in enumerate(os.fdopen(source, "rb", closefd=False), 1):
        if line.endswith(b"\n"):
            # Z_SYNC_FLUSH makes everything written so far readable, even if the stream is never finished.
            unwritten += compressor.compress(line) + compressor.flush(zlib.Z_SYNC_FLUSH)
            retry(write, source, send)
            send(count)
    unwritten += compressor.flush()
    retry(write, source, send)


class Writer:
    """Starts the writer process and holds the pipe to it. Raises OutOfResourcesError if it cannot be started.

    The process runs `work` with the pipe's other end. It ignores signals and exits when its input ends, so that the
    last samples are always written.
    """

    def __init__(self, work: Callable[[int, Send], None]) -> None:
        source, self._pipe = pipe()
        self.has_all_input = False
        os.set_blocking(self._pipe, False)
        with contextlib.suppress(OSError):  # the host has a lower limit
            fcntl.fcntl(self._pipe, _SET_PIPE_SIZE, PIPE_BYTES)
        try:
            self.child = Child(lambda send: work(source, send), (source,), stoppable=False)
        except OutOfResourcesError:
            self.end_input()
            raise
        finally:
            os.close(source)

    def send_from(self, backlog: bytearray) -> None:
        """Move as many bytes from `backlog` into the pipe as fit without blocking."""
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            while backlog:
                del backlog[: os.write(self._pipe, backlog)]

    def end_input(self) -> None:
        if not self.has_all_input:
            self.has_all_input = True
            os.close(self._pipe)

    def close(self) -> None:
        self.end_input()
        self.child.close(grace_s=0.02)
