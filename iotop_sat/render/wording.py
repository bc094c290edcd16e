"""The text that describes one kind of problem. The files in `words/` define one of these for each kind."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from iotop_sat.judge.problem import Kind


class Words(NamedTuple):
    kind: Kind
    meaning: str  # what the kind means, for help and the Details tab: "requests fail or time out"
    next_step: str | Callable[[Any], str]  # what to do, in a few sentences. A function is given the evidence
    claim: Callable[[Any], str]  # given the evidence, a clause with its figures but no device name: "3 requests failed"
    details: Callable[[Any], list[str]] | None = (
        None  # more sentences, without full stops. A narrow screen may cut them
    )
    adjective: str | Callable[[Any], str] | None = None  # completes "sda is ...", if the kind's name does not
