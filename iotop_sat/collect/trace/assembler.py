"""Just enough of the BPF instruction set (Documentation/bpf/standardization/instruction-set.rst)."""

from __future__ import annotations

import enum
import struct

_INSTRUCTION = struct.Struct("<BBhi")
_LD, _LDX, _ST, _STX, _JMP, _ALU64 = 0x00, 0x01, 0x02, 0x03, 0x05, 0x07
_FROM_REGISTER, _MEMORY, _ATOMIC = 0x08, 0x60, 0xC0
_WIDTH = {4: 0x00, 8: 0x18}
_ARITHMETIC = {"+=": 0x00, "-=": 0x10, "*=": 0x20, "<<=": 0x60, ">>=": 0x70, "&=": 0x50, "=": 0xB0}
_COMPARISONS = {"==": 0x10, ">": 0x20, "!=": 0x50, "<": 0xA0, "signed <": 0xC0}
_CALL, _EXIT = 0x80, 0x90
_PSEUDO_MAP_FD = 1


class Register(enum.Enum):
    R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, STACK = range(11)


class Helper(enum.IntEnum):
    MAP_LOOKUP_ELEM = 1
    KTIME_GET_NS = 5
    PROBE_READ_KERNEL = 113
    PROBE_READ_KERNEL_STR = 115


class Assembler:
    def __init__(self) -> None:
        self._code: list[tuple[int, int, int | str, int]] = []
        self._labels: dict[str, int] = {}

    def _emit(self, opcode: int, target: Register, operand: Register | int, offset: int | str = 0) -> None:
        source, constant = (operand.value, 0) if isinstance(operand, Register) else (0, operand)
        self._code.append((opcode, source << 4 | target.value, offset, constant))

    def do(self, target: Register, operator: str, operand: Register | int) -> None:
        from_register = _FROM_REGISTER if isinstance(operand, Register) else 0
        self._emit(_ALU64 | _ARITHMETIC[operator] | from_register, target, operand)

    def address(self, target: Register, base: Register, offset: int) -> None:
        self.do(target, "=", base)
        self.do(target, "+=", offset)

    def load(self, target: Register, base: Register, offset: int, size: int = 8) -> None:
        self._emit(_LDX | _MEMORY | _WIDTH[size], target, base, offset)

    def load_map(self, target: Register, descriptor: int) -> None:
        self._code.append((_LD | _WIDTH[8], _PSEUDO_MAP_FD << 4 | target.value, 0, descriptor))
        self._code.append((0, 0, 0, 0))  # the upper half of a 64-bit constant

    def store(self, base: Register, offset: int, constant: int) -> None:
        self._emit(_ST | _MEMORY | _WIDTH[8], base, constant, offset)

    def add_atomically(self, base: Register, offset: int, amount: Register) -> None:
        self._emit(_STX | _ATOMIC | _WIDTH[8], base, amount, offset)

    def jump_if(self, left: Register, comparison: str, right: int, label: str) -> None:
        self._emit(_JMP | _COMPARISONS[comparison], left, right, label)

    def label(self, name: str) -> None:
        self._labels[name] = len(self._code)

    def call(self, helper: Helper) -> None:
        """Arguments are in R1 to R5, which are lost; the result is in R0."""
        self._emit(_JMP | _CALL, Register.R0, helper)

    def exit(self) -> None:
        self._emit(_JMP | _EXIT, Register.R0, 0)

    def assemble(self) -> bytes:
        return b"".join(
            _INSTRUCTION.pack(
                opcode, registers, self._labels[offset] - at - 1 if isinstance(offset, str) else offset, constant
            )
            for at, (opcode, registers, offset, constant) in enumerate(self._code)
        )
