"""Asks a SATA or SAS drive about its health, through smartctl."""

from __future__ import annotations

import json
from typing import Any

from iotop_sat.base.errors import IosatError
from iotop_sat.base.programs import output_of
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.files import Roots, read_text

_ASLEEP_STATUS = 3
_MEDIA_ERROR_ATTRIBUTES = (5, 187, 197)  # reallocated sectors, uncorrectable errors and pending sectors
_COUNT_MASK = 0xFFFF  # some vendors pack other figures into the upper bytes of a raw value


def _media_errors(reply: dict[str, Any]) -> int | None:
    attributes = reply.get("ata_smart_attributes", {}).get("table", ())
    counts = [row["raw"]["value"] & _COUNT_MASK for row in attributes if row["id"] in _MEDIA_ERROR_ATTRIBUTES]
    # A healthy SAS drive corrects millions of errors, so only the others count.
    counts += [row["total_uncorrected_errors"] for row in reply.get("scsi_error_counter_log", {}).values()]
    counts += [reply["scsi_grown_defect_list"]] if "scsi_grown_defect_list" in reply else []
    return sum(map(int, counts)) if counts else None


def parse_reply(text: str) -> DriveReport:
    if not text.startswith("{"):
        raise IosatError("smartctl printed no JSON, which needs version 7.0")
    reply = json.loads(text)
    passed = reply.get("smart_status", {}).get("passed")
    if not isinstance(passed, bool):
        is_asleep = reply["smartctl"]["exit_status"] == _ASLEEP_STATUS
        raise IosatError("it is asleep" if is_asleep else "smartctl could not read its health")
    temperature_c = int(reply.get("temperature", {}).get("current", 0))
    return DriveReport(
        warnings=() if passed else ("failing",),
        temperature_c=temperature_c if temperature_c > 0 else None,
        media_errors=_media_errors(reply),
    )


def read_health(name: str, roots: Roots) -> DriveReport:
    """Ask the drive, unless it is in standby. Its protocol is given, because detecting that could wake the drive."""
    is_sata = read_text(f"{roots.block(name)}/device/vendor") == "ATA"
    protocol = ("--device=sat",) if is_sata else ("--device=scsi", "--log=error")
    options = ("--json", "--health", "--attributes", f"--nocheck=standby,{_ASLEEP_STATUS}", *protocol)
    return parse_reply(output_of("smartctl", *options, roots.node(name)))
