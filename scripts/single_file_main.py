"""The single file's `__main__`: choose where it unpacks, then hand over to shiv."""

import contextlib
import json
import os
import shutil
import stat
import sys
import tempfile
import zipfile

ARCHIVE = os.path.dirname(os.path.realpath(__file__))
PAGE_BYTES = 4096
ROOM = 3  # times its unpacked size: for itself, for its bytecode, and for the others who use that filesystem


def private_folder(base):
    """Code is run from it, so nobody else may own it or write to it."""
    folder = os.path.join(base, f"iosat-{os.geteuid()}")
    if os.statvfs(base).f_flag & os.ST_NOEXEC or os.stat(base).st_uid not in (0, os.geteuid()):
        return None
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    status = os.lstat(folder)
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return folder if is_private else None


def unpack_in(root, archive):
    """False, with nothing left behind, if there is no room."""
    import _bootstrap

    target = _bootstrap.cache_path(archive, root, json.loads(archive.read("environment.json"))["build_id"])
    if target.exists():
        return True
    os.makedirs(root, exist_ok=True)
    needed_bytes = ROOM * sum(member.file_size + PAGE_BYTES for member in archive.infolist())
    if shutil.disk_usage(root).free < needed_bytes:
        return False
    try:
        _bootstrap.extract_site_packages(archive, target)
    except OSError:
        shutil.rmtree(f"{target}.tmp", ignore_errors=True)
        return False
    return True


def bases():
    """In memory if possible."""
    yield from filter(None, (os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm", "/run"))
    with contextlib.suppress(OSError):
        yield tempfile.gettempdir()


def unpacked_root():
    chosen = os.environ.get("SHIV_ROOT")
    with zipfile.ZipFile(ARCHIVE) as archive:
        for base in [chosen] if chosen else bases():
            with contextlib.suppress(OSError):
                root = os.path.expanduser(chosen) if chosen else private_folder(base)
                if root and unpack_in(root, archive):
                    return root
                if root and not chosen:
                    os.rmdir(root)
    return sys.exit("iosat: found no private folder with room to unpack in; set SHIV_ROOT to one")


if __name__ == "__main__":
    import _bootstrap

    os.environ["SHIV_ROOT"] = unpacked_root()
    _bootstrap.bootstrap()
