"""Words for `judge/rules/throttle`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import LimitUse
from iotop_sat.judge.rules.blocked import CostLimit
from iotop_sat.judge.rules.throttle import THROTTLED
from iotop_sat.render.wording import Words


def _claim(use: LimitUse | CostLimit) -> str:
    if isinstance(use, CostLimit):
        return f"{use.unit or use.name} is held back by io.cost or io.latency"
    limit = {
        "riops": f"{use.limit} read IOPS",
        "wiops": f"{use.limit} write IOPS",
        "rbps": f"{units.throughput(use.limit)} of reads",
        "wbps": f"{units.throughput(use.limit)} of writes",
    }[use.kind]
    return f"cgroup {use.cgroup} is held at its limit of {limit}"


WORDS = [
    Words(
        THROTTLED,
        meaning="a cgroup is held at its limit on this device",
        next_step="The disk is not the limit: the cgroup's setting is, and that wait never shows in await. Raise "
        "io.max (systemd's IOReadIOPSMax and its kin, or the container's limit) or its io.weight, or do less I/O.",
        claim=_claim,
    )
]
