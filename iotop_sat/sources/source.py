"""What the screen can ask of any source. Sources differ by what they can do, never by what they are."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import BaselinesSet
from iotop_sat.data.slides import Slide
from iotop_sat.history.store import History
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot

LoadKind = Literal["probe", "sweep", "baseline"]


class Offer(NamedTuple):
    """A load that is ready to start, once the user has seen what it will do."""

    description: str
    start: Callable[[], None]
    is_simulated: bool = False


class Loads(Protocol):
    """The ability to put load on a device."""

    running: LoadKind | None
    latest: ProbeUpdate | SweepUpdate | None  # fresher than the one in the last snapshot
    keepable: BaselinesSet | None  # what the last sweep found

    def offer(self, kind: LoadKind, target: str, modes: tuple[str, ...]) -> Offer:
        """May take a few seconds, and raises IosatError."""

    def stop(self) -> None: ...

    def keep(self) -> None:
        """Adopt `keepable` as the device's baseline and capacity."""

    def close(self) -> None:
        """Stop, and wait a moment for the scratch file to go."""


class Controls(Protocol):
    """The ability to change the workload or the device, as only a simulation has."""

    is_stopped: bool
    has_steps: bool
    can_be_changed: bool  # its threads and its device

    def slide(self) -> Slide: ...

    def change_threads(self, steps: int) -> None: ...

    def next_device(self) -> None: ...

    def next_step(self) -> None: ...

    def previous_step(self) -> None:
        """The source may then have a new history."""

    def toggle_stop(self) -> None: ...


class Source:
    """Owns a history, and fills it with snapshots from a thread of its own.

    A command starts and closes it. The screen reads the history, and calls the rest from its event loop.
    """

    label = ""
    plays = False  # its snapshots are there to be played, and do not just arrive
    loads: Loads | None = None
    controls: Controls | None = None
    can_trace = False
    tracing = False
    can_change_interval = False
    workload_moves = False  # from one device to another by itself, so the selection must stay free to follow
    # What its loads can do, if it has any.
    can_choose_directory = True
    can_choose_probe_mode = True
    can_load_for_baseline = True  # when a device is too quiet to give one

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

    def all_is_loaded(self) -> None:
        """Learn that the command has imported all that it will ever need, and so can be held in memory."""

    def tend(self) -> float | None:
        """Do the work of its thread, if the host had none to give. Gives the seconds until it must be called again."""
        return None

    def take_baseline(self, device: str, at: Snapshot) -> None:
        raise NotImplementedError

    def cancel_baseline(self) -> None:
        """Stop a capture that is under way, or dismiss its outcome."""

    def attend(self, device: str | None, wants_who: bool) -> None:
        """Learn what the user is looking at, to collect no more than that."""

    def change_interval(self, steps: int) -> None:
        raise NotImplementedError

    def toggle_trace(self) -> None:
        self.tell("Only a live device can be traced.")

    def tell(self, notice: str) -> None:
        self.notices.append(notice)
        self.on_change()
