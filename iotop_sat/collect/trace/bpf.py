"""The bpf(2) commands that tracing needs. Nothing is pinned: all of it ends with the descriptors."""

from __future__ import annotations

import contextlib
import ctypes
import resource
import struct

from iotop_sat.collect.syscalls import system_call

_MAP_CREATE, _MAP_LOOKUP, _MAP_UPDATE, _MAP_DELETE, _PROG_LOAD, _RAW_TRACEPOINT_OPEN = 0, 1, 2, 3, 5, 17
_HASH_MAP, _RAW_TRACEPOINT_PROGRAM = 1, 17
_NAME = b"iosat"
_LICENCE = b"Dual MIT/GPL"  # the helpers that read kernel memory need a GPL-compatible one


class Bpf:
    def __init__(self) -> None:
        self._call = system_call("bpf")
        # Before Linux 5.11, maps and programs count as locked memory.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    def _command(self, command: int, layout: str, *fields: int | bytes) -> int:
        attributes = ctypes.create_string_buffer(struct.pack(f"={layout}", *fields))
        return self._call(command, ctypes.addressof(attributes), len(attributes) - 1)

    def create_map(self, key_bytes: int, value_bytes: int, entries: int) -> int:
        return self._command(_MAP_CREATE, "IIII12x16s", _HASH_MAP, key_bytes, value_bytes, entries, _NAME)

    def _on_element(self, command: int, descriptor: int, key: bytes, value_address: int) -> None:
        key_buffer = ctypes.create_string_buffer(key)
        self._command(command, "I4xQQQ", descriptor, ctypes.addressof(key_buffer), value_address, 0)

    def put(self, descriptor: int, key: bytes, value: bytes) -> None:
        buffer = ctypes.create_string_buffer(value)
        self._on_element(_MAP_UPDATE, descriptor, key, ctypes.addressof(buffer))

    def get(self, descriptor: int, key: bytes, value_bytes: int) -> bytes:
        buffer = ctypes.create_string_buffer(value_bytes)
        self._on_element(_MAP_LOOKUP, descriptor, key, ctypes.addressof(buffer))
        return buffer.raw

    def delete(self, descriptor: int, key: bytes) -> None:
        self._on_element(_MAP_DELETE, descriptor, key, 0)

    def load_program(self, code: bytes) -> int:
        text, licence = ctypes.create_string_buffer(code), ctypes.create_string_buffer(_LICENCE)
        fields = (_RAW_TRACEPOINT_PROGRAM, len(code) // 8, ctypes.addressof(text), ctypes.addressof(licence))
        return self._command(_PROG_LOAD, "IIQQ24x16s", *fields, _NAME)

    def attach(self, program: int, tracepoint: str) -> int:
        name = ctypes.create_string_buffer(tracepoint.encode())
        return self._command(_RAW_TRACEPOINT_OPEN, "QI4x", ctypes.addressof(name), program)
