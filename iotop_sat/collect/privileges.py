"""What this user may not see of the machine."""

from __future__ import annotations

from iotop_sat.collect.capabilities import CAP_SYS_ADMIN, holds
from iotop_sat.collect.collectors import kernel_log
from iotop_sat.collect.survey import Survey
from iotop_sat.data.facts import Unseen


def unseen_in(survey: Survey) -> tuple[Unseen, ...]:
    found: list[Unseen] = [] if kernel_log.is_readable(survey.roots) else ["kernel-log"]
    if not holds(CAP_SYS_ADMIN):  # tasks' stacks and device-mapper both ask for it
        has_btrfs = any(each.mount.filesystem == "btrfs" for each in survey.filesystems)
        has_volumes = has_btrfs or any(name.startswith("dm-") for name in survey.facts)
        found += ["volumes", "waits"] if has_volumes else ["waits"]
    return tuple(found)
