"""Loads the shipped BPF programs into the kernel, and attaches or detaches each one separately."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import IosatError
from iotop_sat.collect.files import Roots
from iotop_sat.collect.trace import relocations
from iotop_sat.collect.trace.bpf import Bpf
from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.elf import BpfObject, parse_object
from iotop_sat.collect.trace.support import btf_path, explain_refusal

BTF_TIMEOUT_S = 60  # parsing BTF takes about 0.5 s, and far longer under emulation


@functools.cache
def shipped_object() -> BpfObject:
    try:
        return parse_object(Path(__file__).with_name("programs.o").read_bytes())
    except (OSError, ValueError) as error:
        raise IosatError(f"iosat's BPF programs cannot be read ({error}); install iosat again") from None


class Probes:
    """Holds the file descriptors of the BPF maps, programs and attachments. Closing them frees all kernel state."""

    def __init__(self, roots: Roots, bpf: Bpf) -> None:
        self.maps: dict[str, int] = {}
        self._bpf, self._object = bpf, shipped_object()
        self._loaded: dict[str, int] = {}
        self._attached: dict[str, int] = {}
        programs, machine = self._object.programs.values(), os.uname().machine
        # Parse BTF in a child process, so that its megabytes of type information do not stay in iosat's memory.
        self._relocation_values = timed_calls.call(
            lambda: relocations.resolve_symbols(programs, Btf(Path(btf_path(roots)).read_bytes()), machine),
            BTF_TIMEOUT_S,
            "reading BTF",
            kill_when_done=True,
        )

    def create_maps(self, rows: int) -> None:
        for name, shape in self._object.maps.items():
            self.maps[name] = self._bpf.create_map(shape._replace(entries=rows) if name == "rows" else shape)

    def attach(self, name: str) -> bool:
        """Load and attach a program. Raise IosatError if the kernel refuses it or lacks a field that it needs.

        Return False if the kernel has none of the program's tracepoints, for example because a module is not loaded.
        """
        program = self._object.programs[name]
        try:
            if name not in self._loaded:
                self._loaded[name] = self._bpf.load_program(
                    relocations.apply_relocations(program, self._relocation_values, self.maps)
                )
            for tracepoint in program.tracepoints:
                if name not in self._attached and (link := self._link(name, tracepoint)) is not None:
                    self._attached[name] = link
        except LookupError as missing:
            raise IosatError(f"this kernel has no {missing.args[0]}") from None
        except OSError as error:
            raise IosatError(explain_refusal(error)) from None
        return name in self._attached

    def _link(self, name: str, tracepoint: str) -> int | None:
        try:
            return self._bpf.attach(self._loaded[name], tracepoint)
        except FileNotFoundError:
            return None

    def detach(self, name: str) -> None:
        if name in self._attached:
            os.close(self._attached.pop(name))

    def empty(self, map_name: str) -> None:
        self._bpf.empty(self.maps[map_name], self._object.maps[map_name])

    def close(self) -> None:
        for descriptors in (self._attached, self._loaded, self.maps):
            while descriptors:
                os.close(descriptors.popitem()[1])
