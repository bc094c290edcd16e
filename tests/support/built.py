"""What `scripts/package` builds. Set IOSAT_DIST to test files that are already built."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from scripts.release import ROOT
from tests.support.needs import need_programs


@functools.cache
def dist():
    if os.environ.get("IOSAT_DIST"):
        return Path(os.environ["IOSAT_DIST"]).resolve()
    need_programs("dpkg-deb")
    folder = tempfile.mkdtemp(prefix="iosat-dist-")
    atexit.register(shutil.rmtree, folder)
    subprocess.run([ROOT / "scripts/package", "--output", folder], check=True)
    return Path(folder)


def built(pattern):
    (path,) = dist().glob(pattern)
    return path
