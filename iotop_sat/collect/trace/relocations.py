"""Applies CO-RE-style relocations, which adapt a BPF program to the running kernel. c/kernel.h lists the kinds."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping

from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.elf import BpfProgram

# By architecture: two system call numbers, and the pt_regs fields that hold a call's first argument and its number.
_MACHINES: dict[str, dict[str, int | str]] = {
    "x86_64": {"fsync": 74, "fdatasync": 75, "first_argument": "di", "call_number": "orig_ax"},
    "aarch64": {"fsync": 82, "fdatasync": 83, "first_argument": "regs", "call_number": "syscallno"},
}


def _value_of(symbol: str, btf: Btf, machine: str) -> int | None:
    kind, _, name = symbol.partition(".")
    if kind == "arguments":
        return btf.arguments(name)
    if kind == "machine":
        known = _MACHINES.get(machine, {}).get(name)
        return btf.offset("pt_regs", known) if isinstance(known, str) else known
    if kind == "constant":
        return btf.constant(*name.split("."))
    struct_name, _, field = name.partition(".")
    offset = btf.offset(struct_name, field)
    return int(offset is not None) if kind == "has" else offset


def resolve_symbols(programs: Iterable[BpfProgram], btf: Btf, machine: str) -> dict[str, int]:
    """Return the value of each relocation symbol that can be resolved on this kernel."""
    symbols = {symbol for program in programs for _, symbol in program.relocation_sites}
    return {symbol: value for symbol in symbols if (value := _value_of(symbol, btf, machine)) is not None}


# Each relocation patches a 64-bit immediate load instruction. Byte 1 holds the registers, and source register 1 marks
# the value as a map's file descriptor. The low 32 bits of the value start at byte 4.
_SOURCE_IS_MAP = 1 << 4
_VALUE_AT = 4


def apply_relocations(program: BpfProgram, values: Mapping[str, int], maps: Mapping[str, int]) -> bytes:
    """Return the program's code with its relocations applied.

    Raise LookupError with the name of a field or tracepoint that the program requires and the kernel lacks.
    """
    code, symbols = bytearray(program.code), {symbol for _, symbol in program.relocation_sites}
    for at, symbol in program.relocation_sites:
        name = symbol.partition(".")[2]
        if symbol in maps:
            code[at + 1] |= _SOURCE_IS_MAP
        elif symbol not in values and f"has.{name}" not in symbols:
            raise LookupError(name)
        struct.pack_into("<I", code, at + _VALUE_AT, maps[symbol] if symbol in maps else values.get(symbol, 0))
    return bytes(code)
