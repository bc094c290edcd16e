"""What a collector is. Each lives in a file of its own in `collectors/`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from iotop_sat.collect.nfs import NfsStats
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import RecordKey
from iotop_sat.data.samples import Counters, SystemCounters

Record = TypeVar("Record")
Read = TypeVar("Read", covariant=True)


class ReadContext(NamedTuple):
    """What has been read already for the frame that is being made."""

    now_s: float  # monotonic
    counters: Mapping[str, Counters]
    system: SystemCounters
    nfs: Mapping[str, NfsStats]  # by device
    ask: Callable[[PollTask], Any]  # for a read that may block: gives its latest answer, which is None at first


class Reader(Protocol[Read]):
    def read(self, sample: ReadContext) -> Read | None:
        """The record for this frame, or None. The sampler calls it, so it must be cheap and must never block."""


@dataclasses.dataclass(frozen=True)
class Collector(Generic[Record]):
    record: RecordKey[Record]
    reader: Callable[[Topology], Reader[Record]]  # called once, when a live monitor starts
