"""Wraps the bpf(2) commands that tracing needs.

Nothing is pinned, so the kernel frees every map and program when its file descriptor is closed.
"""

from __future__ import annotations

import contextlib
import ctypes
import resource
import struct
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from iotop_sat.collect.syscalls import system_call

Key = TypeVar("Key", bound=ctypes.Structure)
Value = TypeVar("Value", bound=ctypes.Structure)

_MAP_CREATE, _MAP_LOOKUP, _MAP_UPDATE, _PROG_LOAD, _RAW_TRACEPOINT_OPEN, _MAP_LOOKUP_AND_DELETE_BATCH = (
    0,
    1,
    2,
    5,
    17,
    25,
)
_RAW_TRACEPOINT_PROGRAM = 17
_NAME = b"iosat"
_LICENCE = b"Dual MIT/GPL"  # the BPF helpers that read kernel memory require a GPL-compatible licence


class MapShape(NamedTuple):
    """A BPF map's type and sizes. The layout matches `struct map` in c/kernel.h."""

    kind: int
    key_bytes: int
    value_bytes: int
    entries: int


_BATCH = struct.Struct("=QQQQIIQQ")  # in_batch, out_batch, keys, values, count, map_fd, elem_flags, flags
_BATCH_COUNT = 4  # the index of `count` in _BATCH


class Bpf:
    def __init__(self) -> None:
        self._call = system_call("bpf")
        # Before Linux 5.11, maps and programs count as locked memory.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    def _command(self, command: int, layout: str, *fields: int | bytes) -> int:
        attributes = ctypes.create_string_buffer(struct.pack(f"={layout}", *fields))
        return self._call(command, ctypes.addressof(attributes), len(attributes) - 1)

    def create_map(self, shape: MapShape) -> int:
        return self._command(_MAP_CREATE, "IIII12x16s", *shape, _NAME)

    def read_and_reset(self, descriptor: int, kind: type[Value]) -> Value:
        """Return the value in a one-element array map, and reset that element to zeros."""
        index, value, zeros = ctypes.c_uint32(0), kind(), kind()
        self._command(_MAP_LOOKUP, "I4xQQQ", descriptor, ctypes.addressof(index), ctypes.addressof(value), 0)
        if bytes(value) != bytes(zeros):
            self._command(_MAP_UPDATE, "I4xQQQ", descriptor, ctypes.addressof(index), ctypes.addressof(zeros), 0)
        return value

    def drain(
        self, descriptor: int, keys: ctypes.Array[Key], values: ctypes.Array[Value]
    ) -> Iterator[tuple[Key, Value]]:
        """Remove and yield every entry of a hash map, in batches.

        `keys` and `values` are buffers that each batch overwrites, so an entry is valid only until the next one is
        requested.
        """
        cursor, start, has_more = ctypes.c_uint64(0), 0, True
        while has_more:
            buffers = map(ctypes.addressof, (cursor, keys, values))
            attributes = ctypes.create_string_buffer(_BATCH.pack(start, *buffers, len(keys), descriptor, 0, 0))
            try:
                self._call(_MAP_LOOKUP_AND_DELETE_BATCH, ctypes.addressof(attributes), _BATCH.size)
            except FileNotFoundError:  # ENOENT marks the last batch, which can still hold entries
                has_more = False
            start = ctypes.addressof(cursor)
            for index in range(_BATCH.unpack_from(attributes)[_BATCH_COUNT]):
                yield keys[index], values[index]

    def empty(self, descriptor: int, shape: MapShape) -> None:
        keys, values = ((ctypes.c_char * size * shape.entries)() for size in (shape.key_bytes, shape.value_bytes))
        for _ in self.drain(descriptor, keys, values):  # type: ignore[type-var]
            pass

    def load_program(self, code: bytes) -> int:
        text, licence = ctypes.create_string_buffer(code), ctypes.create_string_buffer(_LICENCE)
        fields = (_RAW_TRACEPOINT_PROGRAM, len(code) // 8, ctypes.addressof(text), ctypes.addressof(licence))
        return self._command(_PROG_LOAD, "IIQQ24x16s", *fields, _NAME)

    def attach(self, program: int, tracepoint: str) -> int:
        name = ctypes.create_string_buffer(tracepoint.encode())
        return self._command(_RAW_TRACEPOINT_OPEN, "QI4x", ctypes.addressof(name), program)
