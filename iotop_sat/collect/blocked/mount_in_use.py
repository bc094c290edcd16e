"""The mount that a blocked thread is using, from the system call that it is in. Only root and its owner can see."""

from __future__ import annotations

import os

from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.mounts import Mount, devices_of, mount_of, one_of_each, read_mounts
from iotop_sat.collect.open_files import field_of, mapped_by, opened_by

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
# Of those, the ones that change a directory, whatever the last name in the path leads to.
_ABOUT_NAMES = {"x86_64": {82, 83, 84, 86, 87, 258, 259, 263, 264, 265, 316}, "aarch64": {33, 34, 35, 37, 38, 276}}
_WORKING_DIRECTORY = 0xFFFFFF9C  # AT_FDCWD, in 32 bits
_MAX_PATH = 4096


def _read_path(folder: str, address: int) -> str:
    with open(f"{folder}/mem", "rb", buffering=0) as memory:
        return os.fsdecode(os.pread(memory.fileno(), _MAX_PATH, address).partition(b"\0")[0])


def _mount_id(fdinfo: str) -> str:
    return field_of(read_text(fdinfo) or "", "mnt_id")


def _looked_up(path: str, is_about_name: bool) -> str:
    """Symbolic links are followed, as the thread did. A file that does not exist yet is to be made in its directory."""
    is_in_directory = is_about_name or not os.path.lexists(path)
    opened = os.open(os.path.dirname(path) if is_in_directory else path, os.O_PATH)
    try:
        return _mount_id(f"/proc/self/fdinfo/{opened}")
    finally:
        os.close(opened)


def _only_one_written(pid: int, mounts: list[Mount], roots: Roots) -> Mount | None:
    """For a call that names no file, as with AIO or a mapping."""
    names = Diskstats(roots).numbers()
    written = {
        file.device for file in (*opened_by(pid, names, roots), *mapped_by(pid, names, roots)) if file.is_written
    }
    return next((each for each in mounts if written and written == set(devices_of(each, names, roots))), None)


def _its_own_mount(pid: int, thread: str, roots: Roots, is_frozen: bool) -> Mount | None:
    folder, machine, mounts = f"{roots.proc}/{pid}", os.uname().machine, read_mounts(roots, pid)
    call, first, second = (int(word, 0) for word in (read_text(f"{folder}/task/{thread}/syscall") or "").split()[:3])
    descriptor = first & 0xFFFFFFFF
    start, path = "cwd" if descriptor == _WORKING_DIRECTORY else f"fd/{descriptor}", ""
    if call in _ON_PATH.get(machine, ()):
        start, path = "cwd", _read_path(folder, first)
    elif call in _ON_DIRECTORY_AND_PATH.get(machine, ()):
        path = _read_path(folder, second) if second else ""
    elif call not in _ON_DESCRIPTOR.get(machine, ()):
        return _only_one_written(pid, mounts, roots) if is_frozen else None
    if not path and start != "cwd":
        return _with_id(_mount_id(f"{folder}/fdinfo/{descriptor}"), mounts)
    if is_frozen:  # a lookup is safe there, and elsewhere may hang as the thread does
        whole = f"{folder}/{'root' if path.startswith('/') else start}/{path.rstrip('/')}"
        return _with_id(_looked_up(whole, call in _ABOUT_NAMES.get(machine, ())), mounts)
    # By its spelling, which a link may belie; but a path into a remote mount does go there.
    mount = mount_of(os.path.normpath(os.path.join(os.readlink(f"{folder}/{start}"), path)), mounts)
    return mount if mount and mount.filesystem.startswith(("nfs", "fuse", "cifs", "smb", "ceph")) else None


def _with_id(mount_id: str, mounts: list[Mount]) -> Mount | None:
    return next((each for each in mounts if str(each.id) == mount_id and each.filesystem != "devtmpfs"), None)


def mount_in_use(pid: int, thread: str, roots: Roots, is_frozen: bool) -> Mount | None:
    """As iosat sees it, since a container has paths of its own. The path that the thread gave is never kept."""
    try:
        its_own = _its_own_mount(pid, thread, roots, is_frozen)
    except (OSError, ValueError, OverflowError):
        return None
    if its_own is None:
        return None
    ours = one_of_each(read_mounts(roots))
    return next((each for each in ours if each.number == its_own.number), its_own._replace(point=""))
