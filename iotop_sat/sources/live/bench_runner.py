"""Runs probes, sweeps and active baselines beside the live monitor, and posts their progress as events."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.bench import active_baseline
from iotop_sat.bench.active_baseline import ActiveUpdate
from iotop_sat.bench.meter import refuse_if_loaded
from iotop_sat.bench.probe import run as probe
from iotop_sat.bench.sweep import run as sweep
from iotop_sat.bench.sweep.keeping import replacement_of, worse_than_saved
from iotop_sat.bench.target import find_load_target
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import BaselinesSet, OwnLoad
from iotop_sat.measure.knee import results_to_save
from iotop_sat.sources.live.source import LiveSource
from iotop_sat.sources.source import LoadKind, LoadOffer
from iotop_sat.storage.baselines import SavedDevice

Updates = Generator[Any, None, None]

CLOSE_WAIT_S = 1.0  # time to remove the scratch file; short, so that a stalled disk cannot stop iosat from exiting


def _is_no_worse(found: BaselinesSet, saved: SavedDevice | None) -> tuple[bool, str]:
    """Return whether a sweep's results may replace the saved ones, and a message that gives both."""
    changes, is_worse = replacement_of(saved, found, time.time())
    opening = worse_than_saved(found.device) if is_worse else "Kept."
    return not is_worse, " ".join([opening, *(f"{each}." for each in changes)])


class BenchRunner:
    """Implements `LoadRunner` for a real disk. It runs one load at a time, on its own thread."""

    def __init__(self, source: LiveSource) -> None:
        self.running: LoadKind | None = None
        self.latest: ProbeUpdate | SweepUpdate | None = None
        self.keepable_result: BaselinesSet | None = None
        self._source = source
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._posted_s = 0.0

    def offer(self, kind: LoadKind, target: str, modes: tuple[str, ...]) -> LoadOffer:
        load_target = find_load_target(target, self._source.topology)

        def offer_of(description: str, run: Callable[[], Updates]) -> LoadOffer:
            return LoadOffer(description, lambda: self._start(kind, load_target.neighbours, run))

        if kind == "probe":
            probe_plan = probe.ProbePlan(load_target, modes, seconds=probe.default_seconds(modes))
            return offer_of(probe_plan.describe(), lambda: probe.run_probe(probe_plan))
        if kind == "sweep":
            refuse_if_loaded(load_target, sweep.IF_LOADED)  # it is checked again at the start, but say so before asking
            sweep_plan = sweep.SweepPlan(load_target)
            return offer_of(sweep_plan.describe(), lambda: sweep.run_sweep(sweep_plan))
        active_plan = active_baseline.ActivePlan(load_target)
        return offer_of(active_plan.describe(), lambda: active_baseline.run_active(active_plan))

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join(CLOSE_WAIT_S)

    def keep(self) -> None:
        found, self.keepable_result = self.keepable_result, None
        if found:
            self._source.adopt_if(found, functools.partial(_is_no_worse, found))

    def _start(self, kind: LoadKind, loaded: tuple[str, ...], run: Callable[[], Updates]) -> None:
        if self.running is None:
            self.running, self.latest, self.keepable_result = kind, None, None
            self._stopping.clear()
            self._source.post(OwnLoad(loaded))
            try:
                self._thread = start_thread(lambda: self._run_load(run), "load")
            except OutOfResourcesError as error:
                self._source.notify_user(f"The {kind} cannot start: {error}")
                self._end()

    def _run_load(self, run: Callable[[], Updates]) -> None:
        update, error = None, None
        try:
            with contextlib.closing(run()) as updates:
                for update in updates:
                    if self._stopping.is_set() and not update.done:
                        error = "stopped"
                        break
                    self._report(update)
        except (IosatError, OSError) as failure:
            error = str(failure)
        if error and update is not None:
            self._report(update._replace(done=True, error=error))
        elif error:
            self._source.notify_user(error)
        self._end()

    def _end(self) -> None:
        self._source.post(OwnLoad(()))
        self.running = None
        self._source.on_change()

    def _report(self, update: ProbeUpdate | SweepUpdate | ActiveUpdate) -> None:
        if not isinstance(update, (ProbeUpdate, SweepUpdate)):
            self._report_baseline(update)
        elif update != self.latest:
            self._report_results(update)

    def _report_baseline(self, update: ActiveUpdate) -> None:
        for found in update.found:
            self._source.adopt(found)
        if not update.done:
            self._source.notify_user(
                f"Measuring {update.device}: {update.stall_notice or f'{update.progress:.0%}'}. Esc stops."
            )
        elif update.error:
            self._source.notify_user(f"No baseline: {update.error}")
        else:
            self._source.notify_user(f"Baseline of {update.device} measured.")

    def _report_results(self, update: ProbeUpdate | SweepUpdate) -> None:
        self.latest = update
        if isinstance(update, SweepUpdate) and update.done:
            self.keepable_result = results_to_save(update, time.time())
        is_step = isinstance(update, SweepUpdate) and update.steps
        # Posting twice per interval gives every sample a fresh update, and keeps a recording small.
        is_due = time.monotonic() - self._posted_s >= self._source.interval_s / 2
        if update.done or is_step or is_due:
            self._posted_s = time.monotonic()
            self._source.post(update)
        self._source.on_change()
