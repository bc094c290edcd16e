"""A sliding window of recent intervals. Rules query it in seconds, so they work at any sampling interval."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from iotop_sat import policy
from iotop_sat.data.history import LongRunTotal
from iotop_sat.data.samples import Delta, Interval
from iotop_sat.measure.instants import Period

Value = TypeVar("Value")


class Window(Generic[Value]):
    """An immutable sequence of (period, value) pairs, oldest first."""

    __slots__ = ("samples",)

    def __init__(self, samples: tuple[tuple[Period, Value], ...] = ()) -> None:
        self.samples = samples

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Window) and self.samples == other.samples

    def __hash__(self) -> int:
        return hash(self.samples)

    def plus(self, period: Period, value: Value, keep_s: float = policy.WINDOW_S) -> Window[Value]:
        """Return the window with a value appended and values older than `keep_s` dropped.

        At least `policy.WINDOW_SAMPLES` values are kept, however old they are.
        """
        samples, oldest_s = (*self.samples, (period, value)), period.ended.clock_s - keep_s + policy.JITTER_S
        while len(samples) > policy.WINDOW_SAMPLES and samples[0][0].ended.clock_s <= oldest_s:
            samples = samples[1:]
        return Window(samples)

    @property
    def values(self) -> list[Value]:
        return [value for _, value in self.samples]

    @property
    def seconds(self) -> float:
        return sum(period.elapsed_s for period, _ in self.samples)

    def covers(self, seconds: float) -> bool:
        return self.seconds >= seconds - policy.JITTER_S

    def last(self, seconds: float) -> Window[Value]:
        """Return the fewest recent samples that cover `seconds`, or all of them."""
        count, covered_s = 0, 0.0
        while count < len(self.samples) and covered_s < seconds - policy.JITTER_S:
            count += 1
            covered_s += self.samples[-count][0].elapsed_s
        return Window(self.samples[len(self.samples) - count :])

    def before(self, clock_s: float) -> Window[Value]:
        """Return the samples that had ended by `clock_s`."""
        return Window(tuple(each for each in self.samples if each[0].ended.clock_s <= clock_s + policy.JITTER_S))

    def without_latest(self) -> Window[Value]:
        return Window(self.samples[:-1])

    def latest_run(self, predicate: Callable[[Period, Value], bool]) -> Window[Value]:
        """Return the most recent consecutive samples for which `predicate` is true."""
        first = len(self.samples)
        while first and predicate(*self.samples[first - 1]):
            first -= 1
        return Window(self.samples[first:])


def judged_delta(window: Window[Delta]) -> tuple[Delta, float]:
    """Return a device's latest delta and its length in seconds. Intervals under 1 s are summed to cover 1 s."""
    period, delta = window.samples[-1]
    if period.elapsed_s >= policy.JUDGED_S - policy.JITTER_S:
        return delta, period.elapsed_s
    recent = window.last(policy.JUDGED_S)
    total = sum_deltas(recent.values)
    return total._replace(in_flight=delta.in_flight, was_in_flight=delta.was_in_flight), recent.seconds


def sum_deltas(deltas: Iterable[Delta]) -> Delta:
    """Return the sum of the deltas. A field that is None in any delta is None in the sum."""
    totals: dict[str, Any] = {"total_latency_ms": None}
    for field, values in zip(Delta._fields, zip(*deltas)):
        if field not in ("stated_sizes", "is_sum_of_paths") and None not in values:
            totals[field] = sum(values)
    return Delta(**totals)


def _sums_of(total: Delta) -> tuple[float, ...]:
    return tuple(each or 0 for each in (*total[:8], total.total_bytes))


def _delta_of(sums: Sequence[float]) -> Delta:
    total = Delta(*sums[:8], total_bytes=sums[8])  # type: ignore[arg-type, misc]
    return total if total.read_ms or total.write_ms else total._replace(read_ms=None, write_ms=None)


class LongRunTotals:
    """Accumulates the deltas of selected devices over a few long time spans, such as 20 minutes and 3 hours.

    Older totals are scaled down as new data arrives, so memory use is constant.
    """

    def __init__(self, *spans_s: float) -> None:
        self._spans_s = spans_s
        self._decayed: list[tuple[Mapping[str, Delta], float]] = [({}, 0.0) for _ in spans_s]
        self._pending_s = 0.0
        # Sums since the last `review`, by device: the first 8 fields of a Delta, then `total_bytes`.
        self._pending: dict[str, list[float]] = {}

    def follow(self, names: Iterable[str]) -> None:
        """Set the devices to accumulate totals for."""
        self._pending = {name: self._pending.get(name) or [0.0] * 9 for name in names}

    def add(self, interval: Interval, leave_out: Callable[[str], bool]) -> None:
        self._pending_s += interval.elapsed_s
        for name, pending in self._pending.items():
            delta = interval.deltas.get(name)
            if delta and delta.requests and delta.total_latency_ms and not leave_out(name):
                pending[:] = [
                    total + (increment or 0) for total, increment in zip(pending, (*delta[:8], delta.total_bytes))
                ]

    def stored(self, name: str) -> tuple[LongRunTotal, ...]:
        return tuple(
            LongRunTotal(seconds, _sums_of(totals[name]))  # type: ignore[arg-type]
            for totals, seconds in self._decayed
            if name in totals
        )

    def restore(self, name: str, stored: Sequence[LongRunTotal]) -> None:
        if len(stored) == len(self._decayed):
            self._decayed = [
                ({**totals, name: _delta_of(each.sums)}, each.seconds)
                for (totals, _), each in zip(self._decayed, stored)
            ]

    def review(self) -> list[tuple[Mapping[str, Delta], float]]:
        """Fold in the pending sums. Return, for each span, the totals by device and the seconds that they cover."""
        self._decayed = [self._decay_and_add(*decayed, span_s) for decayed, span_s in zip(self._decayed, self._spans_s)]
        self._pending, self._pending_s = {name: [0.0] * 9 for name in self._pending}, 0.0
        return self._decayed

    def _decay_and_add(
        self, before: Mapping[str, Delta], seconds: float, span_s: float
    ) -> tuple[Mapping[str, Delta], float]:
        kept_share = min(1.0, max(0.0, span_s - self._pending_s) / seconds) if seconds else 0.0
        totals = {}
        for name, pending in self._pending.items():
            old = _sums_of(before[name]) if name in before else (0,) * 9
            totals[name] = _delta_of([increment + kept_share * total for total, increment in zip(old, pending)])
        return totals, kept_share * seconds + self._pending_s
