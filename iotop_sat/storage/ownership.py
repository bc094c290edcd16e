"""Whose files these are, when root works in somebody's home. Looking a user up may block, as a disk may."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Iterator
from typing import NamedTuple


class Owner(NamedTuple):
    uid: int
    gid: int


def home_of(uid: int) -> str | None:
    try:
        return pwd.getpwuid(uid).pw_dir
    except (KeyError, OverflowError):
        return None


def sudo_uid() -> int | None:
    """The person who ran `sudo iosat`."""
    said = os.environ.get("SUDO_UID", "")
    return (int(said) or None) if os.geteuid() == 0 and said.isascii() and said.isdecimal() else None


def other_owner_of(path: str) -> Owner | None:
    """If this is root, and the path or the nearest thing above it is another user's, that user."""
    while os.geteuid() == 0:
        try:
            status = os.lstat(path)
        except OSError:
            path, below = os.path.dirname(path), path
            if path == below:
                break
        else:
            return Owner(status.st_uid, status.st_gid) if status.st_uid else None
    return None


def heir_in(folder: str, owner: Owner) -> Owner | None:
    """Who should get what root makes in a folder: its owner, if that is the person at work or it is in their home."""
    if os.geteuid() or not owner.uid:
        return None
    homes = [os.path.realpath(home) for home in (home_of(owner.uid), os.environ.get("HOME")) if home and home != "/"]
    is_at_home = any(f"{folder}/".startswith(f"{home}/") for home in homes)
    return owner if is_at_home or owner.uid == sudo_uid() else None


def can_act_as(owner: Owner | None) -> bool:
    """Root cannot without CAP_SETUID and CAP_SETGID, or as a user whom its namespace does not map."""
    try:
        with acting_as(owner):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def acting_as(owner: Owner | None) -> Iterator[None]:
    """With no more rights than they have. It changes the whole process, so use it in a child."""
    if owner is None:
        yield
        return
    gid, groups = os.getegid(), os.getgroups()
    with contextlib.ExitStack() as undo:
        os.setgroups([])
        undo.callback(os.setgroups, groups)
        os.setegid(owner.gid)
        undo.callback(os.setegid, gid)
        os.seteuid(owner.uid)
        undo.callback(os.seteuid, 0)
        yield
