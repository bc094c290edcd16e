"""Writing a recording without ever waiting for its disk, which may be the sick one."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.data import events
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.data.targets import Targets
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from iotop_sat.storage.recording.writer import Writer

BACKLOG_BYTES = 2 << 20  # beyond this, frames are dropped
OPEN_TIMEOUT_S = 1.0
# Quitting takes less than a second, even when the disk has hung.
LAST_PUSH_S = 0.3
LAST_WRITE_S = 0.4
_KILLED = "the process that wrote it was killed"
# What later frames cannot be understood without.
_LASTING = (
    Origin,
    Targets,
    events.DevicesSeen,
    events.BaselinesSet,
    events.OwnLoad,
    events.CaptureAsked,
    events.ClassDeclared,
)
_MAX_CARRIED = 1000


class Loss(NamedTuple):
    """What a recording lacks when it is closed."""

    words: str
    is_final: bool  # False if the writer holds it all, and only waits for its disk


class Recorder:
    """Owns the child that writes, the frames that wait for it, and the count of those lost. The sampler adds to it."""

    def __init__(self, path: str, backlog_bytes: int = BACKLOG_BYTES) -> None:
        """Raises IosatError if the file cannot be made."""
        self._path, self._encoder = path, Encoder()
        self._backlog, self._backlog_bytes = bytearray(HEADER), backlog_bytes
        self._samples = self._encoded = self._written_lines = self._dropped = 0
        self._carried: tuple[events.Event, ...] = ()
        self._complaint: str | None = None  # that nobody has been told yet
        self._why = "its disk was blocked"
        self._is_held_up = False  # by an error, such as a full disk
        self._writer: Writer | None = None
        try:
            self._writer = Writer(path)
            with contextlib.suppress(TimeoutError):  # its disk is stalled; frames wait in the backlog
                self._writer.child.receive(OPEN_TIMEOUT_S)
        except (OutOfResourcesError, EOFError) as error:
            self._end(str(error) or _KILLED)
        except IosatError as error:
            self._end(str(error))
            raise

    def add(self, sample: Sample) -> None:
        self._samples += 1
        self._push()
        if self._writer is None or len(self._backlog) > self._backlog_bytes:
            if self._writer and not self._dropped:
                self._complaint = f"intervals are being left out of {self._path}: {self._why}"
            self._dropped += 1
            lasting = tuple(event for event in sample.events if isinstance(event, _LASTING))
            self._carried = (self._carried + lasting)[-_MAX_CARRIED:]
            return
        if self._dropped:
            sample = sample._replace(events=(events.Gap(self._dropped), *self._carried, *sample.events))
            self._dropped, self._carried = 0, ()
        self._backlog += self._encoder.line(sample)
        self._encoded += 1
        self._push()

    def trouble(self) -> str | None:
        """What has gone wrong since the last call."""
        self._listen(until_s=0)
        complaint, self._complaint = self._complaint, None
        return complaint

    def close(self) -> Loss | None:
        deadline_s = time.monotonic() + LAST_PUSH_S
        while self._writer and self._backlog and time.monotonic() < deadline_s:
            self._push()
            self._listen(until_s=time.monotonic() + 0.005)
        if self._writer:
            self._writer.end_input()
            self._listen(until_s=time.monotonic() + LAST_WRITE_S)
        written = max(0, self._written_lines - 1)  # less the header
        will_go_on = self._writer is not None and not self._is_held_up
        waiting = max(0, self._encoded - self._backlog.count(b"\n") - written) if will_go_on else 0
        self._end(self._why)
        intervals = max(0, self._samples - 1)  # each is between two frames
        lost = min(intervals, self._samples - written - waiting)
        pending = f"the last {units.plural(waiting, 'interval')} will reach {self._path} when its disk answers"
        if lost:
            words = f"{lost} of {intervals} intervals are missing from {self._path}: {self._why}"
            return Loss(f"{words}; {pending}" if waiting else words, is_final=True)
        return Loss(pending, is_final=False) if waiting else None

    def _listen(self, until_s: float) -> None:
        while self._writer:
            try:
                report = self._writer.child.receive(max(0.0, until_s - time.monotonic()))
            except TimeoutError:
                return
            except EOFError:
                self._end(self._why if self._writer.has_all_input else _KILLED)
            except IosatError as error:
                self._end(str(error))
            else:
                self._is_held_up = isinstance(report, str)
                if self._is_held_up:
                    self._why, self._complaint = report, f"cannot write {self._path}: {report}; trying again"
                else:
                    self._written_lines = report

    def _push(self) -> None:
        if self._writer:
            self._writer.take_from(self._backlog)

    def _end(self, why: str) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
        self._why, self._complaint = why, f"nothing more is recorded in {self._path}: {why}"
