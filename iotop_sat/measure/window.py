"""The last few samples of one subject. Rules ask it about seconds, so none of them depends on the sampling interval."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from iotop_sat import policy
from iotop_sat.data.samples import Delta, Interval
from iotop_sat.measure.instants import Period

Value = TypeVar("Value")


class Window(Generic[Value]):
    """An immutable run of (period, value) pairs, oldest first."""

    __slots__ = ("samples",)

    def __init__(self, samples: tuple[tuple[Period, Value], ...] = ()) -> None:
        self.samples = samples

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Window) and self.samples == other.samples

    def __hash__(self) -> int:
        return hash(self.samples)

    def plus(self, period: Period, value: Value, keep_s: float = policy.WINDOW_S) -> Window[Value]:
        """Return the window with a new sample, and without those that are no longer needed."""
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

    def latest_run(self, holds: Callable[[Period, Value], bool]) -> Window[Value]:
        """Return the unbroken run of samples, up to the latest, for which `holds` is true."""
        first = len(self.samples)
        while first and holds(*self.samples[first - 1]):
            first -= 1
        return Window(self.samples[first:])


def judged_delta(window: Window[Delta]) -> tuple[Delta, float]:
    """Return a device's latest activity and its length in seconds. Samples under a second are added up."""
    period, delta = window.samples[-1]
    if period.elapsed_s >= policy.JUDGED_S - policy.JITTER_S:
        return delta, period.elapsed_s
    recent = window.last(policy.JUDGED_S)
    total = added_up(recent.values)
    return total._replace(in_flight=delta.in_flight, was_in_flight=delta.was_in_flight), recent.seconds


def added_up(deltas: Iterable[Delta]) -> Delta:
    """A figure that any of the activities lacks is unknown in the total."""
    totals: dict[str, Any] = {"total_latency_ms": None}
    for field, values in zip(Delta._fields, zip(*deltas)):
        if field not in ("stated_sizes", "is_sum_of_paths") and None not in values:
            totals[field] = sum(values)
    return Delta(**totals)


class LongRunTotals:
    """Owns what some devices have done over a few long spans. Older work fades, so that the memory stays bounded."""

    def __init__(self, *spans_s: float) -> None:
        self._spans_s = spans_s
        self._faded: list[tuple[Mapping[str, Delta], float]] = [({}, 0.0) for _ in spans_s]
        self._new_s = 0.0
        self._new: dict[str, list[float]] = {}  # the first eight fields of an Activity, and its total bytes

    def follow(self, names: Iterable[str]) -> None:
        self._new = {name: self._new.get(name) or [0.0] * 9 for name in names}

    def add(self, interval: Interval, leave_out: Callable[[str], bool]) -> None:
        self._new_s += interval.elapsed_s
        for name, new in self._new.items():
            delta = interval.deltas.get(name)
            if delta and delta.requests and delta.total_latency_ms and not leave_out(name):
                new[:] = [total + (more or 0) for total, more in zip(new, (*delta[:8], delta.total_bytes))]

    def review(self) -> list[tuple[Mapping[str, Delta], float]]:
        """For each span, return each device's totals and the seconds that they stand for."""
        self._faded = [self._with_new(*faded, span_s) for faded, span_s in zip(self._faded, self._spans_s)]
        self._new, self._new_s = {name: [0.0] * 9 for name in self._new}, 0.0
        return self._faded

    def _with_new(
        self, before: Mapping[str, Delta], seconds: float, span_s: float
    ) -> tuple[Mapping[str, Delta], float]:
        kept = min(1.0, max(0.0, span_s - self._new_s) / seconds) if seconds else 0.0
        totals = {}
        for name, new in self._new.items():
            old = (*before[name][:8], before[name].total_bytes) if name in before else (0,) * 9
            *sums, total_bytes = (more + kept * (total or 0) for total, more in zip(old, new))
            total = Delta(*sums, total_bytes=total_bytes)  # type: ignore[arg-type, misc]
            has_directions = bool(total.read_ms or total.write_ms)
            totals[name] = total if has_directions else total._replace(read_ms=None, write_ms=None)
        return totals, kept * seconds + self._new_s
