"""Text for `judge/rules/throttle`."""

from __future__ import annotations

import json

from iotop_sat.data.health import LimitUse
from iotop_sat.judge.rules.blocked import CostLimit
from iotop_sat.judge.rules.throttle import THROTTLED
from iotop_sat.render.limits import describe_rate, limited_owner
from iotop_sat.render.wording import Words


def _claim(use: LimitUse | CostLimit) -> str:
    if isinstance(use, CostLimit):
        return f"{use.container or use.unit or use.name} is being delayed by io.cost or io.latency"
    return f"{limited_owner(use)} is at its limit of {describe_rate(use.kind, use.limit)}"


def _next_step(use: LimitUse | CostLimit) -> str:
    start = "The cgroup's setting is the limit, not the disk, and this delay does not show in await."
    if isinstance(use, CostLimit):
        return f"{start} Leave a background job as it is. For anything else, raise its IOWeight= or io.weight."
    name = json.dumps(use.container or use.cgroup, ensure_ascii=False)
    return (
        f"{start} It is set by the container runtime, or by systemd options such as IOReadIOPSMax=. If it is intended, "
        f"add `limits = [{name}]` under [expected] in /etc/iosat.toml. It then alerts only if it blocks other programs."
    )


WORDS = [
    Words(
        THROTTLED,
        meaning="a cgroup is at its I/O limit on this device",
        next_step=_next_step,
        claim=_claim,
    )
]
