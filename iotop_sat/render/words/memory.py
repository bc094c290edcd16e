"""Text for `judge/rules/memory`."""

from __future__ import annotations

from iotop_sat.judge.rules.memory import MEMORY
from iotop_sat.render.causes import MEMORY_NEXT_STEP, describe_paging, who_lacks_memory
from iotop_sat.render.wording import Words

WORDS = [
    Words(
        MEMORY,
        meaning="programs wait for a disk because they lack memory",
        next_step=MEMORY_NEXT_STEP,
        claim=describe_paging,
        details=who_lacks_memory,
        adjective="busy for lack of memory",
    )
]
