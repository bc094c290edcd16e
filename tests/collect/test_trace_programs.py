"""The shipped BPF object, and the choice of which programs to attach. Nothing is loaded into the kernel."""

import ctypes
import struct
from importlib import resources

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.trace.elf import parse_object
from iotop_sat.collect.trace.features import (
    ALWAYS_ON,
    DETACH_AFTER_S,
    ISSUE_TIMES,
    REQUEST_LATENCY,
    RETRY_S,
    SYNC_CALLS,
    Features,
)
from iotop_sat.collect.trace.probes import shipped_object
from iotop_sat.collect.trace.rows import Charge, TraceCounts, TraceRow


def programs_of(*features):
    return {program for feature in features for program in feature.programs}


def test_the_records_are_of_the_same_sizes_as_in_c():
    maps = shipped_object().maps
    sizes = (maps["rows"].key_bytes, maps["rows"].value_bytes, maps["tally"].value_bytes)
    assert sizes == tuple(map(ctypes.sizeof, (Charge, TraceRow, TraceCounts)))


def test_every_program_belongs_to_a_feature():
    assert set(shipped_object().programs) == programs_of(REQUEST_LATENCY, *ALWAYS_ON, SYNC_CALLS, ISSUE_TIMES)


def test_the_only_atomic_instruction_is_the_addition_that_linux_5_10_has():
    code = b"".join(program.code for program in shipped_object().programs.values())
    atomic_opcodes, addition = (0xC3, 0xDB), 0
    assert {kind for opcode, kind in struct.iter_unpack("<B3xi", code) if opcode in atomic_opcodes} == {addition}


@pytest.mark.parametrize("length", [0, 10, 64, 5000])
def test_a_damaged_object_is_refused(length):
    whole = resources.files("iotop_sat.collect.trace").joinpath("programs.o").read_bytes()
    with pytest.raises(ValueError, match=r"\w"):
        parse_object(whole[:length])


class Kernel:
    """A fake `Probes`."""

    def __init__(self, refused=(), absent=()):
        self.attached, self.refused, self.absent = set(), set(refused), set(absent)

    def attach(self, name):
        if name in self.refused:
            raise IosatError("the kernel refused")
        self.attached |= {name} - self.absent
        return name in self.attached

    def detach(self, name):
        self.attached.discard(name)

    def empty(self, map_name):
        assert map_name in shipped_object().maps


def started(kernel):
    features = Features(kernel)
    features.attach_missing(0)
    return features


@pytest.mark.parametrize("broken", ALWAYS_ON, ids=lambda feature: feature.gives)
def test_a_failing_program_loses_only_its_own_feature_and_is_reported_once(broken):
    kernel = Kernel(refused=broken.programs[-1:])
    features = started(kernel)
    features.attach_missing(RETRY_S)
    assert kernel.attached == programs_of(REQUEST_LATENCY, *ALWAYS_ON) - programs_of(broken)
    assert features.failures == [f"the trace cannot show {broken.gives}: the kernel refused"]


def test_the_trace_fails_without_the_request_latency_probes():
    with pytest.raises(IosatError, match="no block tracepoints"):
        Features(Kernel(absent=REQUEST_LATENCY.programs))


def test_a_filesystem_that_is_loaded_later_is_traced_from_then():
    kernel = Kernel(absent=["xfs_sync_seen"])
    features = started(kernel)
    kernel.absent.clear()
    features.attach_missing(RETRY_S)
    assert ("xfs_sync_seen" in kernel.attached, features.failures) == (True, [])


def test_the_probes_on_every_system_call_are_on_only_while_they_are_needed():
    kernel, is_on = Kernel(), []
    features = started(kernel)
    for now_s, is_needed in ((1, False), (2, True), (3, False), (3 + DETACH_AFTER_S, False)):
        features.demand(SYNC_CALLS, is_needed, now_s)
        is_on.append(bool(kernel.attached & programs_of(SYNC_CALLS)))
    assert is_on == [False, True, True, False]
