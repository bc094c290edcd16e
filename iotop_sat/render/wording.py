"""What the words of a kind of problem are. Each condition's are in a file of the same name in `words/`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from iotop_sat.judge.problem import Kind


class Words(NamedTuple):
    kind: Kind
    meaning: str  # a clause, for help and the explain page
    next_step: str | Callable[[Any], str]  # a sentence or two, for the explain page; it may depend on the evidence
    claim: Callable[[Any], str]  # from the evidence: a clause with its figures, and without the device's name
    details: Callable[[Any], list[str]] | None = None  # further clauses, which a narrow screen may cut
    adjective: str | None = None  # to follow "sda is", where the kind's name cannot
