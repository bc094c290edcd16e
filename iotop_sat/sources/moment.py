"""Loads the part of the recorder's history that lies around one moment, for the screen."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Sequence

from iotop_sat.base import timed_calls
from iotop_sat.base.units import MINUTE_S
from iotop_sat.judge.scope import Scope
from iotop_sat.measure.instants import Span
from iotop_sat.sources.analysis import Input
from iotop_sat.sources.recorded_history import HistoryReader, not_recorded_error
from iotop_sat.sources.replay import ReplaySource
from iotop_sat.storage.flight import files
from iotop_sat.storage.flight.catalog import MIN_GAP_S, best_catalog, within
from iotop_sat.storage.flight.index import IndexedFile

BEFORE_S, AFTER_S = 30, 30 * MINUTE_S  # at least this much before the moment, and at most this much after it
MAX_FILES = 8  # few enough to hold in memory. A temporary file could be on the disk that hangs
READ_TIMEOUT_S = 20


def _files_around(folders: Sequence[str], wall_s: float) -> tuple[str, list[IndexedFile], dict[str, bytes]]:
    catalog = best_catalog(folders)
    moment = Span(wall_s - MIN_GAP_S - 1, wall_s + 1)  # the last few seconds have not been written yet
    holders = within(moment, catalog.files)
    if not holders:
        raise not_recorded_error(catalog, moment)
    nearby = within(Span(wall_s - BEFORE_S, wall_s + AFTER_S), catalog.files)
    chosen = nearby[max(0, nearby.index(holders[-1]) - 2) :][:MAX_FILES]
    contents = {}
    for path in (os.path.join(catalog.folder, each.name.text) for each in chosen):
        with contextlib.suppress(OSError):
            contents[path] = files.read_bytes(path)
    return catalog.folder, chosen, contents


def source_at(folders: Sequence[str], wall_s: float, scope: Scope) -> ReplaySource:
    """Return a source, not yet started, that opens at the moment. Raise IosatError if that was not recorded."""
    work = functools.partial(_files_around, folders, wall_s)
    folder, chosen, contents = timed_calls.call(work, READ_TIMEOUT_S, "reading the history", kill_when_done=True)
    reader = HistoryReader(folder, chosen, lambda path: contents.get(path, b""))
    source = ReplaySource(Input(reader, reader.samples), scope, uses_file=False)
    source.label, source.opens_at_s = "RECORDED", wall_s
    source.open_moment = functools.partial(source_at, folders)
    return source
