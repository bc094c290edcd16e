"""What this user may not see of the machine."""

from __future__ import annotations

import os

from iotop_sat.collect.collectors import kernel_log
from iotop_sat.collect.files import read_text
from iotop_sat.collect.survey import Survey
from iotop_sat.data.facts import Unseen

_CAP_SYS_ADMIN = 21  # stacks and device-mapper both ask for it


def _is_administrator() -> bool:
    capabilities = (read_text("/proc/self/status") or "").partition("CapEff:")[2].split()
    return bool(int(capabilities[0], 16) >> _CAP_SYS_ADMIN & 1) if capabilities else os.geteuid() == 0


def unseen_in(survey: Survey) -> tuple[Unseen, ...]:
    found: list[Unseen] = [] if kernel_log.is_readable(survey.roots) else ["kernel-log"]
    if not _is_administrator():
        has_btrfs = any(each.mount.filesystem == "btrfs" for each in survey.filesystems)
        has_volumes = has_btrfs or any(name.startswith("dm-") for name in survey.facts)
        found += ["volumes", "waits"] if has_volumes else ["waits"]
    return tuple(found)
