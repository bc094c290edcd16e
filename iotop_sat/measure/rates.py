"""From two readings of cumulative counters to what happened between them."""

from __future__ import annotations

from operator import sub
from typing import Any

from iotop_sat.data.samples import SECTOR_BYTES, Counters, Delta, Interval, Sample, SystemCounters, SystemLoad

WRAP = 1 << 32

# A hundred times what any device does: beyond these, the input is garbled or a reset went unseen.
MAX_IOPS = 1e8
MAX_BYTES_PER_S = 1e12
MAX_QUEUE = 1_000_000
LEAST_SPAN_S = 0.01  # counters move in clock ticks, so a shorter interval may hold a whole tick's work

_IN_FLIGHT = Counters._fields.index("in_flight")
_ZERO = Counters._make([0] * len(Counters._fields))


def _wrap_allowance(field: str) -> tuple[float, float]:
    """How far a counter can plausibly move across a wrap: a fixed part, and a part per second."""
    if field == "busy_ms":
        return 60e3, 2e3
    if field.endswith("_ms"):
        return 1e7, 1e7  # a stall's whole wait lands at once
    return (0, 4e7) if field.endswith("_sectors") else (0, 5e6)


_WRAP_ALLOWANCES = [_wrap_allowance(field) for field in Counters._fields]


def _unwrapped(old: Counters, changes: list[Any], elapsed_s: float) -> list[Any] | None:
    """Read each fall as a 32-bit wrap, or give None if any of them must be a reset."""
    for index, change in enumerate(changes):
        if change is not None and change < 0:
            fixed, per_s = _WRAP_ALLOWANCES[index]
            plausible = min(fixed + per_s * elapsed_s, WRAP / 2)
            if (old[index] or 0) >= WRAP or not 0 <= change + WRAP <= plausible:
                return None
            changes[index] = change + WRAP
    return changes


def _changes(old: Counters, new: Counters, elapsed_s: float) -> list[Any] | None:
    changes: list[Any]
    try:
        changes = list(map(sub, new, old))
    except TypeError:  # an older kernel, which lacks some fields
        changes = [None if a is None or b is None else b - a for a, b in zip(old, new)]
        changes[_IN_FLIGHT] = 0
        return _unwrapped(old, changes, elapsed_s)
    changes[_IN_FLIGHT] = 0
    return changes if min(changes) >= 0 else _unwrapped(old, changes, elapsed_s)


def _believed(in_flight: int | None) -> int | None:
    """Old kernels could drive the gauge below zero, which prints as nearly 2^32."""
    return in_flight if in_flight is not None and 0 <= in_flight < MAX_QUEUE else None


def _accounts_no_times(totals: Counters) -> bool:
    """Counts have risen and times never have, as on older md."""
    return bool(totals.reads or totals.writes) and not (totals.read_ms or totals.write_ms or totals.busy_ms)


def _delta(done: Counters, old: Counters, new: Counters) -> Delta:
    if _accounts_no_times(new):
        done = done._replace(
            read_ms=None, write_ms=None, discard_ms=None, flush_ms=None, busy_ms=None, weighted_ms=None
        )
    total_latency_ms = None
    if done.read_ms is not None and done.write_ms is not None:
        total_latency_ms = done.read_ms + done.write_ms + (done.discard_ms or 0)
    read_bytes, write_bytes = done.read_sectors * SECTOR_BYTES, done.write_sectors * SECTOR_BYTES
    return Delta(  # by position, which takes half the time, as this runs for every device
        done.reads + done.writes + (done.discards or 0),
        total_latency_ms,
        *(done.reads, read_bytes, done.read_ms),
        *(done.writes, write_bytes, done.write_ms),
        *(done.discards, done.discard_ms, done.flushes, done.flush_ms, done.busy_ms, done.weighted_ms),
        _believed(new.in_flight),
        _believed(old.in_flight),
        read_bytes + write_bytes,
    )


def is_plausible(delta: Delta, elapsed_s: float) -> bool:
    """Whether any real device could have done this. Garbled input and unseen resets could not."""
    span_s = max(elapsed_s, LEAST_SPAN_S)
    most_ms = MAX_QUEUE * 1e3 * span_s
    return (
        delta.requests + (delta.flushes or 0) <= MAX_IOPS * span_s
        and (delta.total_bytes or 0) <= MAX_BYTES_PER_S * span_s
        and (delta.total_latency_ms or 0) + (delta.flush_ms or 0) <= most_ms
        and (delta.weighted_ms or 0) <= most_ms
    )


def delta_between(old: Counters, new: Counters, elapsed_s: float) -> Delta | None:
    """What a device did, or None if its counters were reset."""
    changes = _changes(old, new, elapsed_s)
    if changes is None:
        return None
    delta = _delta(Counters._make(changes), old, new)
    return delta if is_plausible(delta, elapsed_s) else None


def delta_since_boot(counters: Counters) -> Delta:
    return _delta(counters, _ZERO, counters)


def _share_pct(old: int | None, new: int | None, whole: float | None) -> float | None:
    if old is None or new is None or not whole or whole < 0 or new < old:
        return None
    return min(100.0, 100 * (new - old) / whole)


def system_load(old: SystemCounters, new: SystemCounters, elapsed_s: float) -> SystemLoad:
    cpu_ticks = None if old.cpu_ticks is None or new.cpu_ticks is None else new.cpu_ticks - old.cpu_ticks
    return SystemLoad(
        _share_pct(old.pressure_us, new.pressure_us, elapsed_s * 1e6),
        _share_pct(old.iowait_ticks, new.iowait_ticks, cpu_ticks),
        new.blocked_tasks,
        new.dirty_bytes,
        new.writeback_bytes,
    )


class DeltaCalculator:
    """Turns the engine's stream of frames into a stream of intervals. It owns the frame before."""

    SHORTEST_S = 0.001
    # One frame from the past is a capture written out of order. More are a clock that stepped back.
    STEPPED_BACK_AFTER = 2

    def __init__(self) -> None:
        self._last: Sample | None = None
        self._still: dict[str, Delta | None] = {}
        self._known: set[str] = set()
        self._stale_samples = 0

    def forget(self) -> None:
        """Form no interval between the last frame and the next."""
        self._last = None

    def interval_to(self, sample: Sample) -> Interval | None:
        last = self._last
        elapsed_s = round(sample.monotonic_s - last.monotonic_s, 6) if last else 0
        if last is None or elapsed_s < self.SHORTEST_S:
            self._stale_samples += 1
            if last is None or self._stale_samples >= self.STEPPED_BACK_AFTER:
                self._last, self._stale_samples = sample, 0
            return None
        self._last, self._stale_samples = sample, 0

        deltas: dict[str, Delta | None] = {}
        still: dict[str, Delta | None] = {}
        for name, new in sample.counters.items():
            old = last.counters.get(name)
            if old is new:  # readers pass an unchanged line on as the same object
                delta = self._still.get(name) or delta_between(new, new, elapsed_s)
                deltas[name] = still[name] = delta
            elif old is not None:
                deltas[name] = delta_between(old, new, elapsed_s)
        appeared = deltas.keys() - self._known
        self._still, self._known = still, set(deltas)
        return Interval(
            sample.wall_s,
            elapsed_s,
            deltas,
            system_load(last.system, sample.system, elapsed_s),
            spreads=sample.spreads,
            traced=sample.traced,
            records=sample.records,
            since_boot={name: delta_since_boot(last.counters[name]) for name in appeared},
        )
