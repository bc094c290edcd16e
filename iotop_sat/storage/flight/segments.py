"""Decides which samples the recorder writes, and where one file ends and the next begins.

Calm samples are merged. When an incident begins, so does a new file, which repeats the last minute with every sample.
"""

from __future__ import annotations

import dataclasses
import enum
import itertools
import zlib
from collections import deque
from collections.abc import Callable, Sequence

from iotop_sat import policy
from iotop_sat.base import units
from iotop_sat.data.events import Note
from iotop_sat.data.health import NFS_CALLS, NfsCalls
from iotop_sat.data.history import FileBegan
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.samples import NOTHING, Sample
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.storage.flight.files import MAX_FILE_BYTES
from iotop_sat.storage.flight.keyframe import Keyframe
from iotop_sat.storage.flight.store import Chunk, Limits
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from iotop_sat.storage.recording.salvage import GZIP

CALM_PERIOD_S = 4  # calm samples are merged to this length, which is also the most that kill -9 can lose
MARGIN_S = 60  # every sample is kept for this long before and after an incident
WARM_UP_S = 2 * policy.WINDOW_S  # each file repeats this much, to fill the judge's windows before its first verdict
MAX_RECENT_SAMPLES = 200  # bounds memory at short intervals
MAX_FILE_SAMPLES = 300  # limits how much --at has to replay to reach a moment
MIN_CLOCK_JUMP_S = 2.0


class Importance(enum.Enum):
    CALM = enum.auto()
    NOTABLE = enum.auto()  # written whole, as it may be the start of an incident
    INCIDENT = enum.auto()  # written whole, and so is the minute before it


@dataclasses.dataclass(eq=False)
class _Recent:
    sample: Sample
    is_written: bool = False  # a line ends with it, so the next file can take over from there
    is_merged: bool = False  # the file lacks some of its detail


def merged(samples: Sequence[Sample]) -> Sample:
    """Return one sample that covers all of them, without the trace or scans of processes.

    Counters are totals, so those of the last sample need no change.
    """
    last, nfs = samples[-1], dict[str, NfsCalls]()
    for calls in (each for sample in samples for each in NFS_CALLS.get(sample.records) or ()):
        before = nfs.get(calls.device, NfsCalls("", ""))
        nfs[calls.device] = calls._replace(calls=before.calls + calls.calls, calls_ms=before.calls_ms + calls.calls_ms)
    events = (each for sample in samples for each in sample.events if not isinstance(each, (IoTraced, ProcessScan)))
    records = {**last.records, NFS_CALLS.key: tuple(nfs.values())} if nfs else last.records
    return last._replace(events=tuple(events), spreads=NOTHING, traced=NOTHING, records=records)


def _clock_jump_s(before: Sample, sample: Sample) -> float:
    jump_s = (sample.wall_s - before.wall_s) - (sample.monotonic_s - before.monotonic_s)
    return jump_s if abs(jump_s) >= MIN_CLOCK_JUMP_S else 0.0


class _File:
    """Encodes and compresses the samples of one file."""

    def __init__(self, began_s: float) -> None:
        self.began_s, self.samples, self.size_bytes = began_s, 0, 0  # the size is before compression
        self._encoder, self._compressor = Encoder(), zlib.compressobj(wbits=GZIP)

    def data_for(self, samples: Sequence[Sample]) -> bytes:
        lines = b"".join([b"" if self.samples else HEADER, *map(self._encoder.line, samples)])
        self.samples, self.size_bytes = self.samples + len(samples), self.size_bytes + len(lines)
        return self._compressor.compress(lines) + self._compressor.flush(zlib.Z_SYNC_FLUSH)

    def end(self) -> bytes:
        return self._compressor.flush()


class Segmenter:
    """Turns the samples of one run into chunks of files."""

    def __init__(self, began: FileBegan, limits: Limits, put: Callable[[Chunk], None]) -> None:
        self._began, self._limits, self._put = began, limits, put
        self._recent: deque[_Recent] = deque()
        self._keyframe = Keyframe()  # as of just before the oldest recent sample
        self._file: _File | None = None
        self._unwritten: list[_Recent] = []
        self._written_s = self._clock_set_s = 0.0  # monotonic, like all times here except the names of files
        self._is_in_incident = False

    def add(self, sample: Sample, importance: Importance) -> None:
        """Write the sample now or with the next few."""
        was_in_incident, self._is_in_incident = self._is_in_incident, importance is Importance.INCIDENT
        if self._recent and (jump_s := _clock_jump_s(self._recent[-1].sample, sample)):
            way = "forward" if jump_s > 0 else "back"
            note = Note(f"the clock went {way} by {units.duration(abs(jump_s))}")
            sample = sample._replace(events=(*sample.events, note))
            self.end_file()
            self._clock_set_s = sample.monotonic_s
        elif self._file and self._is_full(self._file, sample):
            self.end_file()
        latest = self._remember(sample)
        lead_in = self._lead_in() if self._is_in_incident and not was_in_incident else 0
        if self._file is None or lead_in:
            self._begin_file(shown=max(1, lead_in))
        elif importance is Importance.CALM:
            self._unwritten.append(latest)
            if sample.monotonic_s - self._written_s >= CALM_PERIOD_S - policy.JITTER_S:
                self._write_unwritten()
        else:
            self._write_unwritten()
            self._write(latest, sample)

    def skip(self, sample: Sample) -> None:
        """Leave the sample out, because the disk has been unwritable for too long. The next `add` begins a file."""
        self.end_file()
        self._remember(sample)

    def end_file(self) -> None:
        if self._file:
            self._write_unwritten()
            self._put(Chunk(self._file.end()))
            self._file = None

    def _is_full(self, file: _File, sample: Sample) -> bool:
        return (
            file.samples >= MAX_FILE_SAMPLES
            or file.size_bytes >= min(MAX_FILE_BYTES, self._limits.max_bytes) / 4
            or sample.monotonic_s - file.began_s >= self._limits.max_file_s
        )

    def _remember(self, sample: Sample) -> _Recent:
        recent, oldest_s = self._recent, sample.monotonic_s - (MARGIN_S + CALM_PERIOD_S + WARM_UP_S)
        recent.append(_Recent(sample))
        while len(recent) > policy.WINDOW_SAMPLES + 2 and (
            recent[0].sample.monotonic_s < oldest_s or len(recent) > MAX_RECENT_SAMPLES
        ):
            self._keyframe.add(recent.popleft().sample)
        return recent[-1]

    def _lead_in(self) -> int:
        """Return how many of the latest samples to write again in full, or 0 if none of them lacks detail."""
        count, latest_s = 0, self._recent[-1].sample.monotonic_s
        has_merged = False
        for later_samples, each in enumerate(reversed(self._recent)):
            at_s = each.sample.monotonic_s
            if at_s < self._clock_set_s:
                break
            if each.is_written and has_merged:
                count, has_merged = later_samples, False
            if each.is_written and latest_s - at_s >= MARGIN_S:
                break
            has_merged = has_merged or each.is_merged or each in self._unwritten
        return count

    def _begin_file(self, shown: int) -> None:
        """Begin a file with the last `shown` samples, after the samples that warm up the judge."""
        if self._file:
            self._put(Chunk(self._file.end()))
        recent, keyframe = list(self._recent), self._keyframe.copy()
        earlier, new = recent[:-shown], recent[-shown:]
        shown_after_s = earlier[-1].sample.monotonic_s if earlier else None
        too_old = sum(each.sample.monotonic_s < (shown_after_s or 0) - WARM_UP_S for each in earlier)
        too_old = max(0, min(too_old, len(earlier) - policy.WINDOW_SAMPLES - 1))
        for each in earlier[:too_old]:
            keyframe.add(each.sample)
        first, *others = (each.sample for each in itertools.chain(earlier[too_old:], new))
        events = (self._began._replace(shown_after_s=shown_after_s), *keyframe.events([first, *others]), *first.events)
        start = new[0].sample
        start_s = start.monotonic_s if shown_after_s is None else shown_after_s
        self._file = _File(start_s)
        data = self._file.data_for([first._replace(events=events), *others])
        self._put(Chunk(data, new_file_s=start.wall_s - (start.monotonic_s - start_s)))
        for each in new:
            each.is_written, each.is_merged = True, False
        self._unwritten, self._written_s = [], new[-1].sample.monotonic_s

    def _write_unwritten(self) -> None:
        unwritten, self._unwritten = self._unwritten, []
        for each in unwritten:
            each.is_merged = True
        if unwritten:
            self._write(unwritten[-1], merged([each.sample for each in unwritten]))

    def _write(self, last: _Recent, sample: Sample) -> None:
        assert self._file is not None
        last.is_written, self._written_s = True, sample.monotonic_s
        self._put(Chunk(self._file.data_for([sample])))
