"""Where the recorder's folder is, and how the files in it are named."""

from __future__ import annotations

import calendar
import os
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.storage.state_dirs import state_folders

SYSTEM_FOLDER = "/var/lib/iosat"
INDEX_FILE = "index.sqlite"
_NAME = re.compile(r"(\d{8,12})-([1-9]\d{3})(0[1-9]|1[0-2])(\d\d)T(\d\d)(\d\d)(\d\d)Z\.iosat", re.ASCII)


class FileName(NamedTuple):
    """Files are in the order of their numbers, because the clock can go backwards."""

    number: int
    began_s: int
    text: str

    @classmethod
    def of(cls, number: int, began_s: float) -> FileName:
        return cls(number, int(began_s), f"{number:08d}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(began_s))}.iosat")


def file_names(entries: Iterable[str]) -> list[FileName]:
    """Return the recorder's files among a directory's entries, oldest first."""
    found = filter(None, map(_NAME.fullmatch, entries))
    return sorted(
        FileName(int(each[1]), calendar.timegm(tuple(map(int, each.groups()[1:]))), each[0]) for each in found
    )


def folder_to_write() -> str:
    own = SYSTEM_FOLDER if os.geteuid() == 0 else os.path.join(state_folders()[0], "history")
    return os.environ.get("IOSAT_HISTORY") or own


def folders_to_read(has_default: bool = True) -> list[str]:
    """Return the folders that may hold this host's history. An empty IOSAT_HISTORY means that there is none."""
    named = os.environ.get("IOSAT_HISTORY")
    if named is not None:
        return [named] if named else []
    return list(dict.fromkeys([SYSTEM_FOLDER, folder_to_write()])) if has_default else []
