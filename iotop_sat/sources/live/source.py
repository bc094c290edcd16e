"""The source for live monitoring, which connects the sampler to this machine's collectors."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect.mlock import lock_in_memory
from iotop_sat.collect.subsample import MAX_WINDOWS
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.support import why_cannot_trace
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.events import BaselinesSet, Event, Note
from iotop_sat.data.health import BLOCKED_TASKS
from iotop_sat.data.history import HistoryRead
from iotop_sat.data.samples import Sample
from iotop_sat.judge.capture import CaptureStatus
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.stack import below
from iotop_sat.render.words import words_by_kind
from iotop_sat.sources.live import attention
from iotop_sat.sources.live.archive import fetch_archive
from iotop_sat.sources.live.earlier import history_folders, read_earlier, read_levels
from iotop_sat.sources.live.sample_reader import SampleReader
from iotop_sat.sources.live.scan_thread import Pace, ScanThread
from iotop_sat.sources.live.stored_state import ShouldReplace, StoredState
from iotop_sat.sources.live.topology_thread import TopologyThread
from iotop_sat.sources.sampled import SampledSource
from iotop_sat.sources.source import ProcessDetail


class ShortageNotifier:
    """Reports each resource that the host has run out of once, however many parts of the monitor are affected."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._reported: set[str] = set()

    def report(self, shortage: str) -> None:
        if shortage not in self._reported:
            self._reported.add(shortage)
            lost = "failures, full filesystems, culprits, the configuration and saved baselines"
            self._notify(f"{lost} may be missed: {shortage}")


if TYPE_CHECKING:
    from iotop_sat.storage.recording.recorder import Recorder, RecordingLoss


class LiveSource(SampledSource):
    """Samples this machine. The monitor, `check`, `export` and `bench` each run one.

    It starts and stops the parts that do the work: `SampleReader`, `TopologyThread`, `ScanThread` and `StoredState`.
    """

    word = "LIVE"

    def __init__(self, topology: Topology, scope: Scope, interval_s: float, count: int | None = None) -> None:
        super().__init__(scope, interval_s, count)
        self.topology = topology
        self.recorder: Recorder | None = None
        self.loss: RecordingLoss | None = None  # what the recording lost; set by `close`
        self.scans_processes = True
        self.history_folders = history_folders(topology.roots)
        self.wants_charts = False
        self._flight_recorder: Callable[[Sample, Snapshot | None], None] | None = None
        self._writer_pid: Callable[[], int | None] = lambda: None
        self._has_recorded_history = False
        self._imports_done = self._late_setup_started = False
        self.can_trace = why_cannot_trace(topology.roots) is None
        self._on_shortage = ShortageNotifier(self.notify_user).report
        self._reader = SampleReader(topology, self.notify_user, self._on_shortage)
        self._stored = StoredState(topology.roots, self._on_stored, self.notify_user, self._on_shortage)
        self._topology_thread = TopologyThread(topology, self.post, self._on_new_devices)
        self._process_scans = ScanThread(topology, self.post)
        self._selected: str | None = None
        self._processes_shown: ProcessDetail = "none"
        self._problem_wants_scans = False
        self._user_wants_trace = self._auto_trace_pending = False
        self._saved_capture: CaptureStatus | None = None
        if scope.targets:
            self.post(scope.targets)

    def start(self) -> None:
        self._topology_thread.announce_all()
        if folders := self.history_folders:
            where = (folders, self.topology.roots, self.topology.metadata)
            self._stored.read(functools.partial(read_earlier, *where, bool(self._flight_recorder), self.wants_charts))
        super().start()
        try:
            if self.scans_processes:
                self._process_scans.start()
            self._topology_thread.start()
        except OutOfResourcesError as error:
            self._on_shortage(str(error))
        targets = self.scope.targets.devices if self.scope.targets else ()
        disks = [lower for name in targets for lower in below(name, self.topology.metadata)]
        fetch_archive(self.topology, disks, self._on_archive)

    def attach_recorder(
        self, folder: str, add: Callable[[Sample, Snapshot | None], None], writer_pid: Callable[[], int | None]
    ) -> None:
        """Pass each sample to the flight recorder, and continue from the history in its folder."""
        self.history_folders, self._flight_recorder, self._writer_pid = [folder], add, writer_pid
        self._has_recorded_history = True

    def _on_new_devices(self, names: list[str]) -> None:
        self._stored.load(names)
        if folders := self.history_folders:
            read = functools.partial(read_levels, names, folders, self.topology.roots, bool(self._flight_recorder))
            self._stored.read(read)

    def _on_stored(self, event: Event) -> None:
        if isinstance(event, HistoryRead) and event.recorded_until_s is not None:
            self._has_recorded_history, self._reader.unseen = True, self._reader.unseen - {"history"}
        self.post(event)

    def _on_archive(self, archive: ArchiveRead | None) -> None:
        if archive:
            self.post(archive)
        elif not self._has_recorded_history:
            self._reader.unseen = self._reader.unseen | {"history"}

    def leave_drives_alone(self) -> None:
        self._reader.may_ask_drives = False

    def close(self) -> None:
        if self.loads:
            self.loads.close()
        super().close()
        self._process_scans.set_pace(Pace.OFF)
        self._topology_thread.close()
        self._reader.close()
        recorder, self.recorder = self.recorder, None
        if recorder:
            self.loss = recorder.close()

    def adopt(self, found: BaselinesSet) -> None:
        """Start using the baselines, and save them for later runs."""
        self.post(found)
        self._stored.save(found)

    def adopt_if(self, found: BaselinesSet, should_replace: ShouldReplace) -> None:
        self._stored.replace_if(found, should_replace)

    def set_focus_hint(self, device: str | None, processes: ProcessDetail) -> None:
        self._selected, self._processes_shown = device, processes
        self.history.pinned_device = device or ""
        self._scan_if_wanted()

    def start_trace(self, is_user_request: bool = True) -> None:
        """Start tracing, or raise IosatError with the reason why that is not possible.

        A trace that the user did not request collects detail only while process scans are wanted, to keep its overhead
        low on a healthy host.
        """
        self._reader.trace.start()
        self.tracing, self._user_wants_trace = True, is_user_request
        self._scan_if_wanted()
        if is_user_request:
            self.post(Note("tracing began"))

    def enable_auto_trace(self) -> None:
        self._auto_trace_pending = self.can_trace

    def on_imports_done(self) -> None:
        words_by_kind()  # load the wording modules here, or they would be read from disk at the first problem
        self._imports_done = True

    def load_tracer(self) -> None:
        if self.can_trace:
            self._reader.trace.load()

    def toggle_trace(self) -> None:
        self._auto_trace_pending = False
        if self.tracing:
            self._reader.trace.stop()
            self.tracing = False
            self.notify_user("Tracing is off; p95 and shares are estimated again.")
        elif self._try_to_trace(is_user_request=True):
            self.notify_user("Tracing is on: each request is measured, and linked to its process.")

    def _try_to_trace(self, is_user_request: bool) -> bool:
        try:
            self.start_trace(is_user_request)
        except IosatError as error:
            self.notify_user(f"p95 stays estimated: {error}")
        return self.tracing

    def sleep_until(self, deadline_s: float) -> bool:
        """Sleep until the deadline, waking once in each subsampling window to read the counters."""
        subsampler = self._reader.subsampler
        if subsampler.is_watching:
            window_s = max(subsampler.window_s, self.interval_s / MAX_WINDOWS)
            for windows_left in range(round((deadline_s - time.monotonic()) / window_s) - 1, 0, -1):
                if not super().sleep_until(deadline_s - windows_left * window_s):
                    return False
                subsampler.read()
        return super().sleep_until(deadline_s)

    def read_sample(self) -> Sample:
        """Leave the recorder's own writer out of the blocked tasks. If nothing else waits, there is no problem."""
        sample, writer_pid = self._reader.read(), self._writer_pid()
        blocked = BLOCKED_TASKS.get(sample.records)
        if blocked is None or writer_pid is None:
            return sample
        others = blocked._replace(tasks=tuple(task for task in blocked.tasks if task.pid != writer_pid))
        return sample._replace(records={**sample.records, BLOCKED_TASKS.key: others})

    def sampled(self, sample: Sample, snapshot: Snapshot | None) -> None:
        if self._flight_recorder:
            self._flight_recorder(sample, snapshot)
        if recorder := self.recorder:
            recorder.add(sample)
            if warning := recorder.trouble():
                self.notify_user(warning)
        self._topology_thread.check_for_changes(sample.counters)
        if snapshot is None:
            return
        self._reader.subsampler.watch(attention.devices_to_subsample(snapshot, self.scope, self._selected))
        self._reader.queries.dispatch(lambda: attention.query_plan(snapshot, self.scope))
        self._problem_wants_scans = attention.needs_process_scans(snapshot, self.scope)
        if self._problem_wants_scans or self._processes_shown == "full":
            self._process_scans.traced_pids = attention.pids_to_describe(snapshot)
        self._scan_if_wanted()
        if self._imports_done and not self._late_setup_started:
            self._late_setup_started = True
            try:
                start_thread(self._run_late_setup, "settling")
            except OutOfResourcesError as error:
                self._on_shortage(str(error))
        capture = snapshot.capture
        if capture and capture.baselines and capture is not self._saved_capture:
            self._saved_capture = capture
            self._stored.save(BaselinesSet(capture.device, capture.baselines))

    def _run_late_setup(self) -> None:
        """Start automatic tracing and lock the process in memory. Both can wait until the first numbers are shown."""
        if self._auto_trace_pending:
            self._try_to_trace(is_user_request=False)
            self._auto_trace_pending = False
        try:
            lock_in_memory()
        except OutOfResourcesError as error:
            self._on_shortage(str(error))
        except IosatError as error:
            self.notify_user(f"iosat is not locked in memory, so it may hang if its own disk stalls: {error}")

    def _scan_if_wanted(self) -> None:
        is_wanted = self._problem_wants_scans or self._processes_shown == "full"
        # The trace alone is enough for a list of processes.
        is_traced = self.tracing or self._auto_trace_pending
        pace = Pace.SLOW if self._processes_shown == "list" and not is_traced else Pace.OFF
        self._process_scans.set_pace(Pace.FAST if is_wanted else pace)
        self._reader.trace.wants_detail = is_wanted or self._user_wants_trace
