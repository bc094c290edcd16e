"""Writing a recording without ever waiting for its disk, which may be the sick one."""

from __future__ import annotations

import contextlib
import os
import select
import time
import zlib

from iotop_sat.base.errors import IosatError
from iotop_sat.base.isolation import Child, Send
from iotop_sat.data import events
from iotop_sat.data.facts import Origin
from iotop_sat.data.frames import Frame
from iotop_sat.data.targets import Targets
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER

BACKLOG_BYTES = 2 << 20  # beyond this, frames are dropped
OPEN_TIMEOUT_S = 1.0
RETRY_S = 0.5
# Quitting takes less than a second, even when the disk has hung.
LAST_PUSH_S = 0.3
LAST_WRITE_S = 0.4
_GZIP = 16 + zlib.MAX_WBITS
# What later frames cannot be understood without.
_LASTING = (Origin, Targets, events.DevicesSeen, events.BaselinesSet, events.OwnLoad, events.CaptureAsked)
_MAX_CARRIED = 1000


def _write_all(file: int, data: bytes, source: int, path: str, send: Send) -> None:
    """A gzip stream cannot skip bytes, so on a full disk this waits for room while iosat runs."""
    hung_up = select.poll()
    hung_up.register(source, select.POLLHUP)
    complained = False
    while data:
        try:
            data = data[os.write(file, data) :]
        except OSError as error:
            if not complained:
                send(f"cannot write {path}: {error.strerror}; frames are dropped until there is room")
            complained = True
            if hung_up.poll(RETRY_S * 1000):
                raise


def _write_recording(path: str, source: int, send: Send) -> None:
    try:
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o640)
    except FileExistsError:
        raise IosatError(f"{path} exists, and a recording never overwrites; choose another name") from None
    except OSError as error:
        raise IosatError(f"cannot create {path}: {error.strerror}; record to a writable folder") from None
    send(None)
    packer = zlib.compressobj(9, wbits=_GZIP)
    while data := os.read(source, 1 << 20):
        # A sync flush makes all so far readable, without the end of the stream.
        _write_all(file, packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH), source, path, send)
    _write_all(file, packer.flush(), source, path, send)


class Recorder:
    """Owns the child that writes, and the frames that wait for it. The sampler adds to it."""

    def __init__(self, path: str, backlog_bytes: int = BACKLOG_BYTES) -> None:
        source, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        # It ignores signals and ends with its input, so that the last frames are always written.
        self._child = Child(lambda send: _write_recording(path, source, send), (source,), stoppable=False)
        os.close(source)
        self._encoder = Encoder()
        self._backlog = bytearray(HEADER)
        self._backlog_bytes = backlog_bytes
        self._dropped = 0
        self._carried: tuple[events.Event, ...] = ()
        try:
            self._child.receive(OPEN_TIMEOUT_S)
        except TimeoutError:
            pass  # its disk is stalled; frames wait in the backlog
        except IosatError:
            self.close()
            raise

    def add(self, frame: Frame) -> None:
        self._push()
        if len(self._backlog) > self._backlog_bytes:
            self._dropped += 1
            lasting = tuple(event for event in frame.events if isinstance(event, _LASTING))
            self._carried = (self._carried + lasting)[-_MAX_CARRIED:]
            return
        if self._dropped:
            frame = frame._replace(events=(events.Gap(self._dropped), *self._carried, *frame.events))
            self._dropped, self._carried = 0, ()
        self._backlog += self._encoder.line(frame)
        self._push()

    def trouble(self) -> str | None:
        """What the writer has complained of since the last call."""
        try:
            complaint: str | None = self._child.receive(0)
        except (TimeoutError, EOFError):
            return None
        except IosatError as error:
            return str(error)
        return complaint

    def _push(self) -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            while self._backlog:
                del self._backlog[: os.write(self._pipe, self._backlog)]

    def close(self) -> str | None:
        """Say what was lost, if anything was."""
        deadline_s = time.monotonic() + LAST_PUSH_S
        while self._backlog and time.monotonic() < deadline_s:
            self._push()
            time.sleep(0.005)
        os.close(self._pipe)
        self._child.close(grace_s=LAST_WRITE_S)
        lost = self._dropped + self._backlog.count(b"\n")
        return f"the last {lost} frames were not recorded, as their disk was blocked or full" if lost else None
