"""Each file here defines one rule, named RULE. docs/internals/extending.md explains how to add a rule."""

from __future__ import annotations

import functools

from iotop_sat.base.discovery import discover_in_modules
from iotop_sat.judge.rule import Rule


@functools.cache  # a recorded moment needs a second judge, when the disk that holds the rules may hang
def all_rules() -> list[Rule]:
    """Return the rules in the order in which they run."""
    return sorted(discover_in_modules(__name__, "RULE"), key=lambda rule: rule.runs_last)
