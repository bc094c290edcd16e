"""How much of a span could not be judged, and whether that denies it an all-clear."""

from __future__ import annotations

import dataclasses

from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import Finding
from iotop_sat.judge.waits.references import ALARM_MULTIPLE
from iotop_sat.measure.instants import Instant

# One odd interval proves nothing. More doubt than either of these is too much.
TOLERATED_S = 10
TOLERATED_SHARE = 0.5
MAX_DEVICES = 100  # in doubt at one time or another, that are told apart


@dataclasses.dataclass
class Doubt:
    """The intervals in which one device could not be judged."""

    reading: Reading  # the last of them
    at: Instant
    seconds: float = 0.0
    longest_wait_ms: float | None = 0.0  # None unless a reference is all that they lacked

    def is_settled_by(self, later: Reading | None) -> bool:
        """A baseline that has been learned since shows that those waits were ordinary."""
        comparison = later.comparison if later else None
        if comparison is None or self.longest_wait_ms is None or comparison.finding is not Finding.NEAR_BASELINE:
            return False
        same_direction = comparison.direction.name == self.reading.main_direction.name
        return same_direction and self.longest_wait_ms < ALARM_MULTIPLE * (comparison.reference.usual_ms or 0)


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
        doubt.reading, doubt.at, doubt.seconds = doubted, snapshot.now, doubt.seconds + elapsed_s
        if doubted.finding is Finding.UNDECIDED and doubt.longest_wait_ms is not None:
            doubt.longest_wait_ms = max(doubt.longest_wait_ms, doubted.main_direction.await_ms or 0)
        else:
            doubt.longest_wait_ms = None

    def standing(self) -> Doubt | None:
        """The greatest, if there was too much in all; otherwise that of the last interval."""
        doubts = self._doubts.values()
        if sum(each.seconds for each in doubts) > min(TOLERATED_S, TOLERATED_SHARE * self._span_s):
            return max(doubts, key=lambda each: each.seconds)
        return self._present
