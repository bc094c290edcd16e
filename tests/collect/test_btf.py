import struct

import pytest

from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.elf import BpfProgram
from iotop_sat.collect.trace.relocations import apply_relocations, resolve_symbols
from tests.support.btf import STRUCT, UNION, btf_bytes


def btf_of(*types):
    return Btf(btf_bytes(*types))


DISK = (STRUCT, "gendisk", [("major", 1, 0), ("disk_name", 1, 12)])
TIMES = [("cmd_flags", 1, 24), ("start_time_ns", 1, 96)]


def test_a_field_is_found_through_an_anonymous_union():
    found = btf_of((UNION, "", [("disk", 1, 8)]), (STRUCT, "request_queue", [("", 2, 40)]), DISK)
    assert (found.offset("request_queue", "disk"), found.offset("gendisk", "disk_name")) == (48, 12)


def program_with(*symbols):
    return BpfProgram(
        ["block_rq_complete"],
        bytes(16 * len(symbols)),
        [(16 * at, symbol) for at, symbol in enumerate(symbols)],
    )


def relocated_values(program, btf):
    code = apply_relocations(program, resolve_symbols([program], btf, "x86_64"), maps={"rows": 7})
    return [value for (value,) in struct.iter_unpack("<4xI8x", code)]


def test_relocations_are_filled_with_offsets_maps_and_system_call_numbers():
    assert relocated_values(program_with("offset.gendisk.disk_name", "rows", "machine.fsync"), btf_of(DISK)) == [
        12,
        7,
        74,
    ]


def test_a_field_may_be_missing_if_the_program_tests_for_it():
    program = program_with("has.request.rq_disk", "offset.request.rq_disk")
    assert relocated_values(program, btf_of((STRUCT, "request", [*TIMES, ("rq_disk", 1, 80)]))) == [1, 80]
    assert relocated_values(program, btf_of((STRUCT, "request", TIMES))) == [0, 0]


def test_a_missing_field_is_named():
    with pytest.raises(LookupError, match=r"request\.cmd_flags"):
        relocated_values(
            program_with("offset.request.cmd_flags"), btf_of(DISK, (STRUCT, "request", [("rq_disk", 1, 80)]))
        )


def test_data_that_is_not_btf_is_refused():
    with pytest.raises(ValueError, match="not BTF"):
        Btf(b"\x7fELF" * 20)
