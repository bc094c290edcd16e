"""The single file's `__main__`: choose where it unpacks, then hand over to shiv."""

import contextlib
import os
import stat
import sys
import tempfile


def private_folder():
    """In memory if possible. Code is run from it, so nobody else may own it or write to it."""
    for base in filter(None, (os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm", "/run", tempfile.gettempdir())):
        folder = os.path.join(base, f"iosat-{os.geteuid()}")
        with contextlib.suppress(OSError):
            owner = os.stat(base).st_uid
            if os.statvfs(base).f_flag & os.ST_NOEXEC or owner not in (0, os.geteuid()):
                continue
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder, 0o700)
            status = os.lstat(folder)
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077:
                return folder
    return sys.exit("iosat: found no private folder to unpack to; set SHIV_ROOT to one")


if __name__ == "__main__":
    import _bootstrap

    os.environ["SHIV_ROOT"] = os.environ.get("SHIV_ROOT") or private_folder()
    _bootstrap.bootstrap()
