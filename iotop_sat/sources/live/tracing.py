"""Turning the tracer on and off while the sampler reads it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.topology import Topology
from iotop_sat.data.samples import Counters

if TYPE_CHECKING:
    from iotop_sat.collect.trace.tracer import Taken, Tracer


class TraceSwitch:
    """Owns the Tracer, when there is one. Another thread switches it, and the sampler takes from it."""

    def __init__(self, topology: Topology) -> None:
        self.wants_detail = False
        self._topology = topology
        self._tracer: Tracer | None = None
        self._lock = threading.Lock()

    @staticmethod
    def load() -> None:
        """Read from the disk, now, all that `start` will need."""
        from iotop_sat.collect.trace import probes, tracer  # noqa: F401

        with contextlib.suppress(IosatError):  # `start` will say why
            probes.shipped_object()

    def start(self) -> None:
        """Raises IosatError with the reason why not."""
        from iotop_sat.collect.trace.tracer import Tracer  # text outputs seldom trace

        self._replace(Tracer(self._topology))

    def stop(self) -> None:
        self._replace(None)

    def take(self, counters: Mapping[str, Counters]) -> Taken | None:
        with self._lock:
            return self._tracer.take(counters, self.wants_detail) if self._tracer else None

    def _replace(self, tracer: Tracer | None) -> None:
        with self._lock:
            old, self._tracer = self._tracer, tracer
        if old:
            old.close()
