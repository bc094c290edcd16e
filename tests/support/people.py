"""Runs commands as another user, or in a private mount namespace."""

import os
import subprocess

from tests.support.needs import need_programs, need_root

STRANGER = 54321  # a uid with no name and no processes


def as_user(uid=STRANGER):
    """Return a command prefix that runs as `uid`. It can read any file, as Python may be installed in root's home."""
    need_root()
    need_programs("setpriv")
    reading = "+dac_read_search"
    ids = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    return ["setpriv", *ids, f"--inh-caps={reading}", f"--ambient-caps={reading}"]


def with_mounts(*commands):
    """Return a command prefix that enters a new mount namespace, and first runs `commands` there."""
    need_root()
    return ["unshare", "--mount", "sh", "-ec", "; ".join([*commands, 'exec "$@"']), "sh"]


def roots_files_in(folder):
    found = subprocess.check_output(["find", folder, "-user", "root"], text=True)
    return [os.path.relpath(path, folder) for path in found.splitlines()]


def give_away(mount):
    os.chown(mount, STRANGER, STRANGER)
    mount.parent.chmod(0o755)
