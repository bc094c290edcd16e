"""Computes deltas from pairs of cumulative counters, allowing for counter wraps and resets."""

from __future__ import annotations

from operator import sub
from typing import Any

from iotop_sat.data.samples import SECTOR_BYTES, Counters, Delta, Interval, Sample, SystemCounters, SystemLoad

WRAP = 1 << 32

# About 100 times what any device can do. Higher values mean garbled input or an undetected counter reset.
MAX_IOPS = 1e8
MAX_BYTES_PER_S = 1e12
MAX_QUEUE_DEPTH = 1_000_000
MIN_SPAN_S = 0.01  # the shortest interval assumed: counters advance in clock ticks of up to 10 ms

_IN_FLIGHT = Counters._fields.index("in_flight")
_ZERO = Counters._make([0] * len(Counters._fields))


def _wrap_allowance(field: str) -> tuple[float, float]:
    """Return how far a counter can plausibly advance across a wrap, as (fixed amount, amount per second)."""
    if field == "busy_ms":
        return 60e3, 2e3
    if field.endswith("_ms"):
        return 1e7, 1e7  # the whole latency of stalled requests is added at once, when they complete
    return (0, 4e7) if field.endswith("_sectors") else (0, 5e6)


_WRAP_ALLOWANCES = [_wrap_allowance(field) for field in Counters._fields]


def _unwrapped(old: Counters, changes: list[Any], elapsed_s: float) -> list[Any] | None:
    """Correct each negative change as a 32-bit wrap. Return None if any of them can only be a counter reset."""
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


def _valid_in_flight(in_flight: int | None) -> int | None:
    """Return the in-flight count, or None if implausible. Old kernels can let it go below 0, printed as about 2^32."""
    return in_flight if in_flight is not None and 0 <= in_flight < MAX_QUEUE_DEPTH else None


def _accounts_no_times(totals: Counters) -> bool:
    """Return True if the device counts requests but has never accounted any time, like md on older kernels."""
    return bool(totals.reads or totals.writes) and not (totals.read_ms or totals.write_ms or totals.busy_ms)


def _delta(diff: Counters, old: Counters, new: Counters) -> Delta:
    if _accounts_no_times(new):
        diff = diff._replace(
            read_ms=None, write_ms=None, discard_ms=None, flush_ms=None, busy_ms=None, weighted_ms=None
        )
    total_latency_ms = None
    if diff.read_ms is not None and diff.write_ms is not None:
        total_latency_ms = diff.read_ms + diff.write_ms + (diff.discard_ms or 0)
    read_bytes, write_bytes = diff.read_sectors * SECTOR_BYTES, diff.write_sectors * SECTOR_BYTES
    return Delta(  # positional arguments take half the time of keywords, and this runs for every device
        diff.reads + diff.writes + (diff.discards or 0),
        total_latency_ms,
        *(diff.reads, read_bytes, diff.read_ms),
        *(diff.writes, write_bytes, diff.write_ms),
        *(diff.discards, diff.discard_ms, diff.flushes, diff.flush_ms, diff.busy_ms, diff.weighted_ms),
        _valid_in_flight(new.in_flight),
        _valid_in_flight(old.in_flight),
        read_bytes + write_bytes,
    )


def is_plausible(delta: Delta, elapsed_s: float) -> bool:
    """Return True if a real device could produce this delta. Garbled input and undetected resets fail this check."""
    span_s = max(elapsed_s, MIN_SPAN_S)
    max_ms = MAX_QUEUE_DEPTH * 1e3 * span_s
    return (
        delta.requests + (delta.flushes or 0) <= MAX_IOPS * span_s
        and (delta.total_bytes or 0) <= MAX_BYTES_PER_S * span_s
        and (delta.total_latency_ms or 0) + (delta.flush_ms or 0) <= max_ms
        and (delta.weighted_ms or 0) <= max_ms
    )


def delta_between(old: Counters, new: Counters, elapsed_s: float) -> Delta | None:
    """Return the delta between two readings of a device's counters, or None if the counters were reset."""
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
    """Turns a stream of samples into a stream of intervals, by comparing each sample with the previous one."""

    MIN_INTERVAL_S = 0.001
    # A single sample with an old timestamp was written out of order, and is skipped. Two in a row mean that the clock
    # stepped back, so the calculation restarts from the second.
    STALE_SAMPLES_TO_RESYNC = 2

    def __init__(self) -> None:
        self._last: Sample | None = None
        self._unchanged: dict[str, Delta | None] = {}
        self._known: set[str] = set()
        self._stale_samples = 0

    def forget(self) -> None:
        """Drop the previous sample, so that no interval is computed between it and the next sample."""
        self._last = None

    def interval_to(self, sample: Sample) -> Interval | None:
        """Return the interval that ends at `sample`, or None for the first sample or one that is out of order."""
        last = self._last
        elapsed_s = round(sample.monotonic_s - last.monotonic_s, 6) if last else 0
        if last is None or elapsed_s < self.MIN_INTERVAL_S:
            self._stale_samples += 1
            if last is None or self._stale_samples >= self.STALE_SAMPLES_TO_RESYNC:
                self._last, self._stale_samples = sample, 0
            return None
        self._last, self._stale_samples = sample, 0

        deltas: dict[str, Delta | None] = {}
        unchanged: dict[str, Delta | None] = {}
        for name, new in sample.counters.items():
            old = last.counters.get(name)
            if old is new:  # the diskstats readers reuse the same object when a device's line is unchanged
                delta = self._unchanged.get(name) or delta_between(new, new, elapsed_s)
                deltas[name] = unchanged[name] = delta
            elif old is not None:
                deltas[name] = delta_between(old, new, elapsed_s)
        appeared = deltas.keys() - self._known
        self._unchanged, self._known = unchanged, set(deltas)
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
