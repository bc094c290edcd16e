"""An append-only byte store that uses a temporary file, and falls back to memory if the file cannot be written."""

from __future__ import annotations

import contextlib
import os
import tempfile
from typing import IO

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.units import MIB

MAX_HELD_BYTES = 32 * MIB  # limits the memory used when the temporary file is missing or full


class Spool:
    """Stores bytes in an unnamed temporary file, and any overflow in memory. One thread appends, and any may read."""

    def __init__(self, uses_file: bool = True) -> None:
        self._file: IO[bytes] | None = None
        self._file_bytes = 0
        self._overflow = bytearray()  # the bytes that follow those in the file
        if uses_file:
            with contextlib.suppress(OSError):
                self._file = tempfile.TemporaryFile(prefix="iosat-", buffering=0)  # noqa: SIM115 (closed with it)

    def append(self, data: bytes) -> int:
        """Append the data and return its offset. Raise OutOfResourcesError, changing nothing, if it does not fit."""
        offset = self._file_bytes + len(self._overflow)
        if self._file and not self._overflow:
            with contextlib.suppress(OSError):
                if os.pwrite(self._file.fileno(), data, offset) == len(data):
                    self._file_bytes += len(data)
                    return offset
        if len(self._overflow) + len(data) > MAX_HELD_BYTES:
            raise OutOfResourcesError("there is no free space for temporary files; set TMPDIR, or use --plain")
        self._overflow += data
        return offset

    def read(self, offset: int, max_bytes: int) -> bytes:
        """Return up to `max_bytes` from `offset`. The data of one `append` is never split between file and memory."""
        if self._file and offset < self._file_bytes:
            return os.pread(self._file.fileno(), min(max_bytes, self._file_bytes - offset), offset)
        start = offset - self._file_bytes
        return bytes(self._overflow[start : start + max_bytes])
