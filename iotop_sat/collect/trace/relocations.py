"""Fitting a program to the running kernel. c/kernel.h says what each kind of hole means."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping

from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.elf import BpfProgram

# The numbers of two system calls, and the fields of pt_regs with a call's first argument and its number.
_MACHINES: dict[str, dict[str, int | str]] = {
    "x86_64": {"fsync": 74, "fdatasync": 75, "first_argument": "di", "call_number": "orig_ax"},
    "aarch64": {"fsync": 82, "fdatasync": 83, "first_argument": "regs", "call_number": "syscallno"},
}


def _value_of(hole: str, btf: Btf, machine: str) -> int | None:
    kind, _, name = hole.partition(".")
    if kind == "arguments":
        return btf.arguments(name)
    if kind == "machine":
        known = _MACHINES.get(machine, {}).get(name)
        return btf.offset("pt_regs", known) if isinstance(known, str) else known
    struct_name, _, field = name.partition(".")
    offset = btf.offset(struct_name, field)
    return int(offset is not None) if kind == "has" else offset


def values_for(programs: Iterable[BpfProgram], btf: Btf, machine: str) -> dict[str, int]:
    """Of the holes that this kernel can fill."""
    holes = {hole for program in programs for _, hole in program.holes}
    return {hole: value for hole in holes if (value := _value_of(hole, btf, machine)) is not None}


# A hole is an instruction that loads 64 bits. Its second byte has the registers, and then comes the low half.
_SOURCE_IS_MAP = 1 << 4
_VALUE_AT = 4


def filled(program: BpfProgram, values: Mapping[str, int], maps: Mapping[str, int]) -> bytes:
    """Raises LookupError, with the name of a field or tracepoint that the program cannot do without."""
    code, holes = bytearray(program.code), {hole for _, hole in program.holes}
    for at, hole in program.holes:
        name = hole.partition(".")[2]
        if hole in maps:
            code[at + 1] |= _SOURCE_IS_MAP
        elif hole not in values and f"has.{name}" not in holes:
            raise LookupError(name)
        struct.pack_into("<I", code, at + _VALUE_AT, maps[hole] if hole in maps else values.get(hole, 0))
    return bytes(code)
