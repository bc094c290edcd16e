"""Skips a test if the machine lacks something that it needs. With IOSAT_REQUIRE_ALL, as in CI, the test fails."""

import os
import shutil

import pytest

from iotop_sat.collect.files import Roots
from iotop_sat.collect.trace.support import why_cannot_trace


def need(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("IOSAT_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


def need_root():
    need(os.geteuid() == 0, "root")


def need_programs(*names):
    for name in names:
        need(shutil.which(name), name)


def need_linux():
    need(os.path.exists("/proc/diskstats"), "Linux")


def need_slow_disk():
    need_root()
    need(os.path.exists("/dev/fuse") and os.path.exists("/dev/loop-control"), "FUSE and loop devices")
    need_programs("losetup", "mkfs.ext4")


def need_tracing():
    why = why_cannot_trace(Roots())
    need(why is None, why)
