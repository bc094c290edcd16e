"""One rule in each file, under the name RULE. docs/architecture.md says how to add one."""

from __future__ import annotations

from iotop_sat.base.discovery import offered_by
from iotop_sat.judge.rule import Rule


def all_rules() -> list[Rule]:
    """In the order in which they run."""
    return sorted(offered_by(__name__, "RULE"), key=lambda rule: rule.comes_last)
