"""The definitions that the encoder and the decoder share. Changing any of them requires a new format version."""

from __future__ import annotations

import json
from typing import Any

from iotop_sat.base.errors import IosatError
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import BaselinesSet, CaptureAsked, ClassDeclared, DevicesSeen, Gap, Note, OwnLoad
from iotop_sat.data.history import FileBegan, HistoryRead, IncidentsNoted, LevelsLearned
from iotop_sat.data.metadata import Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.samples import Counters, SystemCounters
from iotop_sat.data.settings import Settings
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced

FORMAT = "iosat-recording"
VERSION = 2
READABLE_VERSIONS = (1, 2)
HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"

# The tag that each event is stored under. A tag must stay the same even if its class is renamed.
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
    "Settings": Settings,
    "FileBegan": FileBegan,
    "LevelsLearned": LevelsLearned,
    "IncidentsNoted": IncidentsNoted,
    "HistoryRead": HistoryRead,
}

# The indexes of the gauges in a row of counters. Version 2 stores gauges as absolute values, and the other counters as
# differences.
DEVICE_GAUGES = (Counters._fields.index("in_flight"),)
SYSTEM_GAUGES = tuple(map(SystemCounters._fields.index, ("blocked_tasks", "dirty_bytes", "writeback_bytes")))

_MAX_HEADER_CHARS = 200


def version_of(line: str) -> int | None:
    """Return the version in a header line, or None if the line is not a header.

    Raise IosatError if this iosat cannot read that version.
    """
    if FORMAT not in line[:_MAX_HEADER_CHARS]:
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
