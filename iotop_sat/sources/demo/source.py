"""The demo's source, which feeds simulated counters to the real analysis engine, one scenario step at a time."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence

from iotop_sat.base import units
from iotop_sat.data.events import DevicesSeen, Note
from iotop_sat.data.metadata import Origin
from iotop_sat.data.samples import Sample
from iotop_sat.data.slides import Slide
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.sources.demo.hardware import HARDWARE, Fault
from iotop_sat.sources.demo.machine import SimulatedHost
from iotop_sat.sources.demo.results import Results
from iotop_sat.sources.demo.scenarios import Step, readers
from iotop_sat.sources.sampled import SampledSource

THREAD_COUNTS = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256)
SETTLING_S = 11  # seconds fast-forwarded at the start of a step, so that even the 10 s p95 matches the caption
YOUR_TURN = "Your turn: change the threads with + and -, or the device with d."


class DemoSource(SampledSource):
    """Runs a scenario's steps on a simulated host. It also implements `DemoControls` for the screen.

    A step continues until the user moves on. Moving forward fast-forwards the rest of the step, and moving back reruns
    the scenario from its start. A step therefore shows the same data however it was reached.
    """

    word = "SIMULATED"
    can_trace = True
    workload_moves = True
    can_choose_directory = can_choose_probe_mode = can_load_for_baseline = can_change_interval = False
    chapters: Sequence[str] = ()
    chapter = 0
    begins_with_menu = False
    # Reset whenever the scenario restarts.
    _machine: SimulatedHost
    _has_begun: bool
    _step: Step
    _step_s: float

    def __init__(self, steps: Sequence[Step], scope: Scope | None = None, started_s: float | None = None) -> None:
        super().__init__(scope or Scope(), 1.0)
        self.label, self.controls, self.is_stopped = self.word, self, False
        self.deliver = lambda snapshot: None  # `sample` adds the snapshot to the history itself, under the lock
        self._lock = threading.RLock()
        self._started_s, self._fast_forward_until_s = started_s, 0.0
        self.has_steps = len(steps) > 1
        self._load(steps)

    def play(self) -> Iterator[Snapshot]:
        """Run every step to its end as fast as possible, and yield each snapshot."""
        for index, step in enumerate(self._steps):
            self._begin(index)
            self.post(Note(step.narration))
            while self._step_s < step.seconds:
                yield from filter(None, [self.sample()])

    def sample(self) -> Snapshot | None:
        with self._lock:
            self.is_stopped = self.is_stopped and not self._machine.loads.needs_interval
            snapshot = None if self.is_stopped else super().sample()
            if snapshot:
                self.history.add(snapshot)
                if self._machine.loads.running != "sweep":
                    self._results.record(self._step, snapshot)
            return snapshot

    def read_sample(self) -> Sample:
        if not self._has_begun:
            self._has_begun = True
            return self._machine.sample()
        self._step_s += self.interval_s
        is_fast_forward = self._step_s < self._fast_forward_until_s
        return self._machine.sample_after(self.interval_s, self._step, self.tracing, is_fast_forward)

    def slide(self) -> Slide:
        with self._lock:
            step, line = self._step, self._machine.kernel_line
            slide = Slide(step.hardware.title, step.narration, step.is_question)
            if step.is_quiz:
                return slide._replace(kernel_log=line.text if line else "nothing new")
            progress = f"step {self._index + 1} of {len(self._steps)}"
            threads, queue = sum(tenant.threads for tenant in step.tenants), self._machine.queue
            return slide._replace(
                title=f"{progress if self._is_guided else units.plural(threads, 'thread')}, {slide.title}",
                queue=queue._replace(failed_per_s=0) if queue and step.is_question else queue,
                experiment=step.experiment,
                results=self._results.rows if step.experiment else (),
            )

    def change_threads(self, steps: int) -> None:
        *others, last = self._step.tenants or readers(0)
        at = min(range(len(THREAD_COUNTS)), key=lambda index: abs(THREAD_COUNTS[index] - last.threads))
        threads = THREAD_COUNTS[max(0, min(len(THREAD_COUNTS) - 1, at + steps))]
        self._switch_to_manual(self._step._replace(tenants=(*others, last._replace(threads=threads))))

    def next_device(self) -> None:
        hardware = HARDWARE[(HARDWARE.index(self._step.hardware) + 1) % len(HARDWARE)]
        self._switch_to_manual(self._step._replace(hardware=hardware))

    def next_step(self) -> None:
        with self._lock:
            self.is_stopped = False
            if self._index + 1 < len(self._steps):
                self._finish_step()
            else:
                self._fast_forward(self._step.seconds if self._is_guided else 0)
                self._switch_to_manual(self._step)
            self._fast_forward(min(self._step.seconds, SETTLING_S))

    def previous_step(self) -> None:
        """Go back one step or, if the user has changed the current step, restore that step's original workload."""
        if not self.has_steps:
            return
        with self._lock:
            wanted = max(0, self._index - 1) if self._is_guided else self._index
            self.is_stopped = False
            self._restart()
            while self._index < wanted:
                self._finish_step()
            self._fast_forward(self._step.seconds)

    def toggle_stop(self) -> None:
        self.is_stopped = not self.is_stopped

    def toggle_trace(self) -> None:
        self.tracing = not self.tracing
        self.notify_user(
            "p95 is now measured from the simulated requests." if self.tracing else "p95 is estimated again."
        )

    def open_chapter(self, index: int) -> None:
        """Do nothing, because one scenario has no chapters."""

    def answer(self, index: int) -> None:
        """Do nothing, because only the quiz has choices."""

    def _load(self, steps: Sequence[Step]) -> None:
        self._steps, self.can_be_changed, self.is_stopped = steps, not steps[0].is_quiz, False
        self._restart()

    def _restart(self) -> None:
        self.reset_analysis()
        is_now = self._started_s is None
        self._machine = SimulatedHost(time.time() if self._started_s is None else self._started_s, self.post)
        self._results = Results()
        self.loads, self._has_begun = self._machine.loads, False
        self.post(Origin(host="demo", utc_offset_s=time.localtime().tm_gmtoff if is_now else 0, simulated=True))
        self.post(DevicesSeen(tuple(hardware.metadata for hardware in HARDWARE)))
        self._begin(0)

    def _begin(self, index: int) -> None:
        self._index, self._step, self._step_s = index, self._steps[index], 0.0
        self._is_guided, self.tracing = len(self._steps) > 1, self._step.traced

    def _finish_step(self) -> None:
        self._fast_forward(self._step.seconds)
        self._begin(self._index + 1)

    def _fast_forward(self, until_s: float) -> None:
        self._fast_forward_until_s = until_s
        while self._step_s < until_s:
            self.sample()
        self._fast_forward_until_s = 0.0

    def _switch_to_manual(self, step: Step) -> None:
        """Leave the guided scenario and run `step` without its fault. Do nothing in the quiz."""
        if not self.can_be_changed:
            return
        with self._lock:
            narration = YOUR_TURN if self._is_guided else step.narration
            experiment = None if step.experiment == "commits" else step.experiment
            self._step = step.then(narration, fault=Fault(), experiment=experiment)
            self._is_guided = self.is_stopped = False
