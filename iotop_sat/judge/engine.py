"""Turns samples or intervals into snapshots. The same input always gives the same output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from iotop_sat import policy
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import BaselinesSet, CaptureAsked, ClassDeclared, DevicesSeen, Event, Gap, OwnLoad
from iotop_sat.data.history import FileBegan, HistoryRead, IncidentsNoted, LevelsLearned
from iotop_sat.data.metadata import Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.samples import Interval, Records, Sample, Tick
from iotop_sat.data.settings import Settings
from iotop_sat.data.targets import Targets
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.judge.before_launch import Archive
from iotop_sat.judge.capture import Capture, CaptureStatus
from iotop_sat.judge.devices import Devices
from iotop_sat.judge.diagnosis import Diagnoser, Diagnosis, describe_failure
from iotop_sat.judge.elsewhere import Lead, StoppedLoads, lasting_leads
from iotop_sat.judge.fsync_and_nfs import fsyncs_and_nfs_calls
from iotop_sat.judge.own_loads import OwnLoads
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.slowest_fsyncs import SlowestFsyncs
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.judge.timeline import BaselineCaptured, Entry, RuleFailed, TimelineEvent, TraceDisagrees
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Period
from iotop_sat.measure.knee import results_to_save
from iotop_sat.measure.rates import DeltaCalculator
from iotop_sat.measure.traces import Traces
from iotop_sat.measure.usage import TracedInterval, TraceHistory
from iotop_sat.measure.window import Window

# A process scan expires after the longer of these two times, because it no longer describes the load. Scans run every 2
# s, or less often on a host with many processes.
MAX_SCAN_AGE_S = 8.0
MAX_SCAN_AGE_INTERVALS = 2


class Engine:
    """Runs the steps that judge an interval, and routes each event to the component that handles it.

    Each source has one Engine. Most state is in the components: Devices, Traces, Spans, OwnLoads and Diagnoser.
    """

    def __init__(self) -> None:
        self._deltas = DeltaCalculator()
        self._devices = Devices()
        self._traces = Traces()
        self._own_loads = OwnLoads()
        self._traced_intervals = TraceHistory()
        self._diagnoser = Diagnoser(self._devices, self._traced_intervals)
        self._slowest_fsyncs = SlowestFsyncs()
        self._stopped_loads = StoppedLoads()
        self._records: Window[Records] = Window()
        self._failed: dict[str, RuleFailed] = {}  # the rules that raised an exception in this interval
        self._ever_failed: set[str] = set()
        self._queued_events: list[Event] = []
        self._origin = Origin()
        self._targets: Targets | None = None
        self._earlier: HistoryRead | None = None
        self._scan: ProcessScan | None = None
        self._scan_at_s = 0.0
        self._capture: Capture | None = None
        self._capture_status: CaptureStatus | None = None
        self._tick = 0
        self._clock_s = 0.0
        self._last_readings: Mapping[str, Reading] = {}

    def run(self, ticks: Iterable[Tick]) -> Iterator[Snapshot]:
        return filter(None, map(self.feed, ticks))

    def feed(self, tick: Tick) -> Snapshot | None:
        """Return the snapshot for the interval that ends with this tick, or None if no interval ends."""
        self._queued_events += tick.events
        if isinstance(tick, Interval):
            interval: Interval | None = tick
        else:
            if any(isinstance(event, Gap) and event.damaged for event in tick.events):
                self._deltas.forget()
            interval = self._deltas.interval_to(tick)
        if interval is None:
            return None
        if self._queued_events:
            interval, self._queued_events = interval._replace(events=tuple(self._queued_events)), []
        snapshot = self._step(interval)
        if isinstance(tick, Sample):
            self._devices.keep_only(tick.counters.keys())
        return snapshot

    def checkpoint(self, only_changed: bool) -> list[LevelsLearned]:
        return self._devices.checkpoint(only_changed)

    def _step(self, interval: Interval) -> Snapshot:
        period = Period.after(self._clock_s, interval.elapsed_s, interval.wall_s)
        now = period.ended
        self._own_loads.begin_interval()
        events = interval.events
        timeline_events = [each for event in events if (each := self._apply(event, interval, period))]
        if now.clock_s - self._scan_at_s > max(MAX_SCAN_AGE_S, MAX_SCAN_AGE_INTERVALS * period.elapsed_s):
            self._scan = None
        self._devices.add_new(interval)
        for event in events:
            if isinstance(event, ArchiveRead) and event.source == "sysstat":
                self._adopt_archive(event, interval, period)
            elif isinstance(event, LevelsLearned):
                self._devices.restore(event, interval)
        timeline_events += map(TraceDisagrees, self._traces.update(interval, now.clock_s))
        traced_intervals = self._recent_spans(events, period)
        self._failed = {}
        diagnosis = self._diagnose(interval, period, traced_intervals)
        self._drop_continued(diagnosis.problems)
        timeline_events += self._advance_capture(interval, period)
        timeline_events += (failure for rule, failure in self._failed.items() if rule not in self._ever_failed)
        self._ever_failed.update(self._failed)

        dated_events = [(now, each) for each in timeline_events] + diagnosis.changes
        snapshot = Snapshot(
            tick=self._tick,
            clock_s=now.clock_s,
            wall_s=now.wall_s,
            interval_s=period.elapsed_s if interval.timed else None,
            origin=self._origin,
            targets=self._targets,
            readings=diagnosis.readings,
            problems=diagnosis.problems,
            pending=diagnosis.pending,
            io_load=_io_load(diagnosis.readings),
            system=interval.system,
            metadata=self._devices.metadata,
            records=dict(interval.records),
            entries=tuple(Entry(self._tick, onset, each) for onset, each in dated_events),
            who=self._scan,
            traced_intervals=traced_intervals,
            probe=self._own_loads.probe,
            last_healthy_probe=self._own_loads.last_healthy_probe,
            sweep=self._own_loads.sweep,
            capture=self._capture_status,
            failed_rules=tuple(self._failed.values()),
            settings=self._devices.settings,
            held=diagnosis.held,
            recoveries=diagnosis.recoveries,
            offered=diagnosis.offered,
            leads=self._leads(interval, period, diagnosis.readings),
            slowest_fsyncs=self._slowest_fsyncs.listed,
            swept=self._own_loads.swept,
            earlier=self._earlier,
        )
        self._tick, self._clock_s, self._last_readings = self._tick + 1, now.clock_s, snapshot.readings
        return snapshot

    def _diagnose(self, interval: Interval, period: Period, traced_intervals: tuple[TracedInterval, ...]) -> Diagnosis:
        """Judge the devices and run the rules. If a rule raises an exception, report it and run the other rules."""
        devices, metadata = self._devices, self._devices.metadata
        readings = devices.step(
            interval,
            period,
            self._own_loads.loaded,
            fsyncs_and_nfs_calls(interval, traced_intervals, metadata),
            self._on_failure,
        )
        for name in self._own_loads.swept & readings.keys():
            if readings[name].finding.state in (State.SATURATED, State.SLOW):  # no alert follows, but it is not OK
                readings = {**readings, name: readings[name]._replace(state=State.BUSY)}
        if interval.traced:
            readings = {name: self._with_trace(reading) for name, reading in readings.items()}
        if interval.records or self._records.samples:
            self._records = self._records.plus(period, interval.records, policy.TIMEOUT_S)
        observation = Observation(
            period,
            readings,
            metadata,
            interval.system,
            interval.records,
            self._records,
            uses=traced_intervals[-1].traced.uses if traced_intervals else (),
            outliers=devices.peers.outliers,
            is_first_report=interval.is_report and period.began.clock_s == 0,
            is_timed=interval.timed,
            firing=self._diagnoser.firing,
            unseen=self._origin.unseen,
            traced_intervals=traced_intervals,
            settings=devices.settings,
        )
        try:
            diagnosis = self._diagnoser.diagnose(
                observation, self._last_readings, self._scan, traced_intervals, self._own_loads.swept, self._on_failure
            )
        except Exception as error:
            self._on_failure("diagnosis", error)
            return Diagnosis((), (), readings, [])
        if diagnosis.readings is not readings:
            devices.store_readings(diagnosis.readings)
        return diagnosis

    def _drop_continued(self, problems: Sequence[Problem]) -> None:
        """Once a problem continues a recorded incident, that incident is no longer an earlier one."""
        continued = {problem.recorded.id for problem in problems if problem.recorded}
        if continued and (earlier := self._earlier) and any(each.id in continued for each in earlier.incidents):
            self._earlier = earlier._replace(incidents=tuple(e for e in earlier.incidents if e.id not in continued))

    def _leads(self, interval: Interval, period: Period, readings: Mapping[str, Reading]) -> tuple[Lead, ...]:
        if (
            interval.is_report or self._origin.simulated
        ):  # a log's load follows the day, and the demo's follows a script
            return ()
        return *lasting_leads(self._records), *self._stopped_loads.follow(readings, period, self._own_loads.loaded)

    def _on_failure(self, rule: str, error: Exception) -> None:
        if isinstance(error, MemoryError):  # not a bug in the rule; the sampler handles it
            raise error
        self._failed[rule] = describe_failure(rule, error)

    def _adopt_archive(self, read: ArchiveRead, interval: Interval, period: Period) -> None:
        for name in read.devices.keys() & interval.deltas.keys():
            device = self._devices.device(name, interval)
            if device.archive is None:
                device.archive = Archive(read.devices[name], period.ended.wall_s or 0, device.since_boot)
                device.archive.learn_into(device.normal, device.device_class)

    def _apply(self, event: Event, interval: Interval, period: Period) -> TimelineEvent | None:
        """Apply the event, and return it if it belongs on the timeline."""
        if isinstance(event, Origin):
            # A different host has different disks.
            if interval.is_report and self._origin.host not in (None, event.host):
                self._devices = Devices(self._devices.declared)
                self._diagnoser = Diagnoser(self._devices, self._traced_intervals)
            self._origin = event
        elif isinstance(event, Targets):
            self._targets = event if event.devices or event.mounts else None
        elif isinstance(event, DevicesSeen):
            for metadata in event.metadata:
                self._devices.describe(metadata)
        elif isinstance(event, BaselinesSet):
            self._devices.device(event.device, interval).adopt(event.baselines, event.capacity)
        elif isinstance(event, ClassDeclared):
            self._devices.declare(event)
        elif isinstance(event, Settings):
            self._devices.configure(event)
        elif isinstance(event, CaptureAsked):
            self._capture = Capture(event.device, event.seconds) if event.seconds else None
            self._capture_status = None
        elif isinstance(event, ProcessScan):
            self._scan, self._scan_at_s = event, period.ended.clock_s
        elif isinstance(event, IoTraced):
            self._traced_intervals.add(TracedInterval(period.began.clock_s, period.ended.clock_s, event))
            self._slowest_fsyncs.add(event.uses, period.ended)
        elif isinstance(event, OwnLoad):
            self._own_loads.follow_load(event, self._last_readings)
        elif isinstance(event, ProbeUpdate):
            self._own_loads.follow_probe(event, self._had_problem(event.device or ""))
            return event if event.done and event.results else None
        elif isinstance(event, SweepUpdate):
            self._follow_sweep(event, interval, period)
            return event if event.done and event.steps else None
        elif isinstance(event, HistoryRead):
            self._earlier = event
            self._diagnoser.continue_from(event, period.ended)
            return None if event.is_recording else event
        elif not isinstance(event, (FileBegan, LevelsLearned, IncidentsNoted)):
            return event
        return None

    def _recent_spans(self, events: Sequence[Event], period: Period) -> tuple[TracedInterval, ...]:
        if not any(isinstance(event, IoTraced) for event in events):  # the trace is off
            self._traced_intervals.clear()
        return self._traced_intervals.between(period.ended.clock_s - policy.BLAME_S, period.ended.clock_s)

    def _had_problem(self, device: str) -> bool:
        readings = (self._last_readings.get(name) for name in stack.below(device, self._devices.metadata))
        return any(reading.state.is_alarm for reading in readings if reading)

    def _follow_sweep(self, sweep: SweepUpdate, interval: Interval, period: Period) -> None:
        """Record a sweep's progress. While it runs, its first step is the baseline for the deeper steps."""
        self._own_loads.sweep = sweep
        if sweep.device is not None and sweep.device in interval.deltas:
            found = None if sweep.done else results_to_save(sweep, period.ended.wall_s)
            self._devices.device(sweep.device, interval).set_temporary_baselines(found.baselines if found else ())

    def _with_trace(self, reading: Reading) -> Reading:
        if not reading.has_recent_requests:
            return reading
        disks = stack.disks_of(reading.name, self._devices.metadata)
        return reading._replace(measured=self._traces.measured_on([reading.name]) or self._traces.measured_on(disks))

    def _advance_capture(self, interval: Interval, period: Period) -> Iterator[BaselineCaptured]:
        capture = self._capture
        if capture is None:
            return
        delta = stack.with_flushes_below(capture.device, interval.deltas, self._devices.metadata)
        capture.add(delta, period.elapsed_s, own_load=capture.device in self._own_loads.loaded)
        self._capture_status = status = capture.status(interval.wall_s)
        if status.done:
            self._capture = None
        if status.baselines:
            self._devices.device(capture.device, interval).adopt(status.baselines)
            yield BaselineCaptured(capture.device)


def _io_load(readings: Mapping[str, Reading]) -> float | None:
    """Return the total queue depth of the lowest devices, or None if it is unknown, as when an NFS server hangs."""
    counted = [reading for reading in readings.values() if not reading.metadata.is_counted_below] or readings.values()
    if any(reading.state is State.STALLED and reading.metadata.kind == "nfs" for reading in counted):
        return None
    known = [depth for reading in counted if (depth := reading.depth) is not None]
    # A log identifies a volume only by its name, and may omit its disks, so the total is at least the volume's depth.
    guessed = (
        each.depth or 0 for each in readings.values() if each.metadata.kind == "stacked" and not each.metadata.members
    )
    return float(max([sum(known), *guessed])) if known else None
