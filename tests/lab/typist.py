"""Runs in the guest, wholly from memory: it types at iosat's screen while the only disk is stalled."""

import contextlib
import fcntl
import mmap
import os
import re
import select
import struct
import termios
import time

KEYS = {
    "?": "Keys",
    "w": "Processes on",
    "e": "Evidence",
    "l": "latest first",
    "c": "summary",
    "/": "filter",
    "t": "Tracing is",
    "f": "fsync probe on",
}


def appears(terminal, words, within_s):
    seen, deadline_s = b"", time.monotonic() + within_s
    while words.encode() not in seen:
        if not select.select([terminal], [], [], max(0, deadline_s - time.monotonic()))[0]:
            return False
        seen += os.read(terminal, 1 << 16)
    return True


def empty_the_caches():
    for path, order in (("/proc/sys/vm/drop_caches", "3"), ("/sys/fs/cgroup/memory.reclaim", "1G")):
        with contextlib.suppress(OSError), open(path, "w") as file:  # memory.reclaim fails if less than 1G is cached
            file.write(order)


def keep_reading():
    disk, buffer = os.open("/dev/vda", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4096)
    while os.preadv(disk, [buffer], 0):
        time.sleep(0.2)


def main():
    pid, terminal = os.forkpty()
    if pid == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))
        os.execve("/usr/local/bin/iosat", ["iosat"], {"TERM": "xterm", "HOME": "/root", "LANG": "C.UTF-8"})
    assert appears(terminal, "traced", 90)
    while True:
        with open(f"/proc/{pid}/status") as status:
            if re.search(r"VmLck:\s*[1-9]", status.read()):
                break
        appears(terminal, "never", 1)
    appears(terminal, "never", 2)
    empty_the_caches()
    if (reader := os.fork()) == 0:
        keep_reading()
    print("ready", flush=True)
    results = {"verdict": appears(terminal, "STALLED", 15)}
    for key, words in KEYS.items():
        os.write(terminal, key.encode())
        results[key] = appears(terminal, words, 4)
        os.write(terminal, b"\x1b")
        appears(terminal, "never", 0.3)
    os.write(terminal, b"q")
    with contextlib.suppress(OSError):
        appears(terminal, "never", 4)
    time.sleep(1)
    results["q"] = os.waitpid(pid, os.WNOHANG) == (pid, 0)
    with open("/sys/block/vda/inflight") as counts:
        results["still stalled"] = counts.read().split() != ["0", "0"]
    os.kill(reader, 9)
    print("failed:", [name for name, is_right in results.items() if not is_right], flush=True)


if __name__ == "__main__":
    main()
