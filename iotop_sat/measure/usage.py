"""Adding up what the trace charged to programs."""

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


class Span(NamedTuple):
    """One traced interval."""

    began_s: float
    ended_s: float
    traced: IoTraced


KEPT_S = 45.0  # to know what was usual before a problem began


class Spans:
    """Owns the last traced intervals. The engine adds one for each, and nothing is added up until somebody asks."""

    def __init__(self) -> None:
        self._spans: deque[Span] = deque()

    def add(self, span: Span) -> None:
        self._spans.append(span)
        while self._spans[0].ended_s < span.began_s - KEPT_S:
            self._spans.popleft()

    def clear(self) -> None:
        self._spans.clear()

    def between(self, from_s: float, to_s: float) -> tuple[Span, ...]:
        """Those that ended after the one, and no later than the other."""
        return tuple(span for span in self._spans if from_s + policy.JITTER_S < span.ended_s <= to_s + policy.JITTER_S)


class Usage(NamedTuple):
    """Some uses, and the time that they cover."""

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
        """The mean number outstanding."""
        return sum(use.latencies.total_ns for use in self.uses) / (1e9 * self.seconds)

    @property
    def device_ns(self) -> int:
        """The time that the requests spent in the device, and not in its scheduler."""
        return sum(max(0, use.latencies.total_ns - use.stages.scheduler_ns) for use in self.requests.uses)

    @property
    def stages(self) -> Stages:
        return functools.reduce(Stages.plus, (use.stages for use in self.uses), Stages())


def _usage(spans: Sequence[Span], is_wanted: Callable[[str], bool]) -> Usage:
    uses = [use for span in spans for use in span.traced.uses if is_wanted(use.device)]
    return Usage(uses, sum(span.ended_s - span.began_s for span in spans) or 1.0)


def own_usage(device: str, spans: Sequence[Span], metadata: Mapping[str, DeviceMetadata]) -> Usage:
    """The requests that this very device served, on any of its partitions."""

    def is_own(name: str) -> bool:
        return name == device or (
            name in metadata and metadata[name].kind == "partition" and device in metadata[name].members
        )

    return _usage(spans, is_own)


def usage_through(device: str, spans: Sequence[Span], stacks: stack.Stacks) -> Usage:
    """What programs asked of a device, each request once: at the top of its stack, where its owner is still known."""
    usage = _usage(spans, {device, *stacks.above(device)}.__contains__)
    working = {use.device for use in usage.requests.uses}

    def is_passed_down(name: str) -> bool:
        beside = {upper for partition in stacks.partitions(name) for upper in (partition, *stacks.above(partition))}
        return any(upper in working and upper not in beside for upper in stacks.above(name))

    lower = set(filter(is_passed_down, working))
    return Usage([use for use in usage.uses if use.operation == "sync" or use.device not in lower], usage.seconds)
