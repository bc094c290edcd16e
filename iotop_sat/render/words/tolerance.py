"""Text for `judge/rules/tolerance`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.tolerance import TOO_SLOW
from iotop_sat.judge.tolerances import Breach
from iotop_sat.render.wording import Words


def _claim(breach: Breach) -> str:
    noun, latency = "fsync" if breach.is_fsync else "request", units.latency(breach.latency_ms)
    limit = f"{breach.consequence} {units.latency(breach.limit_ms)}"
    if breach.percentile:
        return f"{noun}s take {latency} at p{breach.percentile:g}, and {breach.program} {limit}"
    return f"one {noun} took {latency}, and {breach.program} {limit}"


def _next_step(breach: Breach) -> str:
    return (
        f"The hardware may be healthy, but it does not meet {breach.program}'s own published limit. Press w to see "
        f"what else uses the disk, and move or limit that. If nothing does, {breach.program} needs a faster disk, such "
        "as an SSD with power-loss protection."
    )


WORDS = [
    Words(
        TOO_SLOW,
        meaning="a program's I/O takes longer than the program says it can tolerate",
        next_step=_next_step,
        claim=_claim,
        adjective=lambda breach: f"too slow for {breach.program}",
    )
]
