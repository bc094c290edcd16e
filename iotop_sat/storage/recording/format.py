"""What the encoder and the decoder must agree on. Nothing here can change without a new version."""

from __future__ import annotations

import json
from typing import Any

from iotop_sat.base.errors import IosatError
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import BaselinesSet, CaptureAsked, ClassDeclared, DevicesSeen, Gap, Note, OwnLoad
from iotop_sat.data.metadata import Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.samples import Counters, SystemCounters
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced

FORMAT = "iosat-recording"
VERSION = 2
READABLE_VERSIONS = (1, 2)
HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"

# The tag that each event is stored under. A class may be renamed, and its tag stays.
EVENT_TYPES: dict[str, Any] = {
    "Origin": Origin,
    "Targets": Targets,
    "DevicesSeen": DevicesSeen,
    "BaselinesSet": BaselinesSet,
    "CaptureAsked": CaptureAsked,
    "OwnLoad": OwnLoad,
    "ProbeUpdate": ProbeUpdate,
    "SweepUpdate": SweepUpdate,
    "WhoScanned": ProcessScan,
    "UsesTraced": IoTraced,
    "Gap": Gap,
    "Note": Note,
    "ArchiveRead": ArchiveRead,
    "ClassDeclared": ClassDeclared,
}

# Where the gauges stand in a row of counters. Version 2 stores them as they are, and the rest as differences.
DEVICE_GAUGES = (Counters._fields.index("in_flight"),)
SYSTEM_GAUGES = tuple(map(SystemCounters._fields.index, ("blocked_tasks", "dirty_bytes", "writeback_bytes")))

_LONGEST_HEADER = 200


def version_of(line: str) -> int | None:
    """None unless the line is a header. Raises IosatError for a recording that this iosat cannot read."""
    if FORMAT not in line[:_LONGEST_HEADER]:
        return None
    try:
        header = json.loads(line)
        is_ours, version = header["format"] == FORMAT, header["version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if not is_ours:
        return None
    if version not in READABLE_VERSIONS:
        raise IosatError(f"this is a recording of version {version}, and iosat reads up to {VERSION}; upgrade iosat")
    return int(version)
