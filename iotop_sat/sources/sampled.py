"""A source that takes a frame at steady intervals, on a thread that nothing else can hold up."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable

from iotop_sat.base import units
from iotop_sat.data.events import CaptureAsked, Event
from iotop_sat.data.frames import Frame
from iotop_sat.judge.capture import DEFAULT_SECONDS
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.history import History
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.sources.source import Source

LAST_SAMPLE_S = 0.3  # how long closing waits for a sample that is under way


class SampledSource(Source):
    """Owns the sampling thread and its Engine. The live monitor and the demo supply `read_frame`."""

    word = ""

    def __init__(self, scope: Scope, interval_s: float, count: int | None = None) -> None:
        super().__init__(scope, History())
        self.label = f"{self.word} {units.duration(interval_s)}"
        self.interval_s = self.first_interval_s = interval_s
        self.deliver: Callable[[Snapshot], None] = self.history.add
        self._count = count
        self._engine = Engine()
        self._posted: deque[Event] = deque()
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)
        self._running = threading.Lock()  # waiting on a bare lock is the cheapest sleep that can be ended
        self._running.acquire()
        self._closed = False

    def post(self, event: Event) -> None:
        """Send an event with the next frame. Any thread may."""
        self._posted.append(event)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._running.release()
            if self._thread.is_alive():
                self._thread.join(LAST_SAMPLE_S)

    def take_baseline(self, device: str, at: Snapshot) -> None:
        self.post(CaptureAsked(device, DEFAULT_SECONDS))

    def cancel_baseline(self) -> None:
        self.post(CaptureAsked("", 0))

    def read_frame(self) -> Frame:
        raise NotImplementedError

    def sample(self) -> Snapshot | None:
        frame = self.read_frame()
        posted = tuple(self._posted.popleft() for _ in range(len(self._posted)))
        frame = frame._replace(events=frame.events + posted) if posted else frame
        snapshot = self._engine.feed(frame)
        self.sampled(frame, snapshot)
        return snapshot

    def sampled(self, frame: Frame, snapshot: Snapshot | None) -> None:
        """Act on a frame and its snapshot, without blocking."""

    def sleep_until(self, deadline_s: float) -> bool:
        """False once the source is closed."""
        return not self._running.acquire(timeout=max(0.0, deadline_s - time.monotonic()))

    def _run(self) -> None:
        try:
            deadline_s = time.monotonic() + self.first_interval_s
            self.sample()
            while self._count != 0 and self.sleep_until(deadline_s):
                if snapshot := self.sample():
                    self._count = None if self._count is None else self._count - 1
                    self.deliver(snapshot)
                    self.on_change()
                deadline_s += self.interval_s
                # After Ctrl-Z, start afresh: catching up would make a run of meaninglessly short intervals.
                if deadline_s < time.monotonic() + self.interval_s / 2:
                    deadline_s = time.monotonic() + self.interval_s
        except Exception as error:
            self.failure = error
        self.complete = True
        self.on_change()
