"""Copies of /proc and /sys from real servers. Run this file on a server to print its copy as JSON."""

import glob
import json
import os
from pathlib import Path

BLOCK_FILES = """
    dev size partition ro removable inflight serial wwid hidden slaves/* holders/* multipath/* dm/name dm/uuid
    dm/suspended queue/rotational queue/iostats queue/nr_requests queue/write_cache device/model device/state
    device/ioerr_cnt device/iotmo_cnt md/level md/degraded md/raid_disks md/sync_action md/sync_completed
    md/sync_speed md/uuid md/dev-*/state
"""
PATTERNS = [
    *(f"/proc/{name}" for name in ("diskstats", "mdstat", "stat", "uptime", "self/mountinfo", "self/mountstats")),
    *(f"/sys/class/block/*/{name}" for name in BLOCK_FILES.split()),
    "/sys/dev/block/*",
    "/sys/fs/btrfs/*/devices/*",
    "/sys/fs/btrfs/*/devinfo/*/missing",
    "/sys/kernel/sunrpc/xprt-switches/*/xprt_switch_info",
    "/sys/kernel/sunrpc/xprt-switches/*/*/dstaddr",
    "/sys/kernel/sunrpc/xprt-switches/*/*/xprt_info",
]


def _file(name):
    return Path(__file__).parents[1] / "samples/trees" / f"{name}.json"


def save(name, printed):
    _file(name).parent.mkdir(exist_ok=True)
    _file(name).write_text(printed + "\n")


def unpack(name, folder):
    """Write a captured tree to `folder`, and return the environment variables that make iosat read it."""
    for path, content in json.loads(_file(name).read_text()).items():
        file = folder / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            file.mkdir(exist_ok=True)
        elif content.startswith("-> "):
            file.symlink_to(content.removeprefix("-> "))
        else:
            file.write_text(content)
    return {"IOSAT_PROC": str(folder / "proc"), "IOSAT_SYS": str(folder / "sys")}


def _kernel_log():
    log, records = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK), []
    try:
        while True:
            records.append(os.read(log, 8192).decode(errors="replace"))
    except BlockingIOError:
        return "".join(records[-25:])


def _entries(path):
    """Yield (path, content) for each symlink that leads to `path`, and then for the file or directory itself."""
    real = "/"
    for part in path.split("/"):
        real = os.path.join(real, part)
        if os.path.islink(real) and real != "/proc/self":
            yield real, f"-> {os.readlink(real)}"
            real = os.path.realpath(real)
    try:
        yield real, None if os.path.isdir(real) else Path(real).read_text(errors="replace")
    except OSError:
        return


if __name__ == "__main__":
    tree = dict(entry for pattern in PATTERNS for path in glob.glob(pattern) for entry in _entries(path))
    print(json.dumps({**tree, "/dev/kmsg": _kernel_log()}, indent=0, sort_keys=True))
