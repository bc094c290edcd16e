"""The base class of sources that take samples at a steady interval, on a thread that nothing else can block."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable

from iotop_sat.base import units
from iotop_sat.base.errors import OutOfResourcesError
from iotop_sat.base.resource_limits import NO_MEMORY, start_thread
from iotop_sat.data.events import CaptureAsked, ClassDeclared, Event, Note
from iotop_sat.data.history import LevelsLearned
from iotop_sat.data.samples import Sample
from iotop_sat.history.store import History
from iotop_sat.judge.capture import DEFAULT_SECONDS
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import RuleFailed
from iotop_sat.render.timeline import describe_failure
from iotop_sat.sources.source import Source

CLOSE_WAIT_S = 0.3  # how long `close` waits for a sample in progress
INTERVALS_S = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0)  # the intervals that the user can step through with keys


class SampledSource(Source):
    """Runs the sampling thread and feeds each sample to an `Engine`.

    The live monitor and the demo subclass it, and supply `read_sample`.
    """

    word = ""  # the start of the label, such as "LIVE"
    can_change_interval = True

    def __init__(self, scope: Scope, interval_s: float, count: int | None = None) -> None:
        super().__init__(scope, History())
        self.label = f"{self.word} {units.duration(interval_s)}"
        self.interval_s = self.first_interval_s = interval_s
        self.deliver: Callable[[Snapshot], None] = self.history.add
        self._count = count
        self._engine = Engine()
        self._pending_events: deque[Event] = deque()
        self._thread: threading.Thread | None = None
        self._lacks_thread = False
        self._due_s: float | None = None  # when the next sample is due; None before the first sample
        self._changes: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.on_change = lambda: self._changes.put(None)
        self._sleep_lock = threading.Lock()  # waiting on a plain lock is the cheapest interruptible sleep
        self._sleep_lock.acquire()
        self._closed = False

    def post(self, event: Event) -> None:
        """Attach an event to the next sample. Safe to call from any thread."""
        self._pending_events.append(event)

    def start(self) -> None:
        try:
            self._thread = start_thread(self._run, "sampler")
        except OutOfResourcesError:
            self._lacks_thread = True
            self._take_sample()

    def run_without_thread(self) -> float | None:
        if not self._lacks_thread or self.complete:
            return None
        if time.monotonic() >= (self._due_s or 0):
            self._take_sample()
        return max(0.0, (self._due_s or 0) - time.monotonic())

    def wait_for_change(self) -> None:
        """Block until the source changes. It may return early, and works only if `on_change` was not replaced."""
        with contextlib.suppress(queue.Empty):
            self._changes.get(timeout=self.run_without_thread())

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._wake()
            if self._thread:
                self._thread.join(CLOSE_WAIT_S)

    def change_interval(self, steps: int) -> None:
        old_s = self.interval_s
        longer, shorter = [s for s in INTERVALS_S if s > old_s], [s for s in INTERVALS_S if s < old_s]
        self.interval_s = min(longer, default=old_s) if steps > 0 else max(shorter, default=old_s)
        self.label = f"{self.word} {units.duration(self.interval_s)}"
        if self._due_s is not None and self.interval_s != old_s:
            self.post(Note(f"the interval is now {units.duration(self.interval_s)}"))
            self._due_s = max(time.monotonic(), self._due_s + self.interval_s - old_s)
            self._wake()

    def reset_analysis(self) -> None:
        """Discard the history, the pending events and all that the engine has learned."""
        self._engine, self.history = Engine(), History()
        self._pending_events.clear()

    def take_baseline(self, device: str, at: Snapshot) -> None:
        self.post(CaptureAsked(device, DEFAULT_SECONDS))

    def declare_class(self, declared: ClassDeclared) -> None:
        self.post(declared)

    def cancel_baseline(self) -> None:
        self.post(CaptureAsked("", 0))

    def checkpoint(self, only_changed: bool) -> list[LevelsLearned]:
        """Return what the engine has learned. Call this only on the sampling thread."""
        return self._engine.checkpoint(only_changed)

    def read_sample(self) -> Sample:
        raise NotImplementedError

    def sample(self) -> Snapshot | None:
        sample = self.read_sample()
        pending_events = tuple(self._pending_events.popleft() for _ in range(len(self._pending_events)))
        sample = sample._replace(events=sample.events + pending_events) if pending_events else sample
        snapshot = self._engine.feed(sample)
        for entry in snapshot.entries if snapshot else ():
            if isinstance(entry.news, RuleFailed):
                self.notify_user(describe_failure(entry.news))
        self.sampled(sample, snapshot)
        return snapshot

    def sampled(self, sample: Sample, snapshot: Snapshot | None) -> None:
        """Handle a sample and its snapshot in a subclass. This runs on the sampling thread, and must not block."""

    def sleep_until(self, deadline_s: float) -> bool:
        """Sleep until the deadline. Return False if woken early by `close` or by a change of interval."""
        return not self._sleep_lock.acquire(timeout=max(0.0, deadline_s - time.monotonic()))

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # the lock is already released
            self._sleep_lock.release()

    def _run(self) -> None:
        self._take_sample()
        while not (self.complete or self._closed):
            if self.sleep_until(self._due_s or 0):
                self._take_sample()
        self.complete = True

    def _take_sample(self) -> None:
        """Take the sample that is due, and schedule the next one."""
        is_first = self._due_s is None
        self._due_s = time.monotonic() + self.first_interval_s if self._due_s is None else self._due_s + self.interval_s
        try:
            if snapshot := self.sample():
                self._count = None if self._count is None else self._count - 1
                self.deliver(snapshot)
        except MemoryError:
            self.history.discard_past()
            self.notify_user(f"one interval and all of the history were lost: {NO_MEMORY}")
        except Exception as error:
            self.failure = error
        # After a pause such as Ctrl-Z, restart the schedule. Catching up would give many intervals that are too short
        # to mean anything.
        if not is_first and self._due_s < time.monotonic() + self.interval_s / 2:
            self._due_s = time.monotonic() + self.interval_s
        self.complete = self._count == 0 or self.failure is not None
        self.on_change()
