"""How much of a span could not be judged, and whether that denies it an all-clear."""

from __future__ import annotations

import dataclasses

from iotop_sat import policy
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.instants import Instant

_UNDECIDED = (Finding.UNDECIDED, Finding.BOTTLENECK)
MAX_DEVICES = 100  # in doubt at one time or another, that are told apart


@dataclasses.dataclass
class Doubt:
    """The intervals in which one device could not be judged."""

    reading: Reading  # the one with the highest latency
    at: Instant
    seconds: float = 0.0
    longest_wait_ms: float | None = 0.0  # None unless a reference is all that they lacked

    def is_settled_by(self, later: Reading | None) -> bool:
        """Evidence that came later, such as hours at the same level, can show that the latency was normal all along."""
        comparison = later.comparison if later else None
        if not (later and comparison) or self.longest_wait_ms is None or later.state is not State.OK:
            return False
        if comparison.finding is not Finding.NEAR_BASELINE or not comparison.is_proven_by_past:
            return False
        same_direction = comparison.work.operation in (self.reading.main_direction.name, "mixed")
        return same_direction and self.longest_wait_ms < policy.SATURATED_MULTIPLE * (
            comparison.reference.usual_ms or 0
        )


class Doubts:
    """Owns a Review's doubts, by device."""

    def __init__(self) -> None:
        self._doubts: dict[str, Doubt] = {}
        self._present: Doubt | None = None
        self._span_s = 0.0

    def add(self, snapshot: Snapshot, doubted: Reading | None) -> None:
        elapsed_s, readings = snapshot.interval_s or 1, snapshot.readings
        self._span_s += elapsed_s
        self._doubts = {name: each for name, each in self._doubts.items() if not each.is_settled_by(readings.get(name))}
        self._present = None
        if doubted is None:
            return
        name = doubted.name if len(self._doubts) < MAX_DEVICES or doubted.name in self._doubts else ""
        doubt = self._present = self._doubts.setdefault(name, Doubt(doubted, snapshot.now))
        doubt.seconds += elapsed_s
        if (doubted.main_direction.await_ms or 0) >= (doubt.reading.main_direction.await_ms or 0):
            doubt.reading, doubt.at = doubted, snapshot.now
        lacks_reference = doubted.notice is not None and doubted.notice.evidence.finding in _UNDECIDED
        if lacks_reference and doubt.longest_wait_ms is not None:
            doubt.longest_wait_ms = max(doubt.longest_wait_ms, doubted.main_direction.await_ms or 0)
        else:
            doubt.longest_wait_ms = None

    def standing(self) -> Doubt | None:
        """The greatest, if there was too much in all; otherwise that of the last interval."""
        doubts = self._doubts.values()
        if sum(each.seconds for each in doubts) > min(policy.MAX_UNKNOWN_S, self._span_s / 2):
            return max(doubts, key=lambda each: each.seconds)
        return self._present
