"""Owns all state: frames or intervals in, snapshots out. The same input always gives the same output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from iotop_sat.data import events
from iotop_sat.data.facts import DeviceFacts, Origin
from iotop_sat.data.frames import Frame, Interval, Tick
from iotop_sat.data.loads import ProbeUpdate, SweepUpdate
from iotop_sat.data.processes import WhoScanned
from iotop_sat.judge.ceilings import Throttles
from iotop_sat.judge.device import Device, Moment
from iotop_sat.judge.reading import ALARMS, Finding, Onset, Reading, State
from iotop_sat.judge.snapshot import Entry, Snapshot
from iotop_sat.measure import stack
from iotop_sat.measure.capture import Capture, CaptureStatus
from iotop_sat.measure.knee import worth_keeping
from iotop_sat.measure.rates import Differ
from iotop_sat.measure.traces import Measured, TraceWindow, combined

WHO_FRESH_S = 8.0
LAUNCH_S = 0.5  # what begins in an interval that starts this early was already under way
MAX_ABSENT = 1024  # devices remembered though missing, as `iostat -z` leaves idle ones out


class Engine:
    def __init__(self) -> None:
        self._differ = Differ()
        self._throttles = Throttles()
        self._devices: dict[str, Device] = {}
        self._facts: dict[str, DeviceFacts] = {}
        self._facts_copy: dict[str, DeviceFacts] = {}
        self._traces: dict[str, TraceWindow] = {}
        self._alarms: dict[str, State] = {}
        self._origin = Origin()
        self._tick = 0
        self._now = Onset(0.0, None, True)
        self._waiting_events: list[events.Event] = []
        self._entries: list[Entry] = []
        self._own_load: frozenset[str] = frozenset()
        self._tainted: frozenset[str] = frozenset()
        self._load_began_calm = False
        self._readings: dict[str, Reading] = {}
        self._capture: Capture | None = None
        self._capture_status: CaptureStatus | None = None
        self._who: WhoScanned | None = None
        self._who_at_s = 0.0
        self._probe: ProbeUpdate | None = None
        self._last_quiet_probe: ProbeUpdate | None = None
        self._quiet_probe: ProbeUpdate | None = None
        self._sweep: SweepUpdate | None = None

    def run(self, ticks: Iterable[Tick]) -> Iterator[Snapshot]:
        return filter(None, map(self.feed, ticks))

    def feed(self, tick: Tick) -> Snapshot | None:
        """Give the snapshot for the interval that this ends, if it ends one."""
        self._waiting_events += tick.events
        if isinstance(tick, Interval):
            return self._step(tick)
        if any(isinstance(event, events.Gap) and event.damaged for event in tick.events):
            self._differ.forget()
        interval = self._differ.interval_to(tick)
        if interval is None:
            return None
        snapshot = self._step(interval)
        self._forget_removed(tick)
        return snapshot

    def _step(self, interval: Interval) -> Snapshot:
        elapsed_s, wall_s = interval.elapsed_s, interval.wall_s
        began_s = self._now.clock_s
        began = Onset(began_s, None if wall_s is None else wall_s - elapsed_s, began_s < LAUNCH_S)
        self._now = Onset(began_s + elapsed_s, wall_s)
        moment = Moment(began, self._now.clock_s, elapsed_s, wall_s)

        self._tainted = self._own_load  # our load counts until the end of the interval in which it stops
        for event in self._waiting_events:
            self._apply(event, interval)
        self._waiting_events.clear()

        self._readings = readings = self._judge(interval, moment)
        self._attach_traces(interval, readings)
        self._advance_capture(interval)
        self._note_changes(readings)
        if self._now.clock_s - self._who_at_s > max(WHO_FRESH_S, 2 * elapsed_s):
            self._who = None
        snapshot = Snapshot(
            self._tick,
            self._now.clock_s,
            wall_s,
            elapsed_s if interval.timed else None,
            self._origin,
            readings,
            _io_load(readings),
            interval.system,
            self._shared_facts(),
            tuple(self._entries),
            self._who,
            self._probe,
            self._quiet_probe,
            self._sweep,
            self._capture_status,
        )
        self._tick += 1
        self._entries.clear()
        return snapshot

    def _shared_facts(self) -> dict[str, DeviceFacts]:
        """A copy that snapshots share until something changes."""
        if self._facts != self._facts_copy:
            self._facts_copy = dict(self._facts)
        return self._facts_copy

    def _judge(self, interval: Interval, moment: Moment) -> dict[str, Reading]:
        for name, totals in interval.since_boot.items():
            self._device(name, interval).offer_since_boot(totals)
        held = self._throttles.update(interval.limits, interval.elapsed_s)
        readings, devices, spreads, tainted = {}, self._devices, interval.spreads, self._tainted
        for name, activity in interval.activities.items():
            device = devices.get(name) or self._device(name, interval)
            limit = held.get(name) if held else None
            if held and limit is None and device.facts.kind == "partition":  # limits are set on whole disks
                limit = next((held[disk] for disk in device.facts.members if disk in held), None)
            if device.facts.passes_on:
                activity = stack.with_flushes_below(name, interval.activities, self._facts)
            readings[name] = device.step(activity, moment, spreads.get(name), limit, name not in tainted)
        return readings

    def _device(self, name: str, interval: Interval) -> Device:
        if name not in self._devices:
            facts = self._facts.get(name) or stack.guess_facts(name, interval.activities)
            self._facts[name], self._devices[name] = facts, Device(facts, self._now)
        return self._devices[name]

    def _forget_removed(self, frame: Frame) -> None:
        if len(self._facts) > len(frame.counters) or len(self._devices) > len(frame.counters):
            self._forget(self._facts.keys() - frame.counters.keys())

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._facts.pop(name, None)
            self._devices.pop(name, None)

    def _apply(self, event: events.Event, interval: Interval) -> None:
        if isinstance(event, Origin):
            self._origin = event
        elif isinstance(event, events.DevicesSeen):
            for facts in event.facts:
                self._describe(facts)
        elif isinstance(event, events.BaselinesSet):
            self._device(event.device, interval).adopt(event.baselines, event.capacity)
        elif isinstance(event, events.CaptureAsked):
            self._capture = Capture(event.device, event.seconds) if event.seconds else None
            self._capture_status = None
        elif isinstance(event, events.OwnLoad):
            self._own_load = frozenset(event.devices)
            self._tainted |= self._own_load
            if event.devices:
                loaded = (self._readings[name] for name in event.devices if name in self._readings)
                self._load_began_calm = not any(each.state.is_alarm or each.is_queueing for each in loaded)
        elif isinstance(event, WhoScanned):
            self._who, self._who_at_s = event, self._now.clock_s
        elif isinstance(event, ProbeUpdate):
            self._follow_probe(event)
        elif isinstance(event, SweepUpdate):
            self._follow_sweep(event)
        elif isinstance(event, events.Gap):
            cause = "damaged in the file" if event.damaged else "not recorded: its disk was blocked or full"
            self._note(f"gap: {event.frames or 'some'} frames {cause}")
        else:
            self._note(event.text)

    def _describe(self, facts: DeviceFacts) -> None:
        old = self._facts.get(facts.name)
        if old and old.diskseq is not None and old.diskseq != facts.diskseq:
            self._forget([facts.name])  # another disk under the same name
        self._facts[facts.name] = facts
        if facts.name in self._devices:
            self._devices[facts.name].describe(facts)

    def _follow_probe(self, probe: ProbeUpdate) -> None:
        self._probe = probe
        quiet = self._last_quiet_probe
        self._quiet_probe = quiet if quiet and quiet.device == probe.device else None
        if probe.done and probe.results:
            self._note(f"fsync probe of {probe.device or probe.directory} ended")
            if self._load_began_calm and self._alarms.keys().isdisjoint(stack.below(probe.device or "", self._facts)):
                self._last_quiet_probe = probe

    def _follow_sweep(self, sweep: SweepUpdate) -> None:
        """While it runs, its own first step is what the deeper ones are judged by."""
        self._sweep = sweep
        found = None if sweep.done else worth_keeping(sweep, self._now.wall_s)
        if device := self._devices.get(sweep.device or ""):
            device.lend(found.baselines if found else ())
        if sweep.done and sweep.steps:
            self._note(f"sweep of {sweep.device or sweep.directory} ended")

    def _note(self, text: str) -> None:
        self._entries.append(Entry(self._tick, self._now, text=text))

    def _advance_capture(self, interval: Interval) -> None:
        capture = self._capture
        if capture is None:
            return
        name = capture.device
        capture.add(
            stack.with_flushes_below(name, interval.activities, self._facts), interval.elapsed_s, name in self._tainted
        )
        self._capture_status = status = capture.status(interval.wall_s)
        if status.done:
            self._capture = None
        if status.baselines:
            self._device(name, interval).adopt(status.baselines)
            self._note(f"baseline of {name} captured")

    def _attach_traces(self, interval: Interval, readings: dict[str, Reading]) -> None:
        windows = {}
        measured: dict[str, Measured] = {}
        for disk, traced in interval.traced.items():
            activity = interval.activities.get(disk)
            if activity is not None:
                window = windows[disk] = self._traces.get(disk) or TraceWindow(disk)
                was_parted = window.parted
                if result := window.add(self._now.clock_s, traced, activity):
                    measured[disk] = result
                elif not was_parted:
                    self._note(f"the trace of {disk} disagrees with diskstats, so its p95 is estimated")
        self._traces = windows
        for name, reading in readings.items() if measured else ():
            disks = stack.disks_of(name, self._facts)
            working = reading.read.recent or reading.write.recent
            if working and all(disk in measured for disk in disks):
                parts = [measured[disk] for disk in disks]
                readings[name] = reading._replace(measured=combined(parts)) if parts else reading

    def _note_changes(self, readings: dict[str, Reading]) -> None:
        """Alarms begin, change and end on the timeline. Going idle and back is not worth a line."""
        alarms = {name: reading.state for name, reading in readings.items() if reading.state in ALARMS}
        if alarms != self._alarms:
            for name in sorted(alarms.keys() | self._alarms.keys()):
                reading = readings.get(name)
                if reading is None:
                    self._entries.append(Entry(self._tick, self._now, name, text=f"{name} is no longer listed"))
                elif alarms.get(name) != self._alarms.get(name):
                    # The state that an alarm was hiding has an onset from before it.
                    was_hidden = self._alarms.get(name) in (State.STALLED, State.THROTTLED)
                    fresh = reading.finding is Finding.STALL or not was_hidden
                    onset = reading.onset if fresh else self._now
                    self._entries.append(Entry(self._tick, onset, name, reading.state, reading=reading))
        self._alarms = alarms
        if len(self._devices) > len(readings) + MAX_ABSENT:
            self._forget(self._devices.keys() - readings.keys())


def _io_load(readings: dict[str, Reading]) -> float | None:
    """The sum of the bottom devices' queues. A stalled one books nothing, so its backlog stands in."""
    counted = [reading for reading in readings.values() if not reading.facts.passes_on] or readings.values()
    stalled = State.STALLED
    depths = [reading.in_flight if reading.state is stalled else reading.queue for reading in counted]
    return None if depths.count(None) == len(depths) else float(sum(filter(None, depths)))
