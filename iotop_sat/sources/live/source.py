"""The live monitor's source.

One line for each thing that the host has run out of, however many parts of the monitor meet it.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect.mlock import hold_in_memory
from iotop_sat.collect.subsample import MAX_WINDOWS
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.support import obstacle
from iotop_sat.data.events import BaselinesSet, Note
from iotop_sat.data.samples import Sample
from iotop_sat.judge.capture import CaptureStatus
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.stack import below
from iotop_sat.render.words import words_by_kind
from iotop_sat.sources.live import attention
from iotop_sat.sources.live.archive import fetch_archive
from iotop_sat.sources.live.baseline_sync import BaselineSync
from iotop_sat.sources.live.sample_reader import SampleReader
from iotop_sat.sources.live.scan_thread import ScanThread
from iotop_sat.sources.live.topology_thread import TopologyThread
from iotop_sat.sources.sampled import SampledSource


class Shortages:
    """Owns which have been told."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._told: set[str] = set()

    def meet(self, shortage: str) -> None:
        if shortage not in self._told:
            self._told.add(shortage)
            self._tell(f"failures, full filesystems, culprits and saved baselines may go unseen: {shortage}")


if TYPE_CHECKING:
    from iotop_sat.storage.recording.recorder import Loss, Recorder


class LiveSource(SampledSource):
    """Wires the sampler to this machine. The monitor, `check`, `export` and `bench` each run one.

    It owns the lifetimes of its parts, which do the work: FrameReader, TopologyWatcher, WhoWatcher and BaselineSync.
    """

    word = "LIVE"

    def __init__(self, topology: Topology, scope: Scope, interval_s: float, count: int | None = None) -> None:
        super().__init__(scope, interval_s, count)
        self.topology = topology
        self.recorder: Recorder | None = None
        self.loss: Loss | None = None  # of the recording, once it is closed
        self.scans_processes = True
        self._is_loaded = self._has_settled = False
        self.can_trace = obstacle(topology.roots) is None
        self._on_shortage = Shortages(self.tell).meet
        self._reader = SampleReader(topology, self.tell, self._on_shortage)
        self._baselines = BaselineSync(topology.roots, self.post, self.tell, self._on_shortage)
        self._topology = TopologyThread(topology, self.post, self._baselines.load)
        self._who = ScanThread(topology, self.post)
        self._selected: str | None = None
        self._user_wants_who = self._trouble_wants_who = False
        self._user_wants_trace = self._traces_unasked = False
        self._saved_capture: CaptureStatus | None = None
        if scope.targets:
            self.post(scope.targets)

    def start(self) -> None:
        self._topology.announce_all()
        super().start()
        try:
            if self.scans_processes:
                self._who.start()
            self._topology.start()
        except OutOfResourcesError as error:
            self._on_shortage(str(error))
        targets = self.scope.targets.devices if self.scope.targets else ()
        fetch_archive(
            self.topology, [lower for name in targets for lower in below(name, self.topology.metadata)], self.post
        )

    def close(self) -> None:
        if self.loads:
            self.loads.close()
        super().close()
        self._who.want(False)
        self._topology.close()
        self._reader.close()
        recorder, self.recorder = self.recorder, None
        if recorder:
            self.loss = recorder.close()

    def adopt(self, found: BaselinesSet) -> None:
        self.post(found)
        self._baselines.save(found)

    def attend(self, device: str | None, wants_who: bool) -> None:
        self._selected, self._user_wants_who = device, wants_who
        self.history.favourite = device or ""
        self._scan_if_wanted()

    def start_trace(self, is_asked_for: bool = True) -> None:
        """Raises IosatError with the reason why not. A trace that nobody asked for costs a healthy host least."""
        self._reader.trace.start()
        self.tracing, self._user_wants_trace = True, is_asked_for
        self._scan_if_wanted()
        if is_asked_for:
            self.post(Note("tracing began"))

    def trace_after_first_numbers(self) -> None:
        self._traces_unasked = self.can_trace

    def all_is_loaded(self) -> None:
        words_by_kind()  # or they would first be read with the first problem
        self._is_loaded = True

    def load_tracer(self) -> None:
        if self.can_trace:
            self._reader.trace.load()

    def toggle_trace(self) -> None:
        self._traces_unasked = False
        if self.tracing:
            self._reader.trace.stop()
            self.tracing = False
            self.tell("Tracing is off; p95 and shares are estimated again.")
        elif self._try_to_trace(is_asked_for=True):
            self.tell("Tracing is on: each request is measured, and charged to its program.")

    def _try_to_trace(self, is_asked_for: bool) -> bool:
        try:
            self.start_trace(is_asked_for)
        except IosatError as error:
            self.tell(f"p95 stays estimated: {error}")
        return self.tracing

    def sleep_until(self, deadline_s: float) -> bool:
        """The sleep is broken into the subsampler's windows."""
        subsampler = self._reader.subsampler
        if subsampler.is_watching:
            window_s = max(subsampler.window_s, self.interval_s / MAX_WINDOWS)
            for windows_left in range(round((deadline_s - time.monotonic()) / window_s) - 1, 0, -1):
                if not super().sleep_until(deadline_s - windows_left * window_s):
                    return False
                subsampler.read()
        return super().sleep_until(deadline_s)

    def read_sample(self) -> Sample:
        return self._reader.read()

    def sampled(self, sample: Sample, snapshot: Snapshot | None) -> None:
        if recorder := self.recorder:
            recorder.add(sample)
            if trouble := recorder.trouble():
                self.tell(trouble)
        self._topology.notice(sample.counters)
        if snapshot is None:
            return
        self._reader.subsampler.watch(attention.devices_to_subsample(snapshot, self.scope, self._selected))
        self._trouble_wants_who = attention.needs_process_scans(snapshot, self.scope)
        if self._trouble_wants_who or self._user_wants_who:
            self._who.traced_pids = attention.pids_to_describe(snapshot)
        self._scan_if_wanted()
        if self._is_loaded and not self._has_settled:
            self._has_settled = True
            try:
                start_thread(self._settle, "settling")
            except OutOfResourcesError as error:
                self._on_shortage(str(error))
        capture = snapshot.capture
        if capture and capture.baselines and capture is not self._saved_capture:
            self._saved_capture = capture
            self._baselines.save(BaselinesSet(capture.device, capture.baselines))

    def _settle(self) -> None:
        """What can wait until after the first numbers."""
        if self._traces_unasked:
            self._traces_unasked = False
            self._try_to_trace(is_asked_for=False)
        try:
            hold_in_memory()
        except OutOfResourcesError as error:
            self._on_shortage(str(error))
        except IosatError as error:
            self.tell(f"iosat is not held in memory, and may hang with its own disk: {error}")

    def _scan_if_wanted(self) -> None:
        is_wanted = self._trouble_wants_who or self._user_wants_who
        self._who.want(self.scans_processes and is_wanted)
        self._reader.trace.wants_detail = is_wanted or self._user_wants_trace
