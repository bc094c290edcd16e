"""The built-in load engine: random direct I/O at a fixed depth, through kernel AIO.

Python threads would invent a knee, since they cannot keep a deep queue full.
"""

from __future__ import annotations

import ctypes
import errno
import os
import random
import time
from array import array
from typing import NamedTuple

from iotop_sat.base.isolation import notice_stop
from iotop_sat.bench.scratch import random_buffer
from iotop_sat.collect.syscalls import system_call

# Submitting more at once lets the device's queue drain while the batch is prepared.
BATCH = 4
MAX_KEPT = 400_000  # latencies; beyond this they are thinned evenly
_IOCB_WORDS, _EVENT_WORDS = 8, 4  # struct iocb and struct io_event in linux/aio_abi.h
_DATA, _OPCODE_AND_FILE, _BUFFER, _LENGTH, _OFFSET = 0, 2, 3, 4, 5
_RESULT = 2
_WORD_BYTES = 8
_STRETCH_NS = 2e8  # between pauses to put latencies away and to notice a stop
_PREAD, _PWRITE = 0, 1


class Timings(NamedTuple):
    iops: float
    mean_ms: float
    max_ms: float
    sample_ns: list[int]  # an even sample of the latencies
    cpu_pct: float


def _address(words: array[int]) -> int:
    return words.buffer_info()[0]


class AioLoad:
    """Keeps `depth` requests in flight, from when it is made until `finish`. The sweep makes one for each step."""

    def __init__(self, file: int, file_bytes: int, block_bytes: int, depth: int, writing: bool) -> None:
        self._submit, self._wait = system_call("io_submit"), system_call("io_getevents")
        self._block_bytes, self._blocks = block_bytes, file_bytes // block_bytes
        context = array("Q", [0])
        system_call("io_setup")(depth, _address(context))
        self._context = context[0]
        self._buffer = random_buffer(depth * block_bytes)
        buffer_at = ctypes.addressof(ctypes.c_char.from_buffer(self._buffer))
        self._iocbs = iocbs = array("Q", bytes(_WORD_BYTES * _IOCB_WORDS * depth))
        self._began_ns = [0] * depth
        for slot in range(depth):
            at = slot * _IOCB_WORDS
            iocbs[at + _DATA] = slot
            iocbs[at + _OPCODE_AND_FILE] = (_PWRITE if writing else _PREAD) | file << 32
            iocbs[at + _BUFFER], iocbs[at + _LENGTH] = buffer_at + slot * block_bytes, block_bytes
            iocbs[at + _OFFSET] = random.randrange(self._blocks) * block_bytes
            pointer = array("Q", [_address(iocbs) + _WORD_BYTES * at])
            self._began_ns[slot] = time.perf_counter_ns()
            self._submit(self._context, 1, _address(pointer))

    def run(self, seconds: float) -> Timings:
        """Time the requests that complete in the next `seconds`: at least one."""
        events, pointers = array("q", bytes(_WORD_BYTES * _EVENT_WORDS * BATCH)), array("Q", bytes(_WORD_BYTES * BATCH))
        events_at, pointers_at, iocbs_at = _address(events), _address(pointers), _address(self._iocbs)
        # Locals are quicker than attributes, and this loop sets the most IOPS that a sweep can show.
        context, submit, wait, iocbs, began = (self._context, self._submit, self._wait, self._iocbs, self._began_ns)
        block_bytes, blocks, clock, chance = (self._block_bytes, self._blocks, time.perf_counter_ns, random.random)
        fresh: list[int] = []
        sample = _Sample()
        cpu_s, start_ns = time.process_time(), clock()
        end_ns, now_ns = start_ns + seconds * 1e9, start_ns
        while now_ns < end_ns:
            pause_ns = min(end_ns, now_ns + _STRETCH_NS)
            while now_ns < pause_ns:
                try:
                    done = wait(context, 1, BATCH, events_at, 0)
                except InterruptedError:
                    continue
                now_ns = clock()
                for index in range(done):
                    slot, result = events[index * _EVENT_WORDS], events[index * _EVENT_WORDS + _RESULT]
                    if result != block_bytes:
                        code = -result if result < 0 else errno.EIO
                        raise OSError(code, os.strerror(code))
                    fresh.append(now_ns - began[slot])
                    began[slot] = now_ns
                    iocbs[slot * _IOCB_WORDS + _OFFSET] = int(chance() * blocks) * block_bytes
                    pointers[index] = iocbs_at + _WORD_BYTES * _IOCB_WORDS * slot
                sent = 0
                while sent < done:
                    sent += submit(context, done - sent, pointers_at + _WORD_BYTES * sent)
            sample.take(fresh)
            notice_stop()
        elapsed_s = (now_ns - start_ns) / 1e9
        cpu_pct = 100 * (time.process_time() - cpu_s) / elapsed_s
        return Timings(
            iops=sample.count / elapsed_s,
            mean_ms=sample.total_ns / sample.count / 1e6,
            max_ms=sample.longest_ns / 1e6,
            sample_ns=sample.kept,
            cpu_pct=cpu_pct,
        )

    def finish(self) -> None:
        """Wait for the requests in flight."""
        system_call("io_destroy")(self._context)


class _Sample:
    """Every latency while there are few, and then every second, fourth and so on."""

    def __init__(self) -> None:
        self.kept: list[int] = []
        self.count = self.total_ns = self.longest_ns = 0
        self._stride = 1

    def take(self, fresh: list[int]) -> None:
        self.count += len(fresh)
        self.total_ns += sum(fresh)
        self.longest_ns = max(self.longest_ns, max(fresh, default=0))
        self.kept += fresh[:: self._stride]
        fresh.clear()
        if len(self.kept) > MAX_KEPT:
            self.kept, self._stride = self.kept[::2], 2 * self._stride
