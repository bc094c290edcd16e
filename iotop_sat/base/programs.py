"""Runs the system's own tools, such as smartctl. Any of them may hang with a disk, so call these in a child process."""

from __future__ import annotations

import os
import shutil
import subprocess

from iotop_sat.base.errors import IosatError


def output_of(program: str, *arguments: str) -> str:
    """Return what a program prints, whatever its exit status. Raise IosatError if it is not installed."""
    # An ordinary user's PATH leaves out the administrator's tools, although some of them work without root.
    path = shutil.which(program, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if path is None:
        raise IosatError(f"{program} is not installed")
    finished = subprocess.run([path, *arguments], capture_output=True, env={**os.environ, "LC_ALL": "C"}, check=False)
    return os.fsdecode(finished.stdout)
