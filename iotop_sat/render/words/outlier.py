"""Text for `judge/rules/outlier`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.peers import Outlier
from iotop_sat.judge.rules.outlier import OUTLIER
from iotop_sat.render.wording import Words
from iotop_sat.render.words.latency import SUBJECTS, describe_peers


def _claim(outlier: Outlier) -> str:
    return (
        f"{SUBJECTS[outlier.direction]} have averaged {units.latency(outlier.await_ms)} over "
        f"{units.duration(outlier.over_s)}, {units.multiple(outlier.await_ms / outlier.reference_ms)} the "
        f"{units.latency(outlier.reference_ms)} on {describe_peers(outlier.peers)} with a similar workload"
    )


WORDS = [
    Words(
        OUTLIER,
        meaning="a disk has stayed slower than similar disks with a similar workload",
        next_step="Compare its firmware, temperature, link speed and SMART data with those of its peers. "
        "If it stays slower, plan to replace it.",
        claim=_claim,
        adjective="slower than its peers",
    )
]
