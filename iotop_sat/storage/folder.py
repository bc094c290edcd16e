"""Creates and replaces files in a way that is safe for root. All of iosat's files are written through this module.

A path is opened one component at a time and the directory is held open, so another user cannot swap in a different
directory afterwards. A file is always newly created and then renamed into place, so nothing is written through a link.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.storage.ownership import Owner, owner_for_new_files

MAX_LINKS = 40  # symbolic links followed in one path, the same limit as the kernel's
_DIRECTORY_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_STICKY_WORLD_WRITABLE = stat.S_ISVTX | stat.S_IWOTH  # the mode bits of a shared directory such as /tmp


class Folder:
    """An open directory. File operations are relative to its descriptor, which is closed on leaving a `with` block."""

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
        """Create a file and return a descriptor for writing to it. Raise FileExistsError if the name is taken."""
        file = self.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | flags, mode)
        self._chown_to_user(file)
        return file

    def replace(self, name: str, data: bytes, durable: bool = False, new_mode: int = 0o666) -> None:
        """Replace a file atomically, keeping its mode and owner.

        A reader sees either the old content or the new, never a part. With `durable`, the data is fsynced before the
        rename, so the same holds after a crash.
        """
        old, temporary = self.status_if_replaceable(name), f".{name[:200]}.{os.urandom(4).hex()}.tmp"
        try:
            with open(self.create(temporary, 0o600 if old else new_mode), "wb") as file:
                if old:
                    _copy_owner_and_mode(file.fileno(), old)
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(temporary, name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary, dir_fd=self.descriptor)
            raise

    def status_if_replaceable(self, name: str) -> os.stat_result | None:
        """Return the status of a file that is about to be replaced, or None if it does not exist.

        Raise IosatError if it is not a regular file, or if another user may have put it there as a trap.
        """
        old, path = self.status_of(name), os.path.join(self.path, name)
        if old and not stat.S_ISREG(old.st_mode):
            raise IosatError(f"{path} is not a regular file; choose another name")
        if old and old.st_uid != os.fstat(self.descriptor).st_uid and self._is_untrusted(old):
            raise IosatError(f"{path} belongs to another user and is not safe to replace; choose another name")
        return old

    @contextlib.contextmanager
    def private_subdirectory(self, name: str) -> Iterator[Folder]:
        """Create and yield a subdirectory for another program, such as fio, to write in.

        When root works for another user, that user gets ownership only at the end, and so cannot plant links in the
        directory while the program runs.
        """
        os.mkdir(name, 0o755, dir_fd=self.descriptor)
        with Folder(self.open(name, os.O_RDONLY | os.O_DIRECTORY), os.path.join(self.path, name)) as new_dir:
            if os.geteuid() == 0 and (os.fstat(new_dir.descriptor).st_uid or os.listdir(new_dir.descriptor)):
                raise IosatError(
                    f"{new_dir.path} is not empty or not owned by root; put the results where only root can write"
                )
            try:
                yield new_dir
            finally:
                if owner := self._owner_for_new_files():
                    for each in (*os.listdir(new_dir.descriptor), "."):
                        os.chown(each, *owner, dir_fd=new_dir.descriptor, follow_symlinks=False)

    def _owner_for_new_files(self) -> Owner | None:
        status = os.fstat(self.descriptor)
        return owner_for_new_files(self.path, Owner(status.st_uid, status.st_gid))

    def _chown_to_user(self, descriptor: int) -> None:
        if owner := self._owner_for_new_files():
            with contextlib.suppress(OSError):  # some filesystems have no owners
                os.fchown(descriptor, *owner)

    def _is_untrusted(self, entry: os.stat_result) -> bool:
        """Return whether another user may have put this directory entry there as a trap.

        For root, that is any entry that root does not own. For other users, the rule is the same as the kernel's
        fs.protected_symlinks.
        """
        if entry.st_uid in (0, os.geteuid()):
            return False
        dir_status = os.fstat(self.descriptor)
        return os.geteuid() == 0 or (
            dir_status.st_mode & _STICKY_WORLD_WRITABLE == _STICKY_WORLD_WRITABLE and entry.st_uid != dir_status.st_uid
        )

    def _link_target(self, name: str) -> str | None:
        """Return the target of a symbolic link, or None if `name` is not a link or is on procfs.

        Raise IosatError if the link is untrusted.
        """
        entry = self.status_of(name)
        if entry is None or not stat.S_ISLNK(entry.st_mode):
            return None
        if self._is_untrusted(entry):
            path = os.path.join(self.path, name)
            raise IosatError(f"{path} is another user's link, and iosat never writes through one; give the real path")
        return None if self._is_on_procfs() else os.readlink(name, dir_fd=self.descriptor)

    def _is_on_procfs(self) -> bool:
        """Return whether this directory is on procfs.

        Links there, such as /proc/PID/root, do not lead where their text says, so only the kernel can follow them.
        """
        return os.path.ismount("/proc") and os.fstat(self.descriptor).st_dev == os.stat("/proc").st_dev

    def _enter(self, name: str, new_mode: int | None) -> None:
        if new_mode is not None and self.status_of(name) is None:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, new_mode, dir_fd=self.descriptor)
                new_dir = self.open(name, os.O_RDONLY | os.O_DIRECTORY)
                if not os.listdir(new_dir):  # if it is not empty, someone has swapped in another directory
                    self._chown_to_user(new_dir)
                os.close(new_dir)
        inner = os.open(
            name,
            _DIRECTORY_FLAGS & ~os.O_NOFOLLOW if self._is_on_procfs() else _DIRECTORY_FLAGS,
            dir_fd=self.descriptor,
        )
        os.close(self.descriptor)
        self.descriptor, self.path = inner, os.path.normpath(os.path.join(self.path, name))

    def walk(self, path: str, new_mode: int | None, stop_at_parent: bool) -> str:
        """Move this Folder along `path`, following only trusted links.

        With `stop_at_parent`, stop before the last component and return its name. Otherwise return ".". With
        `new_mode`, create missing directories with that mode.
        """
        names, links = _reversed_components(path), 0
        while names:
            name = names.pop()
            if (target := self._link_target(name)) is not None:
                names, links = names + _reversed_components(target), links + 1
                if links > MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            elif stop_at_parent and not names:
                return name
            else:
                self._enter(name, new_mode)
        return "."


def _reversed_components(path: str) -> list[str]:
    """Return the components of a path, last first.

    >>> _reversed_components("/a//b/"), _reversed_components("../c")
    (['b', 'a', '/'], ['c', '..'])
    """
    return [name for name in reversed(path.split("/")) if name] + ["/"] * os.path.isabs(path)


def _copy_owner_and_mode(file: int, old: os.stat_result) -> None:
    with contextlib.suppress(OSError):  # only root may change a file's owner
        os.fchown(file, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with contextlib.suppress(OSError):  # some filesystems have no modes
        os.fchmod(file, old.st_mode & 0o777)


def _starting_folder(path: str) -> Folder:
    return (
        Folder(os.open("/", _DIRECTORY_FLAGS), "/")
        if os.path.isabs(path)
        else Folder(os.open(".", _DIRECTORY_FLAGS), os.getcwd())
    )


@contextlib.contextmanager
def open_directory(path: str, new_mode: int | None = None) -> Iterator[Folder]:
    """Open the directory at `path`. With `new_mode`, create any missing directories with that mode."""
    with _starting_folder(path) as folder:
        folder.walk(path, new_mode, stop_at_parent=False)
        yield folder


@contextlib.contextmanager
def open_parent(path: str) -> Iterator[tuple[Folder, str]]:
    """Yield the open parent directory and the name of the file at `path`. The file need not exist."""
    with _starting_folder(path) as folder:
        name = folder.walk(path, None, stop_at_parent=True)
        yield folder, name


def replace_file(path: str, data: bytes, new_mode: int = 0o666) -> None:
    with open_parent(path) as (folder, name):
        folder.replace(name, data, new_mode=new_mode)
