"""Signals a disk that stays slower than its peers. `judge/peers` keeps the long-run means."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule

OUTLIER = Kind("outlier", Severity.WARNING)


def find(observation: Observation) -> Iterator[Problem]:
    for name, outlier in observation.outliers.items():
        if name in observation.metadata:
            excess_depth = outlier.iops * (outlier.await_ms - outlier.reference_ms) / 1000
            yield Problem(
                OUTLIER,
                outlier,
                observation.period.began,
                name,
                basis="peers",
                cause="device",
                excess_depth=excess_depth,
            )


RULE = Rule(find)
