"""Small real programs to stage incidents with: programs.py NAME KIND PATH THREADS RATE

Each thread repeats one operation RATE times a second, or flat out if that is 0.
"""

import ctypes
import mmap
import os
import random
import sqlite3
import sys
import threading
import time

PR_SET_NAME = 15
BLOCK_BYTES = 8192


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


KINDS = {"commits": commits, "appends": appends, "reads": reads}


def repeat(kind, path, rate):
    operation = KINDS[kind](path)
    while True:
        began_s = time.monotonic()
        operation()
        if rate:
            time.sleep(max(0, random.uniform(0.8, 1.2) / rate - (time.monotonic() - began_s)))


def main(name, kind, path, threads, rate):
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())
    for _ in range(int(threads)):
        threading.Thread(target=repeat, args=(kind, path, float(rate))).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
