"""Decides who should own the files that root creates in another user's directory.

Looking up a user can block, just as disk access can.
"""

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
    """Return the uid of the user who ran `sudo iosat`, or None if iosat is not running under sudo."""
    text = os.environ.get("SUDO_UID", "")
    return (int(text) or None) if os.geteuid() == 0 and text.isascii() and text.isdecimal() else None


def non_root_owner_of(path: str) -> Owner | None:
    """Return the owner of `path`, or of its nearest existing parent, if iosat is root and that owner is not."""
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


def owner_for_new_files(folder: str, owner: Owner) -> Owner | None:
    """Return the user who should own the files that root creates in `folder`, or None to leave them with root.

    The directory's `owner` gets them if that user ran sudo, or if the directory is in that user's home or in $HOME.
    """
    if os.geteuid() or not owner.uid:
        return None
    homes = [os.path.realpath(home) for home in (home_of(owner.uid), os.environ.get("HOME")) if home and home != "/"]
    is_at_home = any(f"{folder}/".startswith(f"{home}/") for home in homes)
    return owner if is_at_home or owner.uid == sudo_uid() else None


def can_act_as(owner: Owner | None) -> bool:
    """Return whether `acting_as(owner)` works.

    It fails if root lacks CAP_SETUID or CAP_SETGID, or if the user is not mapped in this user namespace.
    """
    try:
        with acting_as(owner):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def acting_as(owner: Owner | None) -> Iterator[None]:
    """Run the block with only the permissions of `owner`. This affects the whole process, so use it in a child."""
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
