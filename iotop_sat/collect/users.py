"""Looks up user names. They come from /etc/passwd or a directory server, and either may hang."""

from __future__ import annotations

import contextlib
import pwd

from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.timed_calls import Lookups

MAX_CACHED_NAMES = 4096


def _look_up(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


class Users:
    """A cache of user names, which are looked up in a child process."""

    def __init__(self) -> None:
        self._lookups = Lookups(_look_up)
        self._names = {0: "root"}

    def name_of(self, uid: int) -> str:
        """Return the user's name, or the uid as text if the name is not available."""
        if uid not in self._names and len(self._names) < MAX_CACHED_NAMES:
            with contextlib.suppress(OutOfResourcesError):
                self._names |= self._lookups.ask([uid])
        return self._names.get(uid) or str(uid)
