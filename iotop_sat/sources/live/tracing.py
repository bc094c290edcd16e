"""Turns the tracer on and off safely while the sampling thread reads from it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.topology import Topology
from iotop_sat.data.metadata import DataSource
from iotop_sat.data.samples import Counters

if TYPE_CHECKING:
    from iotop_sat.collect.trace.tracer import Tracer, TraceResult


class TraceSwitch:
    """Holds the `Tracer` while tracing is on. The sampler calls `take`, and another thread starts and stops it."""

    def __init__(self, topology: Topology) -> None:
        self.wants_detail = False
        self.unseen: set[DataSource] = set()  # has "tracing" if the last attempt to start failed
        self._topology = topology
        self._tracer: Tracer | None = None
        self._lock = threading.Lock()

    @staticmethod
    def load() -> None:
        """Load the modules and the BPF object in advance, so that `start` does not have to read them from disk."""
        from iotop_sat.collect.trace import probes, tracer  # noqa: F401

        with contextlib.suppress(IosatError):  # `start` reports the same error
            probes.shipped_object()

    def start(self) -> None:
        """Start tracing, or raise IosatError with the reason why that is not possible."""
        from iotop_sat.collect.trace.tracer import Tracer  # imported late because text outputs seldom trace

        try:
            self._replace(Tracer(self._topology))
        except IosatError:
            self.unseen = {"tracing"}
            raise
        self.unseen = set()

    def stop(self) -> None:
        self._replace(None)

    def take(self, counters: Mapping[str, Counters]) -> TraceResult | None:
        with self._lock:
            return self._tracer.take(counters, self.wants_detail) if self._tracer else None

    def _replace(self, tracer: Tracer | None) -> None:
        with self._lock:
            old, self._tracer = self._tracer, tracer
        if old:
            old.close()
