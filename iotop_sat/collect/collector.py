"""What a collector is. Each lives in a file of its own in `collectors/`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from iotop_sat.collect.errands import Errand
from iotop_sat.collect.nfs import NfsStats
from iotop_sat.collect.survey import Survey
from iotop_sat.data.frames import Counters, SystemCounters
from iotop_sat.data.health import RecordKey

Record = TypeVar("Record")
Read = TypeVar("Read", covariant=True)


class Sample(NamedTuple):
    """What has been read already for the frame that is being made."""

    now_s: float  # monotonic
    counters: Mapping[str, Counters]
    system: SystemCounters
    nfs: Mapping[str, NfsStats]  # by device
    ask: Callable[[Errand], Any]  # for a read that may block: gives its latest answer, which is None at first


class Reader(Protocol[Read]):
    def read(self, sample: Sample) -> Read | None:
        """The record for this frame, or None. The sampler calls it, so it must be cheap and must never block."""


@dataclasses.dataclass(frozen=True)
class Collector(Generic[Record]):
    record: RecordKey[Record]
    reader: Callable[[Survey], Reader[Record]]  # called once, when a live monitor starts
