"""Builds synthetic BTF, the format in which the kernel describes its types."""

import struct

INT, STRUCT, UNION = 1, 4, 5


def btf_bytes(*types):
    """Encode types given as (kind, name, [(member, type id, byte offset)]). Their ids start at 2; type 1 is int."""
    strings, records = bytearray(b"\0"), struct.pack("=IIII", 0, INT << 24, 4, 32)

    def at(name):
        start = len(strings) if name else 0
        strings.extend(name.encode() + b"\0")
        return start

    for kind, name, members in types:
        records += struct.pack("=III", at(name), kind << 24 | len(members), 2)
        records += b"".join(struct.pack("=III", at(member), type_id, 8 * offset) for member, type_id, offset in members)
    return struct.pack("=HBBIIIII", 0xEB9F, 1, 0, 24, 0, len(records), len(records), len(strings)) + records + strings
