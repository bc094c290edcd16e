"""The `__main__` of iosat.pyz. It chooses a directory to unpack into, and then runs shiv's bootstrap.

This file must keep to the syntax of Python 3.6, so that an old `python3` can hand over to a newer one.
"""

import contextlib
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import zipfile

ARCHIVE = os.path.dirname(os.path.realpath(__file__))
OLDEST_PYTHON = (3, 9)
NEWEST_MINOR_TRIED = 20
PAGE_BYTES = 4096
# Require 3 times the unpacked size to be free: for the files, their bytecode, and other users of the filesystem.
FREE_SPACE_MULTIPLE = 3


def fail(message):
    if sys.argv[1:2] == ["check"]:  # a monitoring plugin reports on stdout, and status 1 would mean WARNING
        print(f"IOSAT UNKNOWN - {message}")
        sys.exit(3)
    sys.exit(f"iosat: {message}")


def private_directory(base):
    """Return this user's directory under `base`, creating it if needed, or None if it is unsafe or mounted noexec.

    Code is run from the directory, so no other user may own it or have access to it.
    """
    directory = os.path.join(base, f"iosat-{os.geteuid()}")
    if os.statvfs(base).f_flag & os.ST_NOEXEC or os.stat(base).st_uid not in (0, os.geteuid()):
        return None
    with contextlib.suppress(FileExistsError):
        os.mkdir(directory, 0o700)
    status = os.lstat(directory)
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return directory if is_private else None


def unpack_in(root, archive):
    """Unpack the archive under `root`, if not already there. Return False, leaving no files, if it does not fit."""
    import _bootstrap

    target = _bootstrap.cache_path(archive, root, json.loads(archive.read("environment.json"))["build_id"])
    if target.exists():
        return True
    os.makedirs(root, exist_ok=True)
    needed_bytes = FREE_SPACE_MULTIPLE * sum(member.file_size + PAGE_BYTES for member in archive.infolist())
    if shutil.disk_usage(root).free < needed_bytes:
        return False
    try:
        _bootstrap.extract_site_packages(archive, target)
    except OSError:
        shutil.rmtree(f"{target}.tmp", ignore_errors=True)
        return False
    return True


def candidate_directories():
    """Yield the directories to try, starting with those that are usually in memory (tmpfs)."""
    yield from filter(None, (os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm", "/run"))
    with contextlib.suppress(OSError):
        yield tempfile.gettempdir()


def unpacked_root():
    chosen = os.environ.get("SHIV_ROOT")
    with zipfile.ZipFile(ARCHIVE) as archive:
        for base in [chosen] if chosen else candidate_directories():
            with contextlib.suppress(OSError):
                root = os.path.expanduser(chosen) if chosen else private_directory(base)
                if root and unpack_in(root, archive):
                    return root
                if root and not chosen:
                    os.rmdir(root)
    return fail("cannot unpack: no private directory has enough free space; set SHIV_ROOT to one that does")


def restart_with_newer_python():
    """Run the archive with a supported `python3.N`, which enterprise distributions install beside their `python3`."""
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)])
    for minor in range(NEWEST_MINOR_TRIED, OLDEST_PYTHON[1] - 1, -1):
        python = shutil.which(f"python3.{minor}", path=path)
        # A name proves little: pyenv has a shim for every version, which fails unless that version is selected.
        probe = [python, "-c", f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"]
        if python and subprocess.call(probe, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0:
            os.execv(python, [python, *sys.argv])
    needed, found = ("{}.{}".format(*version) for version in (OLDEST_PYTHON, sys.version_info))
    standalone = f"iosat-{os.uname().machine}"
    fail(f"this needs Python {needed} or later, and found only {found}; install one, or use the file {standalone}")


if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:
        restart_with_newer_python()
    import _bootstrap

    os.environ["SHIV_ROOT"] = unpacked_root()
    _bootstrap.bootstrap()
