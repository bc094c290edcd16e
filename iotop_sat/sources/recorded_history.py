"""Reads the recorder's files as one series of samples."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.data.events import Note
from iotop_sat.data.history import FileBegan
from iotop_sat.data.samples import Sample
from iotop_sat.measure.instants import Span
from iotop_sat.render.earlier import describe_gaps, local_time
from iotop_sat.render.text import listed
from iotop_sat.sources.analysis import Input
from iotop_sat.sources.history_targets import HistoryTargets
from iotop_sat.storage.flight import files
from iotop_sat.storage.flight.catalog import MIN_GAP_S, Catalog, gaps_in, within
from iotop_sat.storage.flight.index import IndexedFile
from iotop_sat.storage.recording.decoder import Decoder

MAX_NAMED_FILES = 3


def describe_damage(names: Sequence[str]) -> str:
    return f"skipped the damaged part of {units.plural(len(names), 'file')}: {listed(names, MAX_NAMED_FILES)}"


def _with_restart(sample: Sample, file: IndexedFile) -> Sample:
    """Make sure that the judge starts afresh, even if the file's first line is lost."""
    if any(isinstance(each, FileBegan) for each in sample.events):
        return sample
    return sample._replace(events=(FileBegan(file.run, file.boot, file.shown_after_s), *sample.events))


class HistoryReader:
    """Joins files where one takes over from another, so that the judge runs on as it did live."""

    def __init__(
        self, folder: str, indexed: Sequence[IndexedFile], read: Callable[[str], bytes] = files.read_bytes
    ) -> None:
        self.name = folder
        self._files, self._read = indexed, read
        self.targets: HistoryTargets | None = None
        self.span = Span()  # that was asked for
        self._damaged: dict[str, None] = {}
        self._files_read = 0

    def samples(self, only_counters: bool = False) -> Iterator[Sample]:
        last: Sample | None = None
        last_run = None
        for index, file in enumerate(self._files):
            self._files_read = index
            reached_s = last.monotonic_s if last and last_run == file.run else -math.inf
            is_joined = file.shown_after_s is not None and reached_s >= file.shown_after_s
            until_s = self._taken_over_s(index)
            gap = Note(_describe_gap(file.name.began_s - last.wall_s)) if last and not is_joined else None
            for number, sample in enumerate(self._samples_of(file, only_counters)):
                if sample.monotonic_s > until_s:
                    break
                if is_joined and sample.monotonic_s <= reached_s:
                    continue
                if not (is_joined or number):
                    sample = _with_restart(sample, file)
                if gap and sample.monotonic_s > (file.shown_after_s or 0):
                    sample, gap = sample._replace(events=(*sample.events, gap)), None
                last, last_run = sample, file.run
                yield self.targets.with_targets(sample) if self.targets else sample

    def share_read(self) -> float:
        return self._files_read / max(1, len(self._files))

    def remarks(self, with_hosts: bool = True) -> list[str]:
        found = [describe_damage(list(self._damaged))] if self._damaged else []
        found += filter(None, [describe_gaps(gaps_in(self.span, self._files))])
        return [f"{self.name}: {remark}" for remark in found]

    def has_skipped_many_lines(self, intervals: int) -> bool:
        """Return whether so much is missing that there can be no all-clear."""
        missing_s = sum(gap.until_s - gap.since_s for gap in gaps_in(self.span, self._files))
        return bool(self._damaged) or missing_s > (min(time.time(), self.span.until_s) - self.span.since_s) / 2

    def no_interval_error(self) -> IosatError:
        return IosatError(
            f"cannot replay {self.name}: it holds no complete interval for that time; see `iosat history`"
        )

    def _taken_over_s(self, index: int) -> float:
        """Return the monotonic time after which a later file has the same samples in more detail."""
        run, later = self._files[index].run, self._files[index + 1 : index + 3]
        times_s = (each.shown_after_s for each in later if each.run == run and not each.is_damaged)
        return min(filter(None, times_s), default=math.inf)

    def _samples_of(self, file: IndexedFile, only_counters: bool) -> Iterator[Sample]:
        try:
            content = files.unpack(self._read(os.path.join(self.name, file.name.text)))
        except FileNotFoundError:  # it has just expired
            return
        except OSError:
            content = files.Content([], is_damaged=True)
        if self.targets:
            self.targets.begin_file(content)
        if content.is_damaged or file.is_damaged:
            self._damaged[file.name.text] = None
        decoder = Decoder(only_counters)
        for sample in decoder.samples(line.decode(errors="replace") for line in content.lines):
            if decoder.skipped:
                self._damaged[file.name.text] = None
            yield sample


def _describe_gap(gap_s: float) -> str:
    length = f" for {units.duration(gap_s)}" if gap_s >= MIN_GAP_S else ""
    return f"gap: nothing was recorded{length} before this"


def not_recorded_error(catalog: Catalog, span: Span) -> IosatError:
    """Return the error for a time that was not recorded, with the nearest times that were."""
    before = [each.ended_s or 0 for each in catalog.files if (each.ended_s or 0) < span.since_s]
    after = [each.name.began_s for each in catalog.files if each.name.began_s > span.until_s]
    nearest = " and ".join(map(local_time, (*sorted(before)[-1:], *sorted(after)[:1]))) or "not known"
    verb = "are" if before and after else "is"
    return IosatError(f"nothing was recorded in {catalog.folder} at that time; the nearest {verb} {nearest}")


def history_input(catalog: Catalog, span: Span, wanted: Sequence[str] = ()) -> Input:
    """Return the part of the history that lies in the span. Raise IosatError if there is none."""
    chosen = within(span, [each for each in catalog.index.files() if each.ended_s or each.is_damaged])
    if not chosen:
        raise not_recorded_error(catalog, span)
    reader = HistoryReader(catalog.folder, chosen)
    reader.span, reader.targets = span, HistoryTargets(wanted, catalog) if wanted else None
    return Input(reader, reader.samples, lambda first: span, reader.share_read, applies_targets=True)
