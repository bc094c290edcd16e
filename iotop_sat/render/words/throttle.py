"""Text for `judge/rules/throttle`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import LimitUse
from iotop_sat.judge.rules.blocked import CostLimit
from iotop_sat.judge.rules.throttle import THROTTLED
from iotop_sat.render.wording import Words


def _claim(use: LimitUse | CostLimit) -> str:
    if isinstance(use, CostLimit):
        return f"{use.unit or use.name} is being delayed by io.cost or io.latency"
    limit = {
        "riops": f"{use.limit} read IOPS",
        "wiops": f"{use.limit} write IOPS",
        "rbps": f"{units.throughput(use.limit)} of reads",
        "wbps": f"{units.throughput(use.limit)} of writes",
    }[use.kind]
    return f"cgroup {use.cgroup} is at its limit of {limit}"


WORDS = [
    Words(
        THROTTLED,
        meaning="a cgroup is at its I/O limit on this device",
        next_step="The cgroup's setting is the limit, not the disk, and this delay does not show in await. Raise "
        "io.max (set by the container runtime, or by systemd options such as IOReadIOPSMax) or io.weight, "
        "or do less I/O.",
        claim=_claim,
    )
]
