"""Bytes that are written once and read again, kept out of memory where there is room for that."""

from __future__ import annotations

import contextlib
import os
import tempfile
from typing import IO

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.units import MIB

MAX_HELD_BYTES = 32 * MIB


class Spool:
    """Owns a temporary file with no name, and what would not fit in it. One thread appends, and any may read."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._filed_bytes = 0
        self._held = bytearray()  # what comes after the file
        with contextlib.suppress(OSError):
            self._file = tempfile.TemporaryFile(prefix="iosat-", buffering=0)  # noqa: SIM115 (it ends with the spool)

    def append(self, data: bytes) -> int:
        """Gives its offset. Raises StarvedError, and is then unchanged."""
        offset = self._filed_bytes + len(self._held)
        if self._file and not self._held:
            with contextlib.suppress(OSError):
                if os.pwrite(self._file.fileno(), data, offset) == len(data):
                    self._filed_bytes += len(data)
                    return offset
        if len(self._held) + len(data) > MAX_HELD_BYTES:
            raise OutOfResourcesError("there is no room for temporary files; set TMPDIR, or use --plain")
        self._held += data
        return offset

    def read(self, offset: int, most_bytes: int) -> bytes:
        """What one call appended comes whole."""
        if self._file and offset < self._filed_bytes:
            return os.pread(self._file.fileno(), min(most_bytes, self._filed_bytes - offset), offset)
        start = offset - self._filed_bytes
        return bytes(self._held[start : start + most_bytes])
