"""The one way in which iosat makes and replaces its files, with the care that root needs.

A folder is reached one name at a time and then held open, so nothing can be swapped in afterwards. A file is always
made anew and renamed into place, so nothing is ever written through a link.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.storage.ownership import Owner, heir_in

MAX_LINKS = 40  # as in the kernel
_ENTER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_SHARED = stat.S_ISVTX | stat.S_IWOTH  # as /tmp is


class Folder:
    """Owns the descriptor of a folder."""

    def __init__(self, descriptor: int, path: str) -> None:
        self.descriptor, self.path = descriptor, path

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def status_of(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def open(self, name: str, flags: int, mode: int = 0o666) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=self.descriptor)

    def create(self, name: str, mode: int = 0o666, flags: int = 0) -> int:
        """A descriptor of a new file, for writing. Raises FileExistsError."""
        file = self.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | flags, mode)
        self._hand_over(file)
        return file

    def replace(self, name: str, data: bytes, durable: bool = False) -> None:
        """So that a reader, or a crash, sees the old content or the new and never a part. The mode and owner stay."""
        old, temporary = self.replaceable(name), f".{name[:200]}.{os.urandom(4).hex()}.tmp"
        try:
            with open(self.create(temporary, 0o600 if old else 0o666), "wb") as file:
                if old:
                    _make_like(file.fileno(), old)
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(temporary, name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary, dir_fd=self.descriptor)
            raise

    def replaceable(self, name: str) -> os.stat_result | None:
        """The status of a file, if it exists. Raises IosatError unless it is an ordinary one that nobody planted."""
        old, path = self.status_of(name), os.path.join(self.path, name)
        if old and not stat.S_ISREG(old.st_mode):
            raise IosatError(f"{path} is not an ordinary file; choose another name")
        if old and old.st_uid != os.fstat(self.descriptor).st_uid and self._is_planted(old):
            raise IosatError(f"{path} belongs to another user, who may have planted it; choose another name")
        return old

    @contextlib.contextmanager
    def workshop(self, name: str) -> Iterator[Folder]:
        """A new folder for another program to write in. It is handed over only at the end, so it cannot be rigged."""
        os.mkdir(name, 0o755, dir_fd=self.descriptor)
        with Folder(self.open(name, os.O_RDONLY | os.O_DIRECTORY), os.path.join(self.path, name)) as made:
            if os.geteuid() == 0 and (os.fstat(made.descriptor).st_uid or os.listdir(made.descriptor)):
                raise IosatError(f"{made.path} is not root's own; put the results where only root can write")
            try:
                yield made
            finally:
                if heir := self._heir():
                    for each in (*os.listdir(made.descriptor), "."):
                        os.chown(each, *heir, dir_fd=made.descriptor, follow_symlinks=False)

    def _heir(self) -> Owner | None:
        status = os.fstat(self.descriptor)
        return heir_in(self.path, Owner(status.st_uid, status.st_gid))

    def _hand_over(self, descriptor: int) -> None:
        if heir := self._heir():
            with contextlib.suppress(OSError):  # some filesystems have no owners
                os.fchown(descriptor, *heir)

    def _is_planted(self, entry: os.stat_result) -> bool:
        """Root trusts nobody else's. Others follow the kernel's rule of fs.protected_symlinks."""
        if entry.st_uid in (0, os.geteuid()):
            return False
        own = os.fstat(self.descriptor)
        return os.geteuid() == 0 or (own.st_mode & _SHARED == _SHARED and entry.st_uid != own.st_uid)

    def _link_at(self, name: str) -> str | None:
        entry = self.status_of(name)
        if entry is None or not stat.S_ISLNK(entry.st_mode):
            return None
        if self._is_planted(entry):
            path = os.path.join(self.path, name)
            raise IosatError(f"{path} is another user's link, and iosat never writes through one; give the real path")
        return None if self._is_on_procfs() else os.readlink(name, dir_fd=self.descriptor)

    def _is_on_procfs(self) -> bool:
        """Its links, such as /proc/PID/root, lead where their text does not, so only the kernel can follow them."""
        return os.path.ismount("/proc") and os.fstat(self.descriptor).st_dev == os.stat("/proc").st_dev

    def _enter(self, name: str, new_mode: int | None) -> None:
        if new_mode is not None and self.status_of(name) is None:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, new_mode, dir_fd=self.descriptor)
                made = self.open(name, os.O_RDONLY | os.O_DIRECTORY)
                if not os.listdir(made):  # or it has been swapped for another
                    self._hand_over(made)
                os.close(made)
        inner = os.open(name, _ENTER & ~os.O_NOFOLLOW if self._is_on_procfs() else _ENTER, dir_fd=self.descriptor)
        os.close(self.descriptor)
        self.descriptor, self.path = inner, os.path.normpath(os.path.join(self.path, name))

    def walk(self, path: str, new_mode: int | None, stops_short: bool) -> str:
        """Move along a path, or up to its last name, which it gives."""
        names, links = _names_in(path), 0
        while names:
            name = names.pop()
            if (target := self._link_at(name)) is not None:
                names, links = names + _names_in(target), links + 1
                if links > MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            elif stops_short and not names:
                return name
            else:
                self._enter(name, new_mode)
        return "."


def _names_in(path: str) -> list[str]:
    """Last first.

    >>> _names_in("/a//b/"), _names_in("../c")
    (['b', 'a', '/'], ['c', '..'])
    """
    return [name for name in reversed(path.split("/")) if name] + ["/"] * os.path.isabs(path)


def _make_like(file: int, old: os.stat_result) -> None:
    with contextlib.suppress(OSError):  # only root may give a file away
        os.fchown(file, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with contextlib.suppress(OSError):  # some filesystems have no modes
        os.fchmod(file, old.st_mode & 0o777)


def _start_of(path: str) -> Folder:
    return Folder(os.open("/", _ENTER), "/") if os.path.isabs(path) else Folder(os.open(".", _ENTER), os.getcwd())


@contextlib.contextmanager
def folder_at(path: str, new_mode: int | None = None) -> Iterator[Folder]:
    """With `new_mode`, whatever is missing of it is made."""
    with _start_of(path) as folder:
        folder.walk(path, new_mode, stops_short=False)
        yield folder


@contextlib.contextmanager
def place_of(path: str) -> Iterator[tuple[Folder, str]]:
    """The folder and the name of a file, which need not exist."""
    with _start_of(path) as folder:
        name = folder.walk(path, None, stops_short=True)
        yield folder, name


def replace_file(path: str, data: bytes) -> None:
    with place_of(path) as (folder, name):
        folder.replace(name, data)
