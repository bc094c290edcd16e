"""Replacing a file so that a reader, or a crash, sees the old content or the new and never a part."""

from __future__ import annotations

import contextlib
import os


def write_atomically(path: str, data: bytes, durable: bool = False) -> None:
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
