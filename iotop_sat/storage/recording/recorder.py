"""Writes a recording without ever blocking on its disk, which may be the disk that has the problem."""

from __future__ import annotations

import contextlib
import functools
import time
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.data import events
from iotop_sat.data.history import HistoryRead, LevelsLearned
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.data.settings import Settings
from iotop_sat.data.targets import Targets
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from iotop_sat.storage.recording.scoped import ScopedSamples
from iotop_sat.storage.recording.writer import Writer, write_recording

MAX_BACKLOG_BYTES = 2 << 20  # limits the memory for lines not yet sent to the writer; beyond it, samples are dropped
OPEN_TIMEOUT_S = 1.0
# Together these keep the time to exit under 1 s, even when the disk has hung.
CLOSE_PUSH_TIMEOUT_S = 0.3
CLOSE_WRITE_TIMEOUT_S = 0.4
_KILLED = "the writer process was killed"
# Events that are needed to interpret later samples. If their sample is dropped, they are carried over to the next
# sample that is recorded.
_STATE_EVENTS = (
    Origin,
    Targets,
    events.DevicesSeen,
    events.BaselinesSet,
    events.OwnLoad,
    events.CaptureAsked,
    events.ClassDeclared,
    Settings,
    LevelsLearned,
    HistoryRead,
)
_MAX_CARRIED_EVENTS = 1000


class RecordingLoss(NamedTuple):
    """Describes the intervals that are missing from a recording when it is closed."""

    words: str
    is_final: bool  # False if the writer has all the data and is only waiting for its disk


class Recorder:
    """Queues the sampler's samples for a writer process. If the backlog grows too large, drops and counts them."""

    def __init__(self, path: str, targets: Targets | None = None, backlog_bytes: int = MAX_BACKLOG_BYTES) -> None:
        """Start the writer process. Raise IosatError if the file cannot be created."""
        self._path, self._encoder = path, Encoder()
        self._scoped = ScopedSamples(targets) if targets else None
        self._backlog, self._backlog_bytes = bytearray(HEADER), backlog_bytes
        self._samples = self._encoded = self._written_lines = self._dropped = 0
        self._carried_events: tuple[events.Event, ...] = ()
        self._unreported_error: str | None = None  # the next message for `trouble` to return
        self._loss_reason = "its disk was blocked"
        self._has_write_error = False  # for example, the disk is full
        self._writer: Writer | None = None
        try:
            self._writer = Writer(functools.partial(write_recording, path))
            with contextlib.suppress(TimeoutError):  # the disk is stalled, so samples will queue in the backlog
                self._writer.child.receive(OPEN_TIMEOUT_S)
        except (OutOfResourcesError, EOFError) as error:
            self._stop(str(error) or _KILLED)
        except IosatError as error:
            self._stop(str(error))
            raise

    def add(self, sample: Sample) -> None:
        sample = self._scoped.filtered(sample) if self._scoped else sample
        self._samples += 1
        self._push()
        if self._writer is None or len(self._backlog) > self._backlog_bytes:
            if self._writer and not self._dropped:
                self._unreported_error = f"intervals are being left out of {self._path}: {self._loss_reason}"
            self._dropped += 1
            state_events = tuple(event for event in sample.events if isinstance(event, _STATE_EVENTS))
            self._carried_events = (self._carried_events + state_events)[-_MAX_CARRIED_EVENTS:]
            return
        if self._dropped:
            sample = sample._replace(events=(events.Gap(self._dropped), *self._carried_events, *sample.events))
            self._dropped, self._carried_events = 0, ()
        self._backlog += self._encoder.line(sample)
        self._encoded += 1
        self._push()

    def trouble(self) -> str | None:
        """Return a message about the latest error since the previous call, or None."""
        self._receive_reports(until_s=0)
        message, self._unreported_error = self._unreported_error, None
        return message

    def close(self) -> RecordingLoss | None:
        """Write as much of the backlog as the timeouts allow, and return what is missing from the file, if anything."""
        deadline_s = time.monotonic() + CLOSE_PUSH_TIMEOUT_S
        while self._writer and self._backlog and time.monotonic() < deadline_s:
            self._push()
            self._receive_reports(until_s=time.monotonic() + 0.005)
        if self._writer:
            self._writer.end_input()
            self._receive_reports(until_s=time.monotonic() + CLOSE_WRITE_TIMEOUT_S)
        written = max(0, self._written_lines - 1)  # not counting the header line
        will_keep_writing = self._writer is not None and not self._has_write_error
        waiting = max(0, self._encoded - self._backlog.count(b"\n") - written) if will_keep_writing else 0
        self._stop(self._loss_reason)
        intervals = max(0, self._samples - 1)  # an interval lies between two samples
        lost = min(intervals, self._samples - written - waiting)
        pending = f"the last {units.plural(waiting, 'interval')} will be written to {self._path} when its disk responds"
        if lost:
            words = f"{lost} of {intervals} intervals are missing from {self._path}: {self._loss_reason}"
            return RecordingLoss(f"{words}; {pending}" if waiting else words, is_final=True)
        return RecordingLoss(pending, is_final=False) if waiting else None

    def _receive_reports(self, until_s: float) -> None:
        while self._writer:
            try:
                report = self._writer.child.receive(max(0.0, until_s - time.monotonic()))
            except TimeoutError:
                return
            except EOFError:
                self._stop(self._loss_reason if self._writer.has_all_input else _KILLED)
            except IosatError as error:
                self._stop(str(error))
            else:
                self._has_write_error = isinstance(report, str)
                if self._has_write_error:
                    self._loss_reason, self._unreported_error = (
                        report,
                        f"cannot write {self._path}: {report}; trying again",
                    )
                else:
                    self._written_lines = report

    def _push(self) -> None:
        if self._writer:
            self._writer.send_from(self._backlog)

    def _stop(self, reason: str) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
        self._loss_reason, self._unreported_error = reason, f"nothing more is recorded in {self._path}: {reason}"
