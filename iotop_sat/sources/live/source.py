"""This machine, now."""

from __future__ import annotations

import heapq
import os
import threading
import time
from typing import TYPE_CHECKING

from iotop_sat.base.errors import IosatError
from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.pressure import read_system
from iotop_sat.collect.subsample import MAX_WINDOWS, Subsampler
from iotop_sat.collect.survey import Survey
from iotop_sat.collect.throttling import LimitWatch
from iotop_sat.collect.trace.support import obstacle
from iotop_sat.data.events import BaselinesSet, Note
from iotop_sat.data.facts import Origin
from iotop_sat.data.frames import NOTHING, Counters, Frame
from iotop_sat.judge.reading import ALARMS, State
from iotop_sat.judge.snapshot import Scope, Snapshot, concern
from iotop_sat.measure.capture import CaptureStatus
from iotop_sat.sources.live import who  # now, since by the first alarm the disk that holds psutil may be the sick one
from iotop_sat.sources.live.baseline_sync import BaselineSync
from iotop_sat.sources.live.topology import TopologyWatcher
from iotop_sat.sources.sampled import SampledSource

if TYPE_CHECKING:
    from iotop_sat.collect.trace.tracer import Tracer
    from iotop_sat.storage.recorder import Recorder

MAX_CLOSELY_WATCHED = 4  # devices read in short windows
READ_WITHIN_S = 0.05
WAITING_PRESSURE_PCT = 1.0
NOTICED_IOPS = 10


class LiveSource(SampledSource):
    word = "LIVE"

    def __init__(self, survey: Survey, scope: Scope, interval_s: float, count: int | None = None) -> None:
        super().__init__(scope, interval_s, count)
        roots = survey.roots
        self.survey = survey
        self.recorder: Recorder | None = None
        self.scans_processes = True
        self.keeper = BaselineSync(roots, self.post, self.tell)
        self.can_trace = obstacle(roots) is None
        self._diskstats = Diskstats(roots)
        self._surveyor = TopologyWatcher(survey, self.post, self.keeper.load)
        self._windows = Subsampler(roots)
        hierarchy = Hierarchy.find(roots)
        self._limits = LimitWatch(hierarchy) if hierarchy else None
        self._limits_suspected, self._iops = False, 0.0
        self._tracer: Tracer | None = None
        self._trace_lock = threading.Lock()
        self._selected: str | None = None
        self._who_is_open = self._unhealthy = False
        self._who_wanted = threading.Event()
        self._who_started = threading.Lock()
        self._saved_capture: CaptureStatus | None = None
        self.history.named = scope.named
        self._utc_offset_s: int | None = None

    def start(self) -> None:
        self._surveyor.start()
        super().start()

    def close(self) -> None:
        if self.loads:
            self.loads.close()
        super().close()
        self._who_wanted.clear()
        self._surveyor.close()
        self._windows.watch(())
        self.stop_trace()
        recorder, self.recorder = self.recorder, None
        if recorder and (loss := recorder.close()):
            self.tell(loss)

    def adopt(self, found: BaselinesSet) -> None:
        self.post(found)
        self.keeper.save(found)

    def attend(self, device: str | None, wants_who: bool) -> None:
        self._selected, self._who_is_open, self.history.favourite = device, wants_who, device or ""
        self._decide_who()

    def start_trace(self) -> None:
        """Raises IosatError with the reason why not."""
        from iotop_sat.collect.trace.tracer import Tracer

        tracer = Tracer(self.survey.roots, [name for name in self.survey.facts if self._is_traceable(name)])
        self.stop_trace()
        self._tracer, self.tracing = tracer, True
        self.post(Note("tracing began"))

    def stop_trace(self) -> None:
        with self._trace_lock:
            tracer, self._tracer, self.tracing = self._tracer, None, False
            if tracer:
                tracer.close()

    def toggle_trace(self) -> None:
        if self.tracing:
            self.stop_trace()
            self.tell("Tracing is off; p95 is estimated again.")
            return
        try:
            self.start_trace()
            self.tell("Tracing is on: p95 is measured per request.")
        except IosatError as error:
            self.tell(f"p95 stays estimated: {error}")

    def sleep_until(self, deadline_s: float) -> bool:
        sleep_until = super().sleep_until
        if self._windows.is_watching:
            window_s = max(self._windows.window_s, self.interval_s / MAX_WINDOWS)
            for left in range(round((deadline_s - time.monotonic()) / window_s) - 1, 0, -1):
                if not sleep_until(deadline_s - left * window_s):
                    return False
                self._windows.read()
        return sleep_until(deadline_s)

    def read_frame(self) -> Frame:
        now_s, lines = self._read_diskstats()
        wall_s, spreads = time.time(), self._windows.take()
        counters = self._diskstats.parse(lines)
        with self._trace_lock:
            traced = self._tracer.take(self._traceable(counters)) if self._tracer else NOTHING
        limits = self._limits.uses(now_s, self.survey.numbers, self._limits_suspected) if self._limits else ()
        system = read_system(self.survey.roots)
        return Frame(round(now_s, 6), round(wall_s, 3), counters, system, self._origin(), limits, spreads, traced)

    def sampled(self, frame: Frame, snapshot: Snapshot | None) -> None:
        if recorder := self.recorder:
            recorder.add(frame)
            if trouble := recorder.trouble():
                self.tell(trouble)
        self._surveyor.notice(frame.counters)
        if snapshot is None:
            return
        self._suspect_limits(snapshot)
        self._choose_what_to_watch(snapshot)
        capture = snapshot.capture
        if capture and capture.baselines and capture is not self._saved_capture:
            self._saved_capture = capture
            self.keeper.save(BaselinesSet(capture.device, capture.baselines))

    def _read_diskstats(self) -> tuple[float, list[str]]:
        """Counters and their time. A pause between the two, as from Ctrl-Z, would make a false spike."""
        for _ in range(3):
            before_s = time.monotonic()
            lines = self._diskstats.read_lines()
            after_s = time.monotonic()
            if after_s - before_s < READ_WITHIN_S:
                break
        return (before_s + after_s) / 2, lines

    def _origin(self) -> tuple[Origin, ...]:
        """At the start, and again when daylight saving begins or ends."""
        before, self._utc_offset_s = self._utc_offset_s, time.localtime().tm_gmtoff
        if before == self._utc_offset_s:
            return ()
        system = os.uname()
        return (Origin(system.nodename, system.release, self._utc_offset_s),)

    def _is_traceable(self, name: str) -> bool:
        facts = self.survey.facts.get(name)
        return facts is not None and not facts.members

    def _traceable(self, counters: dict[str, Counters]) -> dict[str, Counters]:
        return {name: each for name, each in counters.items() if self._is_traceable(name)}

    def _suspect_limits(self, snapshot: Snapshot) -> None:
        """A throttled program waits. If it is asynchronous it does not, and only its change of pace shows."""
        requests = sum(reading.activity.requests for reading in snapshot.readings.values() if reading.activity)
        before, self._iops = self._iops, requests / (snapshot.interval_s or 1)
        slower, faster = sorted((before, self._iops))
        waiting = snapshot.system.blocked_tasks or (snapshot.system.pressure_pct or 0) >= WAITING_PRESSURE_PCT
        self._limits_suspected = bool(waiting) or faster > 2 * slower + NOTICED_IOPS

    def _choose_what_to_watch(self, snapshot: Snapshot) -> None:
        watched, unknown = self.scope.watched(snapshot), State.UNKNOWN
        # An unknown device with a deep queue may well be in trouble.
        unhealthy = [r for r in watched if r.state in ALARMS or (r.state is unknown and r.is_queueing)]
        close = [r for r in watched if r.state is not State.IDLE] if self.scope.named else unhealthy
        names = [reading.name for reading in heapq.nsmallest(MAX_CLOSELY_WATCHED, close, key=concern)]
        selected = snapshot.readings.get(self._selected or "")
        if selected and selected.state is not State.IDLE and selected.name not in names:
            names = [selected.name, *names][:MAX_CLOSELY_WATCHED]
        self._windows.watch([name for name in names if not snapshot.readings[name].measured])
        self._unhealthy = bool(unhealthy)
        self._decide_who()

    def _decide_who(self) -> None:
        if not (self.scans_processes and (self._unhealthy or self._who_is_open)):
            self._who_wanted.clear()
            return
        self._who_wanted.set()
        if self._who_started.acquire(blocking=False):
            threading.Thread(
                target=who.watch, args=(self.survey, self.post, self._who_wanted), name="who", daemon=True
            ).start()
