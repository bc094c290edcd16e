"""Writes the recorder's files and keeps the folder within its limits. This runs in the writer's child process."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import DAY_S, HOUR_S, MIB, MINUTE_S
from iotop_sat.storage.flight.index import Index
from iotop_sat.storage.flight.location import INDEX_FILE, FileName, file_names
from iotop_sat.storage.folder import open_directory

SYNC_PERIOD_S = 20  # with the recorder's own delay, a power cut loses well under a minute
LOCK_WAIT_S = 1.5  # a reader holds the lock for a moment, and so may a recorder that is just stopping
# The folder stops growing when its filesystem has less than the smaller of these free.
RESERVED_BYTES, RESERVED_SHARE = 256 * MIB, 0.05
MIN_AGE_TO_MAKE_ROOM_S = HOUR_S  # newer files are not given up for space, as they may show what filled the disk
MAX_GAP_S = DAY_S  # a longer gap between two files counts as this, so that a wrong clock cannot expire the history
_BLOCK_BYTES = 4096


class Limits(NamedTuple):
    keep_s: float
    max_bytes: int
    longest_file_s: float = 20 * MINUTE_S

    @property
    def max_file_s(self) -> float:
        return min(self.longest_file_s, self.keep_s / 4)


class Chunk(NamedTuple):
    """Compressed data to append to the current file."""

    data: bytes
    new_file_s: float | None = None  # if set, the data begins a new file, which is named for this wall time


def _on_disk(size_bytes: int) -> int:
    return -(-size_bytes // _BLOCK_BYTES) * _BLOCK_BYTES


def ages_s(names: Sequence[FileName]) -> list[float]:
    """Return how long before the last of the files each of them began."""
    ages = [0.0]
    for later, earlier in zip(names[::-1], names[-2::-1]):
        ages.append(ages[-1] + max(0, min(MAX_GAP_S, later.began_s - earlier.began_s)))
    return ages[::-1]


def _lock(directory: int, path: str) -> None:
    deadline_s = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            return fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline_s:
                raise IosatError(f"another recorder is writing to {path}; stop it, or choose another --dir") from None
            time.sleep(0.05)


def _make_private(directory: int, path: str) -> None:
    """Close the folder to other users, unless it also holds files that are not the recorder's."""
    entries, status = os.listdir(directory), os.fstat(directory)
    own = len(file_names(entries)) + sum(each.startswith(INDEX_FILE) for each in entries)
    mode = stat.S_IMODE(status.st_mode)
    if own == len(entries) and not mode & stat.S_ISVTX and os.geteuid() in (0, status.st_uid):
        os.fchmod(directory, mode := mode & ~(stat.S_IWGRP | stat.S_IRWXO))
    if mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise IosatError(f"other users can write to {path}; choose a --dir that is only for the recorder")
    if os.geteuid() == 0 and status.st_uid:  # SQLite opens files by name, so root must not trust another user's folder
        os.setgroups([])
        os.setgid(status.st_gid)
        os.setuid(status.st_uid)


def _is_same_file(descriptor: int | None, path: str) -> bool:
    try:
        return descriptor is not None and os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def _sync_and_close(file: int | None) -> None:
    if file is not None:
        with contextlib.suppress(OSError), open(file, "wb", buffering=0):
            os.fsync(file)


class Store:
    """Holds the folder's lock and the current file.

    The whole of that file is also kept in memory, so it can be written again if it is deleted or its disk fails.
    """

    def __init__(self, path: str, limits: Limits, warn: Callable[[str], None]) -> None:
        """Create and lock the folder. Raise IosatError if it cannot be used."""
        self._path, self._limits, self._warn = path, limits, warn
        self._directory: int | None = None
        self._file: int | None = None
        self._unsynced: int | None = None  # the previous file, until the new one has been written
        self._name: FileName | None = None
        self._content, self._written_bytes = bytearray(), 0
        self._older: dict[FileName, int] = {}  # the sizes of the other files, oldest first
        self._allowed_bytes = 0  # the size of the current file that room has been made for
        self._freed_bytes = 0  # given up while the disk is nearly full, and not yet used again
        self._index_bytes = self._last_number = 0
        self._sync_due_s = 0.0
        try:
            self._open_folder()
        except OSError as error:
            raise IosatError(f"cannot record in {path}: {error.strerror}; choose another --dir") from None
        self._update_index()

    def add(self, chunk: Chunk) -> None:
        """Take the chunk without writing it. Call `flush` until it succeeds before the next call."""
        if chunk.new_file_s is not None:
            self._unsynced, self._file, self._written_bytes = self._file, None, 0
            self._last_number += 1
            self._name, self._content = FileName.of(self._last_number, chunk.new_file_s), bytearray()
            self._allowed_bytes = 0
        self._content += chunk.data

    def flush(self) -> None:
        """Write what has not been written. Raise OSError if that is not possible now."""
        if self._name is None:
            return
        if self._file is not None and not self._is_file_intact(self._file, self._name):
            self._warn(f"{self._name.text} was deleted or changed, and is being written again")
            self._drop_file()
        if not _is_same_file(self._directory, self._path):
            self._open_folder()
        file = self._create(self._name) if self._file is None else self._file
        self._make_room(self._name)
        while self._written_bytes < len(self._content):
            self._written_bytes += os.pwrite(file, self._content[self._written_bytes :], self._written_bytes)
        if time.monotonic() >= self._sync_due_s:
            is_new = not self._sync_due_s
            self._sync(file)
            if is_new:  # only now, so that the start of an incident does not wait for its disk more than it must
                self._finish_older_files(self._name)

    def close(self) -> None:
        _sync_and_close(self._unsynced)
        _sync_and_close(self._file)
        self._name = self._file = self._unsynced = None
        self._update_index()
        if self._directory is not None:
            os.close(self._directory)

    def _open_folder(self) -> None:
        if self._directory is not None:
            os.close(self._directory)
            self._directory = None
        with open_directory(self._path, new_mode=0o750) as folder:
            directory = folder.open(".", os.O_RDONLY | os.O_DIRECTORY)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(os.close, directory)
            _lock(directory, self._path)
            _make_private(directory, self._path)
            if not os.access(".", os.W_OK, dir_fd=directory, effective_ids=True):
                raise PermissionError(errno.EACCES, "it is not writable")
            on_failure.pop_all()
        self._directory = directory
        self._last_number = max([self._last_number, *(each.number for each in file_names(os.listdir(directory)))])

    def _is_file_intact(self, file: int, name: FileName) -> bool:
        is_there = _is_same_file(file, os.path.join(self._path, name.text))
        return is_there and os.fstat(file).st_size == self._written_bytes

    def _drop_file(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                os.close(self._file)
        self._file, self._written_bytes = None, 0

    def _create(self, name: FileName) -> int:
        directory = self._directory
        assert directory is not None
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name.text, dir_fd=directory)
        self._file = file = os.open(name.text, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640, dir_fd=directory)
        self._sync_due_s = 0.0
        self._older = {each: self._size_of(each.text) for each in file_names(os.listdir(directory)) if each != name}
        return file

    def _finish_older_files(self, current: FileName) -> None:
        _sync_and_close(self._unsynced)
        self._unsynced = None
        self._update_index()
        for each, age_s in zip(list(self._older), ages_s([*self._older, current])):
            if age_s > self._limits.keep_s + self._limits.max_file_s:
                self._delete(each)

    def _size_of(self, name: str) -> int:
        try:
            return _on_disk(os.stat(name, dir_fd=self._directory, follow_symlinks=False).st_size)
        except FileNotFoundError:
            return 0

    def _delete(self, name: FileName) -> int:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name.text, dir_fd=self._directory)
        return self._older.pop(name)

    def _make_room(self, current: FileName) -> None:
        """Delete the oldest files to stay within the size limit, and to stop growing if the disk is nearly full."""
        assert self._directory is not None
        needed_bytes = _on_disk(len(self._content)) - self._allowed_bytes
        if needed_bytes <= 0:
            return
        # Allow twice the index, for its journal.
        excess_bytes = sum(self._older.values()) + 2 * self._index_bytes + _on_disk(len(self._content))
        excess_bytes -= self._limits.max_bytes
        while excess_bytes > 0 and self._older:
            excess_bytes -= self._delete(next(iter(self._older)))
        if self._has_space_for(needed_bytes):
            self._freed_bytes = needed_bytes
        while self._freed_bytes < needed_bytes:
            if ages_s([*self._older, current])[0] <= MIN_AGE_TO_MAKE_ROOM_S:
                raise OSError(errno.ENOSPC, "its disk is nearly full")
            self._freed_bytes += self._delete(next(iter(self._older)))
        self._freed_bytes -= needed_bytes
        self._allowed_bytes += needed_bytes

    def _has_space_for(self, size_bytes: int) -> bool:
        assert self._directory is not None
        space = os.fstatvfs(self._directory)
        reserved_bytes = min(RESERVED_BYTES, RESERVED_SHARE * space.f_blocks * space.f_frsize)
        return not space.f_blocks or space.f_bavail * space.f_frsize - size_bytes >= reserved_bytes

    def _sync(self, file: int) -> None:
        is_new, self._sync_due_s = not self._sync_due_s, time.monotonic() + SYNC_PERIOD_S
        try:
            os.fsync(file)
            if is_new and self._directory is not None:
                os.fsync(self._directory)
        except OSError:  # the kernel may have dropped the data that it could not write
            self._drop_file()
            raise

    def _update_index(self) -> None:
        """Add the closed files to the index. If that fails nothing is lost, because readers fall back on the files."""
        if self._directory is None or not _is_same_file(self._directory, self._path):
            return
        with contextlib.suppress(OSError):
            try:
                with contextlib.closing(Index.on_disk(self._path)) as index:
                    index.refresh(self._directory, except_for=self._name.text if self._name else None)
                    self._last_number = max(self._last_number, index.last_number)
            except sqlite3.OperationalError:  # locked by a reader, or the disk is full
                pass
            except sqlite3.Error:
                self._warn("its index was damaged or from another version, and is being rebuilt")
                os.unlink(INDEX_FILE, dir_fd=self._directory)
        self._index_bytes = self._size_of(INDEX_FILE)
