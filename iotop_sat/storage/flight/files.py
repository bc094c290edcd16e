"""Reads one of the recorder's files, without running the judge."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import MIB
from iotop_sat.data.events import Event
from iotop_sat.data.history import FileBegan, Incident, IncidentsNoted, LevelsLearned
from iotop_sat.storage import codec
from iotop_sat.storage.recording.decoder import events_of
from iotop_sat.storage.recording.format import version_of
from iotop_sat.storage.recording.salvage import GZIP, readable_part

MAX_FILE_BYTES = 64 * MIB  # before compression. The recorder starts a new file at a quarter of this


class Content(NamedTuple):
    lines: list[bytes]  # the complete lines, beginning with the header
    is_damaged: bool  # a file that only ends early is not: the recorder is still writing it, or was killed
    is_finished: bool = False


def read_bytes(name: str, directory: int | None = None) -> bytes:
    with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK, dir_fd=directory), "rb") as file:
        return file.read(MAX_FILE_BYTES) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""


def unpack(data: bytes) -> Content:
    decompressor = zlib.decompressobj(GZIP)
    try:
        text, is_damaged = decompressor.decompress(data, MAX_FILE_BYTES), False
    except zlib.error:
        text, is_damaged = readable_part(zlib.decompressobj(GZIP), data, MAX_FILE_BYTES), True
    lines = text.split(b"\n")[:-1]
    try:
        is_ours = not lines or version_of(lines[0].decode(errors="replace")) is not None
    except IosatError:  # from a newer iosat
        is_ours = False
    return Content(lines, is_damaged, decompressor.eof) if is_ours else Content([], is_damaged=True)


def events_tagged(content: Content, *tags: str) -> Iterator[Event]:
    """Yield the events that are stored under these tags. Only the lines that have one are parsed."""
    marks = [b'{"%b":' % tag.encode() for tag in tags]
    for line in content.lines:
        if any(mark in line for mark in marks):
            with contextlib.suppress(ValueError, RecursionError):
                yield from events_of(json.loads(line), tags)


def _times(lines: list[bytes]) -> Iterator[tuple[float, float]]:
    for line in lines:
        try:
            yield codec.decode(tuple[float, float], json.loads(line)["t"])
        except (ValueError, RecursionError, LookupError, TypeError):
            continue


class Summary(NamedTuple):
    """What the index holds about one file."""

    began: FileBegan
    ended_s: float | None  # the wall time of the last sample; None if there is none
    is_damaged: bool
    is_finished: bool
    incidents: dict[str, Incident | None]  # the last state of each, by id; None if it was withdrawn
    levels: dict[str, LevelsLearned]  # the last of each device, by identity


def summarize(data: bytes) -> Summary:
    content = unpack(data)
    began = next(
        (each for each in events_tagged(content, "FileBegan") if isinstance(each, FileBegan)), FileBegan("", "")
    )
    ended_s = next((wall_s for _, wall_s in _times(content.lines[:0:-1])), None)
    summary = Summary(began, ended_s, content.is_damaged, content.is_finished, {}, {})
    for event in events_tagged(content, "IncidentsNoted", "LevelsLearned"):
        if isinstance(event, IncidentsNoted):
            summary.incidents.update({each.id: each for each in event.incidents} | dict.fromkeys(event.withdrawn))
        elif isinstance(event, LevelsLearned) and event.identity and event.is_checkpoint:
            before = summary.levels.get(event.identity, event)
            summary.levels[event.identity] = event._replace(totals=event.totals or before.totals)
    return summary
