"""ctypes versions of the structs in c/records.h, with properties that decode them."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from itertools import compress

from iotop_sat.base.histogram import BUCKETS, Histogram
from iotop_sat.data.traced_io import Stages

OPERATIONS = ("read", "write", "flush", "discard", "sync")
_MINOR_BITS = 20  # in the kernel's internal dev_t, which differs from the user-space encoding
_BUCKETS = range(BUCKETS)
# Most (bucket, requests) pairs recur. Sharing them saves most of the memory of the samples that are kept.
MAX_SHARED_PAIRS = 5000
_shared_pairs: dict[tuple[int, int], tuple[int, int]] = {}


def device_number(packed: int) -> str:
    return f"{packed >> _MINOR_BITS}:{packed & (1 << _MINOR_BITS) - 1}"


def _path_components(levels: Iterator[ctypes.Array[ctypes.c_char]]) -> list[str]:
    """Return the components of a path in order. The BPF program stores them last first.

    A name that fills its buffer was truncated, and gets "..." appended.
    """
    names = [(level.value, len(level.value) == len(level) - 1) for level in levels if level.value]
    return [os.fsdecode(name) + ("..." if is_truncated else "") for name, is_truncated in reversed(names)]


class Charge(ctypes.Structure):
    """The key of a row (`struct charge`): the process, device, file and operation that requests are charged to."""

    _fields_ = (
        ("pid", ctypes.c_uint32),
        ("is_young", ctypes.c_bool),
        ("is_kernel", ctypes.c_bool),
        ("is_writeback", ctypes.c_bool),
        ("unused", ctypes.c_uint8),
        ("name", ctypes.c_char * 16),
        ("parent_name", ctypes.c_char * 16),
        ("thread_name", ctypes.c_char * 16),
        ("cgroup", ctypes.c_uint64),
        ("cgroup_id", ctypes.c_uint64),
        ("disk", ctypes.c_uint64),
        ("inode", ctypes.c_uint64),
        ("number", ctypes.c_uint32),
        ("operation", ctypes.c_uint32),
    )


class TraceRow(ctypes.Structure):
    """The totals for one Charge since the map was last drained (`struct row`)."""

    _fields_ = (
        ("bytes", ctypes.c_uint64),
        ("latency_ns", ctypes.c_uint64),
        ("failed", ctypes.c_uint64),
        ("slowest_ns", ctypes.c_uint64),
        ("split_requests", ctypes.c_uint64),
        ("split_latency_ns", ctypes.c_uint64),
        ("before_ns", ctypes.c_uint64),
        ("scheduler_ns", ctypes.c_uint64),
        ("buckets", ctypes.c_uint32 * BUCKETS),
        ("pid", ctypes.c_uint32),
        ("has_several_pids", ctypes.c_uint32),
        ("filesystem", ctypes.c_uint32),
        ("is_whole_path", ctypes.c_uint32),
        ("disk", ctypes.c_char * 32),
        ("file", ctypes.c_char * 96 * 6),
        ("cgroup", ctypes.c_char * 88 * 4),
    )

    @property
    def latencies(self) -> Histogram:
        counts = memoryview(self.buckets).cast("B").cast("I").tolist()
        pairs = list(zip(compress(_BUCKETS, counts), filter(None, counts)))
        if len(_shared_pairs) > MAX_SHARED_PAIRS:
            _shared_pairs.clear()
        return Histogram(tuple(map(_shared_pairs.setdefault, pairs, pairs)), self.latency_ns)

    @property
    def stages(self) -> Stages:
        device_ns = max(0, self.split_latency_ns - self.scheduler_ns)
        return Stages(self.split_requests, self.before_ns, self.scheduler_ns, device_ns)

    @property
    def file_names(self) -> list[str]:
        return _path_components(iter(self.file))

    @property
    def cgroup_names(self) -> list[str]:
        return _path_components(iter(self.cgroup))


class TraceCounts(ctypes.Structure):
    """Counters for the whole trace since they were last reset (`struct tally`)."""

    _fields_ = tuple((name, ctypes.c_uint64) for name in ("rows", "unnamed", "lost", "untimed_syncs"))
