"""Sums the I/O that the trace attributed to each program."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from iotop_sat import policy
from iotop_sat.base.histogram import Histogram
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.traced_io import IoTraced, Operation, Stages, TracedIo
from iotop_sat.measure import stack

Key = TypeVar("Key", bound=Hashable)


class TracedInterval(NamedTuple):
    """One traced interval."""

    began_s: float
    ended_s: float
    traced: IoTraced


RETENTION_S = 45.0  # how long traced intervals are kept: enough to show what was normal before a problem began


class TraceHistory:
    """Stores the recent traced intervals. The engine adds each interval, and totals are computed only on demand."""

    def __init__(self) -> None:
        self._traced_intervals: deque[TracedInterval] = deque()

    def add(self, span: TracedInterval) -> None:
        self._traced_intervals.append(span)
        while self._traced_intervals[0].ended_s < span.began_s - RETENTION_S:
            self._traced_intervals.popleft()

    def clear(self) -> None:
        self._traced_intervals.clear()

    def between(self, from_s: float, to_s: float) -> tuple[TracedInterval, ...]:
        """Return the spans with from_s < end <= to_s, allowing 0.1 s of sampling jitter."""
        return tuple(
            span for span in self._traced_intervals if from_s + policy.JITTER_S < span.ended_s <= to_s + policy.JITTER_S
        )


class Usage(NamedTuple):
    """A set of traced I/O records, and the length of time that they cover."""

    uses: Sequence[TracedIo] = ()
    seconds: float = 1.0

    def by(self, key: Callable[[TracedIo], Key]) -> dict[Key, Usage]:
        groups: dict[Key, list[TracedIo]] = {}
        for use in self.uses:
            groups.setdefault(key(use), []).append(use)
        return {name: Usage(uses, self.seconds) for name, uses in groups.items()}

    def only(self, *operations: Operation) -> Usage:
        return Usage([use for use in self.uses if use.operation in operations], self.seconds)

    @property
    def requests(self) -> Usage:
        """Return only the block requests, without fsync calls."""
        return self.only("read", "write", "discard")

    @property
    def latencies(self) -> Histogram:
        return Histogram.merged(use.latencies for use in self.uses)

    @property
    def rate(self) -> float:
        return sum(use.latencies.requests for use in self.uses) / self.seconds

    @property
    def bytes_per_s(self) -> float:
        return sum(use.moved_bytes for use in self.uses) / self.seconds

    @property
    def waiting(self) -> float:
        """Return the mean number of requests or fsync calls in progress, which for requests is the queue depth."""
        return sum(use.latencies.total_ns for use in self.uses) / (1e9 * self.seconds)

    @property
    def device_ns(self) -> int:
        """Return the total time that the requests spent in the device, excluding time in the I/O scheduler."""
        return sum(max(0, use.latencies.total_ns - use.stages.scheduler_ns) for use in self.requests.uses)

    @property
    def stages(self) -> Stages:
        return functools.reduce(Stages.plus, (use.stages for use in self.uses), Stages())


def _usage(traced_intervals: Sequence[TracedInterval], is_wanted: Callable[[str], bool]) -> Usage:
    uses = [use for span in traced_intervals for use in span.traced.uses if is_wanted(use.device)]
    return Usage(uses, sum(span.ended_s - span.began_s for span in traced_intervals) or 1.0)


def own_usage(device: str, traced_intervals: Sequence[TracedInterval], metadata: Mapping[str, DeviceMetadata]) -> Usage:
    """Return the I/O traced on this device and its partitions, excluding the volumes that are built on it."""

    def is_own(name: str) -> bool:
        return name == device or (
            name in metadata and metadata[name].kind == "partition" and device in metadata[name].members
        )

    return _usage(traced_intervals, is_own)


def usage_through(device: str, traced_intervals: Sequence[TracedInterval], stacks: stack.Stacks) -> Usage:
    """Return the I/O that programs sent to a device, directly or through the devices built on it.

    Each request is counted once, at the top of its stack, where the program that issued it is still known.
    """
    usage = _usage(traced_intervals, {device, *stacks.above(device)}.__contains__)
    active = {use.device for use in usage.requests.uses}

    def is_passed_down(name: str) -> bool:
        via_partitions = {
            upper for partition in stacks.partitions(name) for upper in (partition, *stacks.above(partition))
        }
        return any(upper in active and upper not in via_partitions for upper in stacks.above(name))

    lower = set(filter(is_passed_down, active))
    return Usage([use for use in usage.uses if use.operation == "sync" or use.device not in lower], usage.seconds)
