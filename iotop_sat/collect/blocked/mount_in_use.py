"""Finds the mount that a blocked thread is using, from the arguments of its current system call.

Only root and the thread's owner may read those arguments.
"""

from __future__ import annotations

import os

from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.mounts import Mount, devices_of, mount_of, one_mount_per_filesystem, read_mounts
from iotop_sat.collect.open_files import fdinfo_field, mapped_by, opened_by

# System call numbers by architecture, grouped by their first arguments: a file descriptor (as in read), a directory
# descriptor and a path (as in openat), or a path (as in open).
_FD_SYSCALLS = {
    "x86_64": {0, 1, 3, 5, 16, 17, 18, 19, 20, 74, 75, 77, 78, 91, 93, 138, 217, 277, 285, 295, 296, 306, 327, 328},
    "aarch64": {29, 44, 46, 47, 52, 55, 57, 61, 63, 64, 65, 66, 67, 68, 69, 70, 80, 82, 83, 84, 267, 286, 287},
}
_DIRFD_SYSCALLS = {
    "x86_64": {257, 258, 259, 260, 262, 263, 264, 265, 268, 269, 280, 316, 332, 437},
    "aarch64": {33, 34, 35, 37, 38, 48, 53, 54, 56, 79, 88, 276, 291, 437},
}
_PATH_SYSCALLS = {"x86_64": {2, 4, 6, 21, 76, 80, 82, 83, 84, 85, 86, 87, 90, 92, 137}, "aarch64": {43, 45, 49}}
# The calls that add, remove or rename a directory entry. These write to the parent directory, even if the last
# component of the path is a link to another filesystem.
_DIRECTORY_ENTRY_SYSCALLS = {
    "x86_64": {82, 83, 84, 86, 87, 258, 259, 263, 264, 265, 316},
    "aarch64": {33, 34, 35, 37, 38, 276},
}
_AT_FDCWD = 0xFFFFFF9C  # -100 as an unsigned 32-bit number
_MAX_PATH = 4096


def _read_path(proc_dir: str, address: int) -> str:
    """Read the NUL-terminated path at `address` in a process's memory."""
    with open(f"{proc_dir}/mem", "rb", buffering=0) as memory:
        return os.fsdecode(os.pread(memory.fileno(), _MAX_PATH, address).partition(b"\0")[0])


def _mount_id(fdinfo: str) -> str:
    return fdinfo_field(read_text(fdinfo) or "", "mnt_id")


def _mount_id_of_path(path: str, changes_directory: bool) -> str:
    """Return the ID of the mount that holds `path`, following symbolic links as the blocked thread did.

    The parent directory is used if the call changes that directory, or if the file has not been created yet.
    """
    use_parent = changes_directory or not os.path.lexists(path)
    opened = os.open(os.path.dirname(path) if use_parent else path, os.O_PATH)
    try:
        return _mount_id(f"/proc/self/fdinfo/{opened}")
    finally:
        os.close(opened)


def _only_written_mount(pid: int, mounts: list[Mount], roots: Roots) -> Mount | None:
    """Return the mount that holds all the files that the process has open or mapped for writing, if there is one.

    This is the fallback when the system call names no file, as with AIO or a write through mmap.
    """
    names = Diskstats(roots).numbers()
    written = {
        file.device
        for file in (
            *opened_by(pid, names, roots, lambda mount: devices_of(mount, names, roots)),
            *mapped_by(pid, names, roots),
        )
        if file.is_written
    }
    return next((each for each in mounts if written and written == set(devices_of(each, names, roots))), None)


def _mount_in_thread_namespace(pid: int, thread: str, roots: Roots, is_frozen: bool) -> Mount | None:
    """Return the mount that the thread's system call refers to, as listed in the thread's own mount namespace."""
    proc_dir, machine, mounts = f"{roots.proc}/{pid}", os.uname().machine, read_mounts(roots, pid)
    syscall, first_argument, second_argument = (
        int(word, 0) for word in (read_text(f"{proc_dir}/task/{thread}/syscall") or "").split()[:3]
    )
    descriptor = first_argument & 0xFFFFFFFF
    start, path = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}", ""
    if syscall in _PATH_SYSCALLS.get(machine, ()):
        start, path = "cwd", _read_path(proc_dir, first_argument)
    elif syscall in _DIRFD_SYSCALLS.get(machine, ()):
        path = _read_path(proc_dir, second_argument) if second_argument else ""
    elif syscall not in _FD_SYSCALLS.get(machine, ()):
        return _only_written_mount(pid, mounts, roots) if is_frozen else None
    if not path and start != "cwd":
        return _mount_with_id(_mount_id(f"{proc_dir}/fdinfo/{descriptor}"), mounts)
    # A path lookup is safe on a frozen filesystem. Anywhere else it could hang, as the thread has.
    if is_frozen:
        full_path = f"{proc_dir}/{'root' if path.startswith('/') else start}/{path.rstrip('/')}"
        return _mount_with_id(
            _mount_id_of_path(full_path, syscall in _DIRECTORY_ENTRY_SYSCALLS.get(machine, ())), mounts
        )
    # Match the text of the path against the mount points. A symbolic link can make that wrong, so the result is only
    # used for network and FUSE mounts: a path that enters such a mount does access it.
    mount = mount_of(os.path.normpath(os.path.join(os.readlink(f"{proc_dir}/{start}"), path)), mounts)
    return mount if mount and mount.filesystem.startswith(("nfs", "fuse", "cifs", "smb", "ceph")) else None


def _mount_with_id(mount_id: str, mounts: list[Mount]) -> Mount | None:
    return next((each for each in mounts if str(each.id) == mount_id and each.filesystem != "devtmpfs"), None)


def mount_in_use(pid: int, thread: str, roots: Roots, is_frozen: bool) -> Mount | None:
    """Return the mount that a blocked thread is using, or None if that cannot be determined.

    A container has its own paths, so the result has the mount point that iosat sees, or an empty one if iosat does not
    see the filesystem. The path that the thread passed to the kernel is never kept.
    """
    try:
        thread_mount = _mount_in_thread_namespace(pid, thread, roots, is_frozen)
    except (OSError, ValueError, OverflowError):
        return None
    if thread_mount is None:
        return None
    our_mounts = one_mount_per_filesystem(read_mounts(roots))
    return next((each for each in our_mounts if each.number == thread_mount.number), thread_mount._replace(point=""))
