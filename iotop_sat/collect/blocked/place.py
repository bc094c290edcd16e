"""The mount that a blocked thread is using, from the system call that it is in. Only root and its owner can see."""

from __future__ import annotations

import os

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.mounts import Mount, mount_of, read_mounts
from iotop_sat.collect.open_files import field_of

# The calls whose first argument is a descriptor; a directory and then a path; or a path.
_ON_DESCRIPTOR = {
    "x86_64": {0, 1, 3, 5, 16, 17, 18, 19, 20, 74, 75, 77, 78, 91, 93, 138, 217, 277, 285, 295, 296, 306, 327, 328},
    "aarch64": {29, 44, 46, 47, 52, 55, 57, 61, 63, 64, 65, 66, 67, 68, 69, 70, 80, 82, 83, 84, 267, 286, 287},
}
_ON_DIRECTORY_AND_PATH = {
    "x86_64": {257, 258, 259, 260, 262, 263, 264, 265, 268, 269, 280, 316, 332, 437},
    "aarch64": {33, 34, 35, 37, 38, 48, 53, 54, 56, 79, 88, 276, 291, 437},
}
_ON_PATH = {"x86_64": {2, 4, 6, 21, 76, 80, 82, 83, 84, 85, 86, 87, 90, 92, 137}, "aarch64": {43, 45, 49}}
_WORKING_DIRECTORY = 0xFFFFFF9C  # AT_FDCWD, in 32 bits
_MAX_PATH = 4096


def _read_path(folder: str, address: int) -> str:
    with open(f"{folder}/mem", "rb", buffering=0) as memory:
        return os.fsdecode(os.pread(memory.fileno(), _MAX_PATH, address).partition(b"\0")[0])


def _mount_id(fdinfo: str) -> str:
    return field_of(read_text(fdinfo) or "", "mnt_id")


def _looked_up(folder: str, start: str, path: str) -> str:
    """Only the directory, as the file may not exist yet. Symbolic links are followed, as the thread did."""
    directory = os.open(f"{folder}/{'root' if path.startswith('/') else start}/{os.path.dirname(path)}", os.O_PATH)
    try:
        return _mount_id(f"/proc/self/fdinfo/{directory}")
    finally:
        os.close(directory)


def mount_in_use(pid: int, thread: str, roots: Roots, may_look_up: bool) -> Mount | None:
    """A lookup is safe on a frozen filesystem, and elsewhere may hang as the thread does. The path is never kept."""
    folder, machine = f"{roots.proc}/{pid}", os.uname().machine
    try:
        call, first, second = (
            int(word, 0) for word in (read_text(f"{folder}/task/{thread}/syscall") or "").split()[:3]
        )
        descriptor, mounts = first & 0xFFFFFFFF, read_mounts(roots, pid)
        start = "cwd" if descriptor == _WORKING_DIRECTORY else f"fd/{descriptor}"
        if call in _ON_PATH.get(machine, ()):
            start, path = "cwd", _read_path(folder, first)
        elif call in _ON_DIRECTORY_AND_PATH.get(machine, ()):
            path = _read_path(folder, second) if second else ""
        elif call in _ON_DESCRIPTOR.get(machine, ()):
            path = ""
        else:
            return None
        if not path and start != "cwd":
            mount_id = _mount_id(f"{folder}/fdinfo/{descriptor}")
        elif may_look_up:
            mount_id = _looked_up(folder, start, path)
        else:  # by its spelling, which a link may belie; but a path into a remote mount does go there
            mount = mount_of(os.path.normpath(os.path.join(os.readlink(f"{folder}/{start}"), path)), mounts)
            return mount if mount and mount.filesystem.startswith(("nfs", "fuse", "cifs", "smb", "ceph")) else None
    except (OSError, ValueError, OverflowError):
        return None
    return next((each for each in mounts if str(each.id) == mount_id and each.filesystem != "devtmpfs"), None)
