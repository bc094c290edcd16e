"""Reads the programs and maps from the shipped BPF object, a 64-bit little-endian ELF file (see elf(5))."""

from __future__ import annotations

import struct
from typing import NamedTuple

from iotop_sat.collect.trace.bpf import MapShape

_HEADER = struct.Struct("<6s34xQ12xHH")  # magic, section table offset, section count, index of the section names
_SECTION = struct.Struct("<II16xQQII16x")
_SYMBOL = struct.Struct("<IBxHQ8x")
_RELOCATION = struct.Struct("<Q4xI")
_MAP = struct.Struct("<IIII")
_ELF64_LE_MAGIC = b"\x7fELF\x02\x01"
_SYMBOL_TABLE, _RELOCATIONS = 2, 9
_TYPE_MASK, _OBJECT, _FUNCTION = 0xF, 1, 2
_PROGRAM_PREFIX = "on/"
_LOAD_INSTRUCTION_BYTES = 16


class BpfProgram(NamedTuple):
    tracepoints: list[str]  # the program is attached to the first of these that the kernel has
    code: bytes
    relocation_sites: list[tuple[int, str]]  # relocations: (byte offset in the code, symbol whose value goes there)


class BpfObject(NamedTuple):
    programs: dict[str, BpfProgram]
    maps: dict[str, MapShape]


class _Section(NamedTuple):
    name_at: int
    kind: int
    data: bytes
    link: int  # for a symbol table, the index of the section that holds the names
    applies_to: int  # for a relocation section, the index of the section that it patches


class _Symbol(NamedTuple):
    name: str
    kind: int
    section: int
    offset: int


def _string(table: _Section, at: int) -> str:
    return table.data[at : table.data.index(b"\0", at)].decode()


def _symbols(sections: list[_Section]) -> list[_Symbol]:
    return [
        _Symbol(_string(sections[table.link], name_at), info & _TYPE_MASK, section, offset)
        for table in sections
        if table.kind == _SYMBOL_TABLE
        for name_at, info, section, offset in _SYMBOL.iter_unpack(table.data)
    ]


def _parse(data: bytes) -> BpfObject:
    kind, sections_at, count, names_index = _HEADER.unpack_from(data)
    if kind != _ELF64_LE_MAGIC:
        raise ValueError("not a 64-bit ELF file")
    if len(data) < sections_at + count * _SECTION.size:
        raise ValueError("the file is truncated")
    headers = _SECTION.iter_unpack(data[sections_at : sections_at + count * _SECTION.size])
    sections = [_Section(name, kind, data[at : at + size], link, info) for name, kind, at, size, link, info in headers]
    symbols = _symbols(sections)
    relocations = {each.applies_to: each.data for each in sections if each.kind == _RELOCATIONS}
    found = BpfObject({}, {})
    for symbol in symbols:
        if symbol.kind == _OBJECT:
            found.maps[symbol.name] = MapShape(*_MAP.unpack_from(sections[symbol.section].data, symbol.offset))
        elif symbol.kind == _FUNCTION:
            section = sections[symbol.section]
            tracepoints = _string(sections[names_index], section.name_at).removeprefix(_PROGRAM_PREFIX).split(",")
            rows = _RELOCATION.iter_unpack(relocations.get(symbol.section, b""))
            relocation_sites = [(at, symbols[index].name) for at, index in rows]
            if any(at + _LOAD_INSTRUCTION_BYTES > len(section.data) for at, _ in relocation_sites):
                raise ValueError("a relocation lies outside its program")
            found.programs[symbol.name] = BpfProgram(tracepoints, section.data, relocation_sites)
    return found


def parse_object(data: bytes) -> BpfObject:
    """Parse a BPF object file. Raise ValueError if it is damaged."""
    try:
        return _parse(data)
    except (struct.error, IndexError, OverflowError) as error:
        raise ValueError(str(error)) from None
