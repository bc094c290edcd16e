"""Compares two results of one suite, and says which figures differ by more than noise."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from iotop_sat.base import units
from iotop_sat.bench.suites.findings import measured_in
from iotop_sat.bench.suites.results import SuiteResult
from iotop_sat.bench.verdict import Measured
from iotop_sat.data.bench_results import Bounds

# A confidence interval shows only the noise within one run. Runs on different days also differ by about this much.
MIN_MULTIPLES = {"IOPS": 1.15, "p99": 1.5}
MAX_DESCRIBED = 3


class Difference(NamedTuple):
    run: str
    figure: Literal["IOPS", "p99"]
    first: float
    second: float
    is_beyond_noise: bool | None  # None if a run was too short to tell

    @property
    def multiple(self) -> float:
        low, high = sorted((self.first, self.second))
        return high / low if low else math.inf

    @property
    def is_second_better(self) -> bool:
        return (self.second > self.first) == (self.figure == "IOPS")

    @property
    def values(self) -> list[str]:
        return list(map(units.count if self.figure == "IOPS" else units.latency, (self.first, self.second)))


def _are_apart(one: Bounds | None, other: Bounds | None, multiple: float) -> bool | None:
    """Return whether one interval lies wholly above the other, by at least `multiple`."""
    if one is None or other is None:
        return None
    if any(upper.low > multiple * (lower.high or math.inf) for upper, lower in ((one, other), (other, one))):
        return True
    return None if one.high is None or other.high is None else False


def _compared(one: Measured, other: Measured) -> Iterator[Difference]:
    is_apart = _are_apart(one.rate_bounds, other.rate_bounds, MIN_MULTIPLES["IOPS"])
    yield Difference(one.subject, "IOPS", one.rate_per_s, other.rate_per_s, is_apart)
    is_apart = _are_apart(one.p99_bounds, other.p99_bounds, MIN_MULTIPLES["p99"])
    yield Difference(one.subject, "p99", one.p99_ms, other.p99_ms, is_apart)


def differences(first: SuiteResult, second: SuiteResult) -> list[Difference]:
    """Compare the runs that both have. Return the largest difference first."""
    others = {each.run: measured_in(each, second) for each in second.outcomes}
    pairs = ((measured_in(each, first), others[each.run]) for each in first.outcomes if each.run in others)
    return sorted((each for pair in pairs for each in _compared(*pair)), key=lambda each: -each.multiple)


def comparison_headline(found: list[Difference], second_name: str) -> str:
    real = [each for each in found if each.is_beyond_noise]
    better = sum(each.is_second_better for each in real)
    compared = sum(each.is_beyond_noise is not None for each in found)
    if not found:
        return "They have no run in common."
    if not compared:
        return "Their runs are too short to compare."
    too_short = len(found) - compared
    rest = f" {too_short} more could not be compared, as their runs are too short." if too_short else ""
    if not real:
        return f"None of {units.plural(compared, 'figure')} differs by more than noise.{rest}"
    counts = {"better": better, "worse": len(real) - better}
    changes = " and ".join(f"{word} in {count}" for word, count in counts.items() if count)
    return f"Of {units.plural(compared, 'figure')}, {second_name} is {changes}. The others are within noise.{rest}"


def comparison_sentences(found: list[Difference], first: SuiteResult, second: SuiteResult) -> list[str]:
    """Describe the largest differences, and any setting that makes the comparison unfair."""
    sentences = [
        f"{each.run}: {each.figure} went from {' to '.join(each.values)}, which is {describe_change(each)}."
        for each in found
        if each.is_beyond_noise
    ][:MAX_DESCRIBED]
    if (first.seconds, first.file_bytes) != (second.seconds, second.file_bytes):
        sentences.append("The two used different run times or file sizes, which can cause a difference by itself.")
    return sentences


def describe_change(difference: Difference) -> str:
    size = f"{units.multiple(difference.multiple)} " if difference.multiple < math.inf else ""
    return size + ("better" if difference.is_second_better else "worse")
