import struct

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.program import Offsets

INT, STRUCT, UNION = 1, 4, 5


def btf_of(*types):
    """Each type is (kind, name, [(member, type id, byte offset)]). Type 1 is an int, so they begin at 2."""
    strings, records = bytearray(b"\0"), struct.pack("=IIII", 0, INT << 24, 4, 32)

    def at(name):
        start = len(strings) if name else 0
        strings.extend(name.encode() + b"\0")
        return start

    for kind, name, members in types:
        records += struct.pack("=III", at(name), kind << 24 | len(members), 999)
        records += b"".join(struct.pack("=III", at(member), type_id, 8 * offset) for member, type_id, offset in members)
    return Btf(
        struct.pack("=HBBIIIII", 0xEB9F, 1, 0, 24, 0, len(records), len(records), len(strings)) + records + strings
    )


DISK = (STRUCT, "gendisk", [("major", 1, 0), ("disk_name", 1, 12)])
TIMES = [("cmd_flags", 1, 24), ("start_time_ns", 1, 96)]


def test_an_older_kernel_points_straight_at_the_disk():
    assert Offsets.of(btf_of(DISK, (STRUCT, "request", [*TIMES, ("rq_disk", 1, 80)]))) == (24, 96, (80,), 12)


def test_a_newer_one_goes_through_the_queue_and_an_anonymous_union():
    queue = (STRUCT, "request_queue", [("", 2, 40)])
    found = btf_of((UNION, "", [("disk", 1, 8)]), queue, DISK, (STRUCT, "request", [("q", 1, 0), *TIMES]))
    assert Offsets.of(found).to_disk == (0, 48)


def test_a_missing_field_is_named():
    with pytest.raises(IosatError, match="struct request has no field cmd_flags"):
        Offsets.of(btf_of(DISK, (STRUCT, "request", [("rq_disk", 1, 80)])))


def test_other_data_is_refused():
    with pytest.raises(ValueError, match="not BTF"):
        Btf(b"\x7fELF" * 20)
