"""Small real programs to stage incidents with: programs.py NAME KIND PATH THREADS RATE

Each thread repeats one operation RATE times a second, or as fast as it can if that is 0. NAME may be PROCESS/THREAD.
"""

import contextlib
import ctypes
import mmap
import os
import random
import select
import sqlite3
import struct
import sys
import threading
import time

PR_SET_NAME = 15
BLOCK_BYTES = 8192
WORKING_SET_BYTES = 150 << 20


def commits(path):
    database = sqlite3.connect(f"{path}-{threading.get_native_id()}", isolation_level=None)
    database.executescript("pragma journal_mode=wal; pragma synchronous=full; create table t(x)")
    return lambda: database.execute("insert into t values(randomblob(2000))")


def appends(path):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    return lambda: os.write(file, bytes(500))


def reads(path):
    file, buffer = os.open(path, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, BLOCK_BYTES)
    blocks = os.lseek(file, 0, os.SEEK_END) // BLOCK_BYTES
    return lambda: os.preadv(file, [buffer], random.randrange(blocks) * BLOCK_BYTES)


def syncs(path):
    """Write and call fdatasync, and print the latency of each call in ms."""
    file = os.open(path, os.O_WRONLY)

    def sync():
        os.pwrite(file, bytes(4096), 0)
        began_s = time.monotonic()
        os.fdatasync(file)
        print(1000 * (time.monotonic() - began_s), flush=True)

    return sync


def mapped(path):
    """Read a mapped file with no descriptor open. memcpy releases the GIL, so the threads fault in parallel."""
    libc, size, scrap = ctypes.CDLL(None), os.path.getsize(path), ctypes.create_string_buffer(8)
    libc.mmap.restype = ctypes.c_void_p
    length, offset = ctypes.c_size_t(size), ctypes.c_long(0)
    with open(path, "rb") as file:
        start = libc.mmap(None, length, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), offset)
    libc.madvise(ctypes.c_void_p(start), length, mmap.MADV_RANDOM)
    return lambda: libc.memcpy(scrap, ctypes.c_void_p(start + random.randrange(size - 8)), 8)


def queries(path):
    """Buffered reads of a working set that starts in the page cache."""
    file = os.open(path, os.O_RDONLY)
    for offset in range(0, WORKING_SET_BYTES, 1 << 20):
        os.pread(file, 1 << 20, offset)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
    return lambda: [os.pread(file, 4096, random.randrange(WORKING_SET_BYTES >> 12) << 12) for _ in range(20)]


def floods(path):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    return lambda: os.write(file, bytes(1 << 20))


def spins(_):
    return lambda: None


def idles_in_a_ring(_):
    """Wait in io_uring for a pipe that nobody writes to. The constants are from include/uapi/linux/io_uring.h."""
    libc, parameters = ctypes.CDLL(None), ctypes.create_string_buffer(120)
    ring = libc.syscall(425, 1, parameters)
    _, tail, _, _, _, _, array = struct.unpack_from("7I", parameters, 40)
    queue, entries = mmap.mmap(ring, array + 4), mmap.mmap(ring, 64, offset=0x10000000)
    struct.pack_into("BBHi20xI", entries, 0, 6, 0, 0, os.pipe()[0], select.POLLIN)
    struct.pack_into("I", queue, tail, 1)
    return lambda: libc.syscall(426, ring, 1, 1, 1, None, 0)


KINDS = {
    kind.__name__: kind for kind in (commits, appends, reads, syncs, mapped, queries, floods, spins, idles_in_a_ring)
}


def set_name(name):
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())


def repeat(thread_name, kind, path, rate):
    set_name(thread_name)
    operation = KINDS[kind](path)
    while True:
        began_s = time.monotonic()
        with contextlib.suppress(OSError, sqlite3.Error):  # a staged failure must not end the load
            operation()
        if rate:
            time.sleep(max(0, random.uniform(0.8, 1.2) / rate - (time.monotonic() - began_s)))


def main(name, kind, path, threads, rate):
    name, _, pool = name.partition("/")
    set_name(name)
    for number in range(int(threads)):
        threading.Thread(target=repeat, args=(f"{pool}{number}" if pool else name, kind, path, float(rate))).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
