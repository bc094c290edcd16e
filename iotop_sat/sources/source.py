"""The interface between the screen and a source.

The screen checks what a source can do, such as `can_trace` or `loads`, and never checks its class.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import BaselinesSet, ClassDeclared
from iotop_sat.data.slides import Slide
from iotop_sat.history.store import History
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot

LoadKind = Literal["probe", "sweep", "baseline"]
ProcessDetail = Literal["none", "list", "full"]


class LoadOffer(NamedTuple):
    """A test load that is ready to start once the user has read its description and agreed."""

    description: str
    start: Callable[[], None]
    is_simulated: bool = False


class LoadRunner(Protocol):
    """Runs test loads on a device: probes, sweeps and baseline measurements."""

    running: LoadKind | None
    latest: ProbeUpdate | SweepUpdate | None  # newer than the update in the last snapshot
    keepable_result: BaselinesSet | None  # the last sweep's result, which the user may choose to keep

    def offer(self, kind: LoadKind, target: str, modes: tuple[str, ...]) -> LoadOffer:
        """Prepare a load without starting it. This may take a few seconds, and may raise IosatError."""

    def stop(self) -> None: ...

    def keep(self) -> None:
        """Adopt `keepable_result` as the device's baseline and capacity."""

    def close(self) -> None:
        """Stop the running load, and wait briefly for its scratch file to be removed."""


class DemoControls(Protocol):
    """Changes the workload or the device. Only a simulation has these controls."""

    is_stopped: bool
    has_steps: bool
    can_be_changed: bool  # whether the user may change the number of threads and the device
    chapters: Sequence[str]  # their titles
    chapter: int
    begins_with_menu: bool

    def slide(self) -> Slide: ...

    def change_threads(self, steps: int) -> None: ...

    def next_device(self) -> None: ...

    def next_step(self) -> None: ...

    def previous_step(self) -> None:
        """Go back one step. This may replace the source's `history` with a new object."""

    def toggle_stop(self) -> None: ...

    def open_chapter(self, index: int) -> None: ...

    def answer(self, index: int) -> None:
        """Answer the question with one of the slide's `choices`."""


class Source:
    """Fills a history with snapshots, from its own thread.

    A command calls `start` and `close`. The screen reads the history, and calls the other methods from its event loop.
    """

    label = ""
    plays = False  # True for a file, which is played back; False if snapshots arrive in real time
    loads: LoadRunner | None = None
    controls: DemoControls | None = None
    can_trace = False
    tracing = False
    can_change_interval = False
    opens_at_s: float | None = None  # the wall time to show first, if not the start
    # Returns a source for a moment of the recorder's history. It may take seconds, and may raise IosatError.
    open_moment: Callable[[float, Scope], Source] | None = None
    workload_moves = False  # True if the workload moves between devices, so the selection must not be pinned
    # These apply only if `loads` is set.
    can_choose_directory = True
    can_choose_probe_mode = True
    can_load_for_baseline = True  # whether load can be generated when a device is too idle to give a baseline

    def __init__(self, scope: Scope, history: History) -> None:
        self.scope = scope
        self.history = history
        self.notices: deque[str] = deque(maxlen=20)
        self.on_change: Callable[[], None] = lambda: None
        self.failure: Exception | None = None
        self.complete = False  # no more snapshots will come

    def start(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def wait_for_first(self) -> None:
        """Block until there is something to show. Raise IosatError if there will be nothing."""

    def on_imports_done(self) -> None:
        """Record that the command has imported every module it needs, so the process can be locked in memory."""

    def run_without_thread(self) -> float | None:
        """Do the source's work on the caller's thread, if its own thread could not be started.

        Return the seconds until the next call is due, or None if no call is needed.
        """
        return None

    def take_baseline(self, device: str, at: Snapshot) -> None:
        raise NotImplementedError

    def cancel_baseline(self) -> None:
        """Stop a baseline capture in progress, or dismiss its result."""

    def declare_class(self, declared: ClassDeclared) -> None:
        raise NotImplementedError

    def set_focus_hint(self, device: str | None, processes: ProcessDetail) -> None:
        """Record the selected device and what the page shows of processes, so that no more is collected."""

    def change_interval(self, steps: int) -> None:
        raise NotImplementedError

    def toggle_trace(self) -> None:
        self.notify_user("Only a live device can be traced.")

    def notify_user(self, notice: str) -> None:
        self.notices.append(notice)
        self.on_change()
