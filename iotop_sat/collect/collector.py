"""The interface of a collector, which adds one record to each sample. Each has its own file in `collectors/`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from iotop_sat.collect.nfs import NfsStats
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.queries import Queries
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import RecordKey
from iotop_sat.data.metadata import DataSource
from iotop_sat.data.samples import Counters, SystemCounters

Record = TypeVar("Record")
Read = TypeVar("Read", covariant=True)


class ReadContext(NamedTuple):
    """The data already read for the current sample, which is passed to each collector's reader."""

    now_s: float  # monotonic
    counters: Mapping[str, Counters]
    system: SystemCounters
    nfs: Mapping[str, NfsStats]  # by device
    ask: Callable[[PollTask], Any]  # schedules a read that may block; returns its latest result (None at first)
    queries: Queries  # for questions that are asked only at launch and during alerts
    may_ask_drives: bool
    unseen: set[DataSource]  # a reader adds its source if it could not read that


class Reader(Protocol[Read]):
    def read(self, sample: ReadContext) -> Read | None:
        """Return this sample's record, or None. This runs in the sampler, so it must be cheap and never block."""


@dataclasses.dataclass(frozen=True)
class Collector(Generic[Record]):
    record: RecordKey[Record]
    reader: Callable[[Topology], Reader[Record]]  # called once, when a live monitor starts
