"""The program on `block_rq_complete(request, error, bytes)`: it adds each wait to its disk's histogram.

The map is keyed by disk name, since hidden NVMe paths have no device number. A value is one row
for each of read, write and flush: the buckets of iotop_sat.histogram, then the exact sum of waits.
"""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import BUCKETS, FIRST_OCTAVE, STEP_BITS, STEPS
from iotop_sat.collect.trace.assembler import Assembler, Helper, Register
from iotop_sat.collect.trace.btf import Btf

TRACEPOINT = "block_rq_complete"
KEY_BYTES = 32  # DISK_NAME_LEN
ROW_WORDS = BUCKETS + 1
ROWS = 3  # REQ_OP_READ, REQ_OP_WRITE and REQ_OP_FLUSH are 0, 1 and 2

_FLUSH = 2
_OPERATION_MASK = 0xFF
_REQUEST_ARGUMENT, _BYTES_ARGUMENT = 0, 16
_SCRATCH, _KEY = -8, -8 - KEY_BYTES  # on the stack

R0, R1, R2, R3, STACK = Register.R0, Register.R1, Register.R2, Register.R3, Register.STACK
# These four survive calls.
REQUEST, BYTES, OPERATION, WAIT_NS = Register.R6, Register.R7, Register.R8, Register.R9


class Offsets(NamedTuple):
    cmd_flags: int
    start_time_ns: int
    to_disk: tuple[int, ...]  # the pointers that lead from a request to its gendisk
    disk_name: int

    @classmethod
    def of(cls, btf: Btf) -> Offsets:
        def needed(struct_name: str, field: str) -> int:
            offset = btf.offset(struct_name, field)
            if offset is None:
                raise IosatError(f"this kernel's struct {struct_name} has no field {field}")
            return offset

        rq_disk = btf.offset("request", "rq_disk")  # removed in Linux 5.17
        to_disk = (needed("request", "q"), needed("request_queue", "disk")) if rq_disk is None else (rq_disk,)
        flags, start = needed("request", "cmd_flags"), needed("request", "start_time_ns")
        return cls(flags, start, to_disk, needed("gendisk", "disk_name"))


def build(offsets: Offsets, map_descriptor: int) -> bytes:
    code = Assembler()
    _take_arguments(code)
    _keep_reads_writes_and_flushes(code, offsets)
    _measure_wait(code, offsets)
    _find_row(code, offsets, map_descriptor)
    _add_to_sum(code)
    _choose_bucket(code)
    _count_in_bucket(code)
    code.label("done")
    code.do(R0, "=", 0)
    code.exit()
    return code.assemble()


def _read_field(code: Assembler, target: Register, pointer: Register, offset: int, size: int = 8) -> None:
    """A failed read gives zero."""
    code.address(R3, pointer, offset)
    code.address(R1, STACK, _SCRATCH)
    code.do(R2, "=", size)
    code.call(Helper.PROBE_READ_KERNEL)
    code.load(target, STACK, _SCRATCH, size)


def _take_arguments(code: Assembler) -> None:
    code.load(REQUEST, R1, _REQUEST_ARGUMENT)
    code.load(BYTES, R1, _BYTES_ARGUMENT)


def _keep_reads_writes_and_flushes(code: Assembler, offsets: Offsets) -> None:
    _read_field(code, OPERATION, REQUEST, offsets.cmd_flags, size=4)
    code.do(OPERATION, "&=", _OPERATION_MASK)
    code.jump_if(OPERATION, ">", _FLUSH, "done")
    code.jump_if(OPERATION, "==", _FLUSH, "wanted")
    # A write in a flush sequence completes a second time, with no bytes.
    code.jump_if(BYTES, "==", 0, "done")
    code.label("wanted")


def _measure_wait(code: Assembler, offsets: Offsets) -> None:
    """From the request's allocation, which is also where await starts."""
    _read_field(code, WAIT_NS, REQUEST, offsets.start_time_ns)
    code.jump_if(WAIT_NS, "==", 0, "done")  # the disk's accounting is off
    code.call(Helper.KTIME_GET_NS)
    code.do(R0, "-=", WAIT_NS)
    code.jump_if(R0, "signed <", 0, "done")
    code.do(WAIT_NS, "=", R0)


def _find_row(code: Assembler, offsets: Offsets, map_descriptor: int) -> None:
    """Leaves the row's address in R0."""
    for offset in offsets.to_disk:
        _read_field(code, REQUEST, REQUEST, offset)
    for word in range(0, KEY_BYTES, 8):  # all of the key is hashed, not just up to the name's end
        code.store(STACK, _KEY + word, 0)
    code.address(R1, STACK, _KEY)
    code.do(R2, "=", KEY_BYTES)
    code.address(R3, REQUEST, offsets.disk_name)
    code.call(Helper.PROBE_READ_KERNEL_STR)
    code.load_map(R1, map_descriptor)
    code.address(R2, STACK, _KEY)
    code.call(Helper.MAP_LOOKUP_ELEM)
    code.jump_if(R0, "==", 0, "done")
    code.do(OPERATION, "*=", 8 * ROW_WORDS)
    code.do(R0, "+=", OPERATION)


def _add_to_sum(code: Assembler) -> None:
    code.add_atomically(R0, 8 * BUCKETS, WAIT_NS)


def _choose_bucket(code: Assembler) -> None:
    """histogram.bucket_of, into R1: shift the wait down to its top four bits, counting the octaves."""
    code.do(R1, "=", 0)
    code.do(WAIT_NS, ">>=", FIRST_OCTAVE - STEP_BITS)
    code.jump_if(WAIT_NS, "<", STEPS, "chosen")
    for shift in (16, 8, 4, 2, 1):
        code.jump_if(WAIT_NS, "<", STEPS << shift, f"below {shift}")
        code.do(WAIT_NS, ">>=", shift)
        code.do(R1, "+=", shift * STEPS)
        code.label(f"below {shift}")
    code.do(WAIT_NS, "&=", STEPS - 1)
    code.do(R1, "+=", WAIT_NS)
    code.jump_if(R1, "<", BUCKETS, "chosen")
    code.do(R1, "=", BUCKETS - 1)
    code.label("chosen")


def _count_in_bucket(code: Assembler) -> None:
    code.do(R1, "<<=", 3)
    code.do(R0, "+=", R1)
    code.do(R2, "=", 1)
    code.add_atomically(R0, 0, R2)
