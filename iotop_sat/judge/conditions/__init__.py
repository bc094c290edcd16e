"""One condition a file, each under the name CONDITION. docs/architecture.md says how to add one."""

from __future__ import annotations

from iotop_sat.base.discovery import offered_by
from iotop_sat.judge.condition import Condition


def new_conditions() -> list[Condition]:
    return [make() for make in offered_by(__name__, "CONDITION")]
