"""The built-in load generator: random direct I/O at a fixed queue depth, using kernel AIO.

Python threads cannot keep a deep queue full. With threads, throughput would level off because of Python, and the sweep
would report that as the limit of the disk.
"""

from __future__ import annotations

import ctypes
import errno
import os
import random
import time
from array import array
from typing import NamedTuple

from iotop_sat.base.isolation import check_for_stop
from iotop_sat.bench.scratch import random_buffer
from iotop_sat.collect.syscalls import system_call

# Requests per io_submit call. With larger batches, the device's queue drains while the next batch is prepared.
MAX_BATCH = 4
MAX_KEPT_LATENCIES = 400_000  # limits memory use; beyond this, every second latency is dropped
_IOCB_WORDS, _EVENT_WORDS = 8, 4  # struct iocb and struct io_event in linux/aio_abi.h
_DATA, _OPCODE_AND_FILE, _BUFFER, _LENGTH, _OFFSET = 0, 2, 3, 4, 5
_RESULT = 2
_WORD_BYTES = 8
_PAUSE_EVERY_NS = 2e8  # how often the I/O loop pauses to store latencies and check for a stop request
_PREAD, _PWRITE = 0, 1


class Timings(NamedTuple):
    iops: float
    mean_ms: float
    max_ms: float
    sampled_latencies_ns: list[int]  # an evenly spaced subset of the latencies, for percentiles
    cpu_pct: float


def _address(words: array[int]) -> int:
    return words.buffer_info()[0]


class AioLoad:
    """Keeps `depth` requests in flight from construction until `finish`. The sweep creates one per queue depth."""

    def __init__(self, file: int, file_bytes: int, block_bytes: int, depth: int, writing: bool) -> None:
        self._submit, self._get_events = system_call("io_submit"), system_call("io_getevents")
        self._block_bytes, self._blocks = block_bytes, file_bytes // block_bytes
        context = array("Q", [0])
        system_call("io_setup")(depth, _address(context))
        self._context = context[0]
        self._buffer = random_buffer(depth * block_bytes)
        buffer_address = ctypes.addressof(ctypes.c_char.from_buffer(self._buffer))
        self._iocbs = iocbs = array("Q", bytes(_WORD_BYTES * _IOCB_WORDS * depth))
        self._began_ns = [0] * depth
        for slot in range(depth):
            base = slot * _IOCB_WORDS
            iocbs[base + _DATA] = slot
            iocbs[base + _OPCODE_AND_FILE] = (_PWRITE if writing else _PREAD) | file << 32
            iocbs[base + _BUFFER], iocbs[base + _LENGTH] = buffer_address + slot * block_bytes, block_bytes
            iocbs[base + _OFFSET] = random.randrange(self._blocks) * block_bytes
            pointer = array("Q", [_address(iocbs) + _WORD_BYTES * base])
            self._began_ns[slot] = time.perf_counter_ns()
            self._submit(self._context, 1, _address(pointer))

    def run(self, seconds: float) -> Timings:
        """Run the load for `seconds`, or until at least one request completes, and return the timings."""
        events, pointers = (
            array("q", bytes(_WORD_BYTES * _EVENT_WORDS * MAX_BATCH)),
            array("Q", bytes(_WORD_BYTES * MAX_BATCH)),
        )
        events_address, pointers_address, iocbs_address = _address(events), _address(pointers), _address(self._iocbs)
        # Locals are faster than attributes, and the speed of this loop limits the IOPS that a sweep can measure.
        context, submit, get_events, iocbs, began_ns = (
            self._context,
            self._submit,
            self._get_events,
            self._iocbs,
            self._began_ns,
        )
        block_bytes, blocks, clock, uniform = (self._block_bytes, self._blocks, time.perf_counter_ns, random.random)
        new_latencies_ns: list[int] = []
        stats = _LatencyStats()
        cpu_s, start_ns = time.process_time(), clock()
        end_ns, now_ns = start_ns + seconds * 1e9, start_ns
        while now_ns < end_ns:
            pause_ns = min(end_ns, now_ns + _PAUSE_EVERY_NS)
            while now_ns < pause_ns:
                try:
                    completed = get_events(context, 1, MAX_BATCH, events_address, 0)
                except InterruptedError:
                    continue
                now_ns = clock()
                for index in range(completed):
                    slot, result = events[index * _EVENT_WORDS], events[index * _EVENT_WORDS + _RESULT]
                    if result != block_bytes:
                        code = -result if result < 0 else errno.EIO
                        raise OSError(code, os.strerror(code))
                    new_latencies_ns.append(now_ns - began_ns[slot])
                    began_ns[slot] = now_ns
                    iocbs[slot * _IOCB_WORDS + _OFFSET] = int(uniform() * blocks) * block_bytes
                    pointers[index] = iocbs_address + _WORD_BYTES * _IOCB_WORDS * slot
                submitted = 0
                while submitted < completed:
                    submitted += submit(context, completed - submitted, pointers_address + _WORD_BYTES * submitted)
            stats.move_from(new_latencies_ns)
            check_for_stop()
        elapsed_s = (now_ns - start_ns) / 1e9
        cpu_pct = 100 * (time.process_time() - cpu_s) / elapsed_s
        return Timings(
            iops=stats.count / elapsed_s,
            mean_ms=stats.total_ns / stats.count / 1e6,
            max_ms=stats.max_ns / 1e6,
            sampled_latencies_ns=stats.kept,
            cpu_pct=cpu_pct,
        )

    def finish(self) -> None:
        """Wait for the requests in flight, and release the AIO context."""
        system_call("io_destroy")(self._context)


class _LatencyStats:
    """Exact count, total and maximum of all latencies, plus a subset of limited size for percentiles.

    At first every latency is kept. Each time the subset exceeds MAX_KEPT_LATENCIES it is halved, and from then on only
    every 2nd latency is kept, then every 4th, and so on.
    """

    def __init__(self) -> None:
        self.kept: list[int] = []
        self.count = self.total_ns = self.max_ns = 0
        self._stride = 1

    def move_from(self, new_latencies_ns: list[int]) -> None:
        """Add the latencies to the statistics, and empty the list that was passed in."""
        self.count += len(new_latencies_ns)
        self.total_ns += sum(new_latencies_ns)
        self.max_ns = max(self.max_ns, max(new_latencies_ns, default=0))
        self.kept += new_latencies_ns[:: self._stride]
        new_latencies_ns.clear()
        if len(self.kept) > MAX_KEPT_LATENCIES:
            self.kept, self._stride = self.kept[::2], 2 * self._stride
