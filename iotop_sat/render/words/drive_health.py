"""Text for `judge/rules/drive_health`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import DriveWarning
from iotop_sat.judge.rules.drive_health import DRIVE_HEALTH, DriveFault
from iotop_sat.policy import FRESH_ANSWER_S
from iotop_sat.render.wording import Words

WARNINGS: dict[DriveWarning, str] = {
    "spare": "it is running out of spare blocks",
    "temperature": "its temperature is outside its limits",
    "reliability": "wear or errors have made it unreliable",
    "read-only": "it has made itself read-only",
    "backup": "its power-loss protection has failed",
    "failing": "it expects to fail soon (SMART)",
    "pending-sectors": "it has sectors that it cannot read",
}


def _claim(fault: DriveFault) -> str:
    temperature = f" ({fault.temperature_c}C)" if fault.temperature_c else ""
    clauses = [WARNINGS[each] + (temperature if each == "temperature" else "") for each in fault.warnings]
    if fault.new_media_errors:
        clauses.append(f"it has had {units.plural(fault.new_media_errors, 'new media error')}")
    return ", and ".join(clauses)


def _next_step(fault: DriveFault) -> str:
    if fault.warnings == ("temperature",) and not fault.new_media_errors:
        return "Check the fans, the airflow and the drive's heatsink. A hot drive slows itself down."
    return "Check the backups, and plan to replace the drive. `smartctl -x` shows its whole report."


WORDS = [
    Words(
        DRIVE_HEALTH,
        meaning="its own health report has a warning, or new media errors",
        next_step=_next_step,
        claim=_claim,
        details=lambda fault: (
            [f"It was asked {units.duration(fault.age_s)} ago"] if fault.age_s > FRESH_ANSWER_S else []
        ),
        adjective="reporting a fault",
    )
]
