"""A reader's view of the recorder's folder."""

from __future__ import annotations

import contextlib
import fcntl
import math
import os
import sqlite3
import time
from collections.abc import Iterable, Sequence

from iotop_sat.base.errors import IosatError
from iotop_sat.data.history import Incident
from iotop_sat.measure.instants import Span
from iotop_sat.storage.flight.index import Index, IndexedFile
from iotop_sat.storage.flight.location import file_names

MAX_DELAY_S = 150  # a recorder that has written nothing for this long cannot say that an incident still lasts
MIN_GAP_S = 5  # a shorter time between two files is not worth a mention


class DeniedError(IosatError):
    """The folder exists, but this user may not read it."""


def has_history(folder: str) -> bool:
    try:
        return bool(file_names(os.listdir(folder)))
    except PermissionError:
        return os.path.isdir(folder)  # opening it then says how to get access
    except (OSError, ValueError):
        return False


def _is_locked(directory: int) -> bool:
    try:
        fcntl.flock(directory, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(directory, fcntl.LOCK_UN)
    return False


def _current_index(folder: str, directory: int) -> Index:
    try:
        (index := Index.copied_from(folder)).refresh(directory)
    except sqlite3.Error:
        (index := Index.empty()).refresh(directory)
    return index


class Catalog:
    """What the folder held when it was opened. The constructor raises IosatError if it holds nothing."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        try:
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(os.close, directory := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
                self.is_recording = _is_locked(directory)
                self.index = _current_index(folder, directory)
        except PermissionError:
            raise DeniedError(f"only its owner and group may read the history in {folder}; use sudo") from None
        except FileNotFoundError:
            raise _no_history_error(folder) from None
        except OSError as error:
            raise IosatError(f"cannot read the history in {folder}: {error.strerror}; check the path") from None
        indexed = self.index.files()
        self.damaged = [each for each in indexed if each.is_damaged]
        self.files = [each for each in indexed if each.ended_s is not None]
        if not self.files:
            raise _no_history_error(folder, is_damaged=bool(self.damaged))

    @property
    def recorded_until_s(self) -> float:
        return self.files[-1].ended_s or 0

    def incidents(self, span: Span, limit: int = -1) -> list[Incident]:
        """Return the incidents that overlap the span, newest first."""
        names, newest = self.index.latest_names(), self.files[-1].name.number
        is_current = self.is_recording and time.time() - self.recorded_until_s < MAX_DELAY_S
        found = (
            incident._replace(
                is_cut_short=not (incident.is_over or (is_current and number == newest)),
                devices_now=tuple(
                    names.get(key or "", name) for name, key in zip(incident.devices, incident.identities)
                ),
            )
            for incident, number in self.index.incidents(*span, limit)
        )
        return [each for each in found if each.is_ongoing or span.overlaps(each.began_s, each.last_s)]


def _no_history_error(folder: str, is_damaged: bool = False) -> IosatError:
    what = f"every file in {folder} is damaged" if is_damaged else f"nothing has been recorded in {folder}"
    return IosatError(f"{what}; `iosat record` keeps a history")


def best_catalog(folders: Sequence[str]) -> Catalog:
    """Return the history that is the most up to date. Raise IosatError if there is none."""
    found, errors = [], []
    for folder in folders:
        try:
            found.append(Catalog(folder))
        except IosatError as error:
            errors.append(error)
    if found:
        return max(found, key=lambda each: (each.is_recording, each.recorded_until_s))
    if not errors:
        raise IosatError("there is no history, because IOSAT_HISTORY is empty; unset it, or name the folder")
    raise next((each for each in errors if isinstance(each, DeniedError)), errors[-1])


def within(span: Span, indexed: Iterable[IndexedFile]) -> list[IndexedFile]:
    return [each for each in indexed if span.overlaps(each.name.began_s, each.ended_s or each.name.began_s)]


def gaps_in(span: Span, indexed: Sequence[IndexedFile]) -> list[Span]:
    """Return the times at which nothing was recorded: between the files, and up to the ends of a bounded span."""
    readable = [each for each in indexed if each.ended_s]
    ends_s = [span.since_s, *(each.ended_s or 0 for each in readable)]
    until_s = span.until_s if span == Span() else min(span.until_s, time.time() - MIN_GAP_S)
    gaps = map(Span, ends_s, [*(each.name.began_s for each in readable), until_s])
    return [gap for gap in gaps if MIN_GAP_S <= gap.until_s - gap.since_s < math.inf]
