"""Turning the tracer on and off while the sampler reads it."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from iotop_sat.collect.survey import Survey
from iotop_sat.data.frames import NOTHING, Counters, Traced

if TYPE_CHECKING:
    from iotop_sat.collect.trace.tracer import Tracer


class TraceSwitch:
    """Owns the Tracer, when there is one. The screen's thread switches it, and the sampler takes from it."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._tracer: Tracer | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Raises IosatError with the reason why not."""
        from iotop_sat.collect.trace.tracer import Tracer  # most runs never trace

        tracer = Tracer(self._survey.roots, [name for name in self._survey.facts if self._is_traceable(name)])
        self.stop()
        self._tracer = tracer

    def stop(self) -> None:
        with self._lock:
            tracer, self._tracer = self._tracer, None
            if tracer:
                tracer.close()

    def take(self, counters: Mapping[str, Counters]) -> Mapping[str, Traced]:
        with self._lock:
            if self._tracer is None:
                return NOTHING
            return self._tracer.take({name: each for name, each in counters.items() if self._is_traceable(name)})

    def _is_traceable(self, name: str) -> bool:
        facts = self._survey.facts.get(name)
        return facts is not None and not facts.members
