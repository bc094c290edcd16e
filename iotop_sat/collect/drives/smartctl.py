"""Asks a SATA or SAS drive about its health, through smartctl."""

from __future__ import annotations

import json
from typing import Any

from iotop_sat.base.errors import IosatError
from iotop_sat.base.programs import output_of
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.data.health import DriveWarning

_ASLEEP_STATUS = 3
_REALLOCATED, _UNCORRECTABLE, _PENDING = 5, 187, 197  # the IDs of ATA attributes
_HEALTHY_PENDING = 1  # some healthy SSDs, such as the Crucial MX500, report 1 pending sector now and then
_COUNT_MASK = 0xFFFF  # some vendors pack other figures into the upper bytes of a raw value


def _attributes(reply: dict[str, Any], *ids: int) -> list[int]:
    rows = reply.get("ata_smart_attributes", {}).get("table", ())
    return [row["raw"]["value"] & _COUNT_MASK for row in rows if row["id"] in ids]


def _media_errors(reply: dict[str, Any]) -> int | None:
    counts = _attributes(reply, _REALLOCATED, _UNCORRECTABLE)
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
    has_pending = sum(_attributes(reply, _PENDING)) > _HEALTHY_PENDING
    warnings: dict[DriveWarning, bool] = {"failing": not passed, "pending-sectors": has_pending}
    temperature_c = int(reply.get("temperature", {}).get("current", 0))
    return DriveReport(
        warnings=tuple(warning for warning, holds in warnings.items() if holds),
        temperature_c=temperature_c if temperature_c > 0 else None,
        media_errors=_media_errors(reply),
    )


def read_health(name: str, roots: Roots) -> DriveReport:
    """Ask the drive, unless it is in standby. Its protocol is given, because detecting that could wake the drive."""
    is_sata = read_text(f"{roots.block(name)}/device/vendor") == "ATA"
    protocol = ("--device=sat",) if is_sata else ("--device=scsi", "--log=error")
    options = ("--json", "--health", "--attributes", f"--nocheck=standby,{_ASLEEP_STATUS}", *protocol)
    return parse_reply(output_of("smartctl", *options, roots.node(name)))
