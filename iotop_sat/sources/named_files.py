"""Tells the further files on `replay`'s command line from its targets, and puts the files in order of time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Optional

from iotop_sat.base.errors import IosatError
from iotop_sat.sources.logs.reader import LogReader, open_input
from iotop_sat.sources.logs.several_files import origin_in
from iotop_sat.sources.logs.targets import is_path
from iotop_sat.sources.rereadable import Rereadable


def _start_of(name: str, file: Rereadable) -> tuple[float | None, bool]:
    """Return the file's first time, if it has a date, and whether it is a recording."""
    reader = LogReader(name, hosts_in_turn=True)
    first = next(reader.ticks(file.chunks()), None)
    origin = origin_in(first) if first else None
    return first.wall_s if first and not (origin and not origin.has_dates) else None, reader.line_counts.is_recording


def _is_file(word: str) -> bool:
    return os.path.isfile(word) or (word.startswith("/dev/fd/") and os.path.exists(word))


def files_and_targets(name: str, descriptor: int, words: Sequence[str]) -> tuple[dict[str, Rereadable], list[str]]:
    """Return all the files by name, or none if there is only the first; and the words that are targets."""
    targets = [word for word in words if word == name or not _is_file(word)]
    if len(targets) == len(words):
        return {}, targets
    files, starts_s, has_recording = dict[str, Rereadable](), dict[str, Optional[float]](), False
    for word in dict.fromkeys([name, *(word for word in words if word not in targets)]):
        try:
            file = Rereadable(descriptor if word == name else open_input(word))
            if not (has_recording or any(file.chunks())):  # as a log is just after its rotation
                continue
            starts_s[word], is_recording = _start_of(word, file)
            files[word], has_recording = file, has_recording or is_recording
        except IosatError:
            if not (has_recording and is_path(word)):  # in a recording, any file's path names its disk
                raise
            targets.append(word)
    in_order = list(files) if None in starts_s.values() else sorted(files, key=lambda each: starts_s[each] or 0)
    return {each: files[each] for each in in_order}, targets
