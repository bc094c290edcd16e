"""Reads struct field offsets from BTF, the running kernel's type information (see Documentation/bpf/btf.rst)."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator

_HEADER = struct.Struct("=HBBIIIII")
_MAGIC = 0xEB9F
_STRUCT, _UNION, _ENUM, _TYPEDEF = 4, 5, 6, 8
_ALIASES = (8, 9, 10, 11, 18)  # typedef, volatile, const, restrict, type tag
_RECORD_WORDS = 3
_MAX_STEPS = 500  # limits the nested types visited for one struct, because damaged BTF can contain a cycle
# The 32-bit words that follow a type's record, by BTF kind: (fixed words, words per member).
_EXTRA_WORDS = {
    1: (1, 0),
    3: (3, 0),
    4: (0, 3),
    5: (0, 3),
    6: (0, 2),
    13: (0, 2),
    14: (1, 0),
    15: (0, 3),
    17: (1, 0),
    19: (0, 3),
}


class Btf:
    """Parsed BTF data. The constructor and the lookups raise ValueError if the data is not valid BTF."""

    def __init__(self, data: bytes) -> None:
        if len(data) < _HEADER.size or _HEADER.unpack_from(data)[0] != _MAGIC:
            raise ValueError("not BTF")
        _, _, _, start, types_at, types_length, strings_at, strings_length = _HEADER.unpack_from(data)
        self._words = words = array("I", data[start + types_at : start + types_at + types_length])
        self._strings = data[start + strings_at : start + strings_at + strings_length]
        self._records = array("I", [0])  # type 0 is void
        self._named: dict[tuple[int, bytes], list[int]] = {}  # structs, enums and typedefs, by kind and name
        at = 0
        while at + _RECORD_WORDS <= len(words):
            kind, members = self._kind(at), words[at + 1] & 0xFFFF
            self._records.append(at)
            if kind == _TYPEDEF or (kind in (_STRUCT, _ENUM) and members):
                self._named.setdefault((kind, self._name(words[at])), []).append(at)
            fixed_words, words_per_member = _EXTRA_WORDS.get(kind, (0, 0))
            at += _RECORD_WORDS + fixed_words + words_per_member * members
        if at > len(words) or not words:
            raise ValueError("the kernel's BTF is truncated")

    def offset(self, struct_name: str, field: str) -> int | None:
        """Return a field's offset in bytes from the start of its struct, or None if there is no such field."""
        for record in self._named.get((_STRUCT, struct_name.encode()), ()):
            for name, bits in self._fields(record):
                if self._name(name) == field.encode():
                    return bits // 8
        return None

    def constant(self, enum_name: str, name: str) -> int | None:
        """Return the value of one of an enum's constants, or None if there is no such constant."""
        for record in self._named.get((_ENUM, enum_name.encode()), ()):
            for index in range(self._words[record + 1] & 0xFFFF):
                at = record + _RECORD_WORDS + 2 * index
                if self._name(self._words[at]) == name.encode():
                    return self._words[at + 1]
        return None

    def arguments(self, tracepoint: str) -> int | None:
        """Return the number of arguments of a tracepoint, or None if BTF does not describe it.

        The typedef btf_trace_NAME is a pointer to a function that takes one context argument before the tracepoint's.
        """
        for typedef in self._named.get((_TYPEDEF, f"btf_trace_{tracepoint}".encode()), ()):
            function = self._referred_to(self._referred_to(typedef))
            return (self._words[function + 1] & 0xFFFF) - 1
        return None

    def _referred_to(self, record: int) -> int:
        return self._record_of(self._words[record + 2])

    def _record_of(self, type_id: int) -> int:
        if type_id >= len(self._records):
            raise ValueError("the kernel's BTF refers to a missing type")
        return self._records[type_id]

    def _kind(self, record: int) -> int:
        return self._words[record + 1] >> 24 & 0x1F

    def _name(self, name_at: int) -> bytes:
        return self._strings[name_at : self._strings.find(b"\0", name_at)]

    def _fields(self, record: int) -> Iterator[tuple[int, int]]:
        """Yield (name's offset in the string table, offset in bits) for each member of a struct.

        Members of nested anonymous structs and unions are included.
        """
        words, nested = self._words, [(record, 0)]  # types still to visit, each with its offset in bits
        for _ in range(_MAX_STEPS):
            if not nested:
                return
            record, start = nested.pop()
            if self._kind(record) in _ALIASES:
                nested.append((self._referred_to(record), start))
            elif self._kind(record) in (_STRUCT, _UNION):
                has_bitfields = words[record + 1] >> 31
                for index in range(words[record + 1] & 0xFFFF):
                    at = record + _RECORD_WORDS * (index + 1)
                    name, type_id, bits = words[at : at + 3]
                    bits = start + (bits & 0xFFFFFF if has_bitfields else bits)
                    if name:
                        yield name, bits
                    else:
                        nested.append((self._record_of(type_id), bits))
        raise ValueError("the kernel's BTF has a cycle of types")
