"""Reads an NVMe drive's log pages, and parses its SMART page. The layouts are in Linux's nvme.h and nvme_ioctl.h."""

from __future__ import annotations

import array
import fcntl
import os
import struct

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.files import Roots
from iotop_sat.data.health import DriveWarning

_GET_NAMESPACE_ID, _ADMIN_COMMAND = 0x4E40, 0xC0484E41
# struct nvme_admin_cmd: opcode, namespace, buffer address, buffer length, and command word 10. The timeout is left at
# 0, for the kernel's default of 60 s: when an admin command times out, the kernel resets the controller.
_COMMAND = struct.Struct("=B3x I 16x Q 4x I I 28x")
_GET_LOG_PAGE = 2
# Without this flag, reading the SMART page would acknowledge a warning that other monitors have yet to receive.
_RETAIN_EVENT = 1 << 15
ALL_NAMESPACES = 0xFFFFFFFF


def read_log_page(node: str, log_id: int, length: int, namespace: int | None, flags: int = 0) -> bytes:
    """Return a log page of the drive at `node`. A `namespace` of None means the disk's own. Needs CAP_SYS_ADMIN."""
    page = array.array("B", bytes(length))
    descriptor = os.open(node, os.O_RDONLY | os.O_NONBLOCK)
    try:
        namespace = fcntl.ioctl(descriptor, _GET_NAMESPACE_ID) if namespace is None else namespace
        word_10 = (length // 4 - 1) << 16 | flags | log_id
        command = bytearray(_COMMAND.pack(_GET_LOG_PAGE, namespace, page.buffer_info()[0], length, word_10))
        status = fcntl.ioctl(descriptor, _ADMIN_COMMAND, command)
    finally:
        os.close(descriptor)
    if status:
        raise IosatError(f"it refused the command with status {status:#x}")
    return page.tobytes()


_SMART_LOG, SMART_BYTES = 2, 512
# The critical warnings, kelvin, spare %, media errors (two halves), and seconds in light and in heavy throttling.
_SMART = struct.Struct("<B H B 156x QQ 48x II")
_WARNING_BITS: tuple[DriveWarning, ...] = ("spare", "temperature", "reliability", "read-only", "backup")
_ZERO_CELSIUS_K = 273
_POSSIBLE_K = range(200, 451)


def parse_smart(page: bytes) -> DriveReport:
    if len(page) < SMART_BYTES:
        raise ValueError("a short page")
    bits, kelvin, spare_pct, media_errors, errors_high, light_s, heavy_s = _SMART.unpack_from(page)
    if kelvin not in _POSSIBLE_K or spare_pct > 100 or errors_high:
        raise ValueError("not a SMART page")
    return DriveReport(
        warnings=tuple(warning for bit, warning in enumerate(_WARNING_BITS) if bits >> bit & 1),
        temperature_c=kelvin - _ZERO_CELSIUS_K,
        media_errors=media_errors,
        limited_s=(("thermal", light_s + heavy_s),),
    )


def read_smart(name: str, roots: Roots) -> DriveReport:
    return parse_smart(read_log_page(roots.node(name), _SMART_LOG, SMART_BYTES, ALL_NAMESPACES, _RETAIN_EVENT))
