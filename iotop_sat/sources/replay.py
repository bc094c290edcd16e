"""The source that shows a recording or a log on the screen.

The input is analysed on a background thread, so that the screen opens at once.
"""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Iterable, Iterator

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.data.events import BaselinesSet, CaptureAsked, ClassDeclared
from iotop_sat.data.samples import Sample, Tick
from iotop_sat.history.store import History
from iotop_sat.judge.capture import DEFAULT_SECONDS, Capture
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.capture import describe_refusal
from iotop_sat.sources.analysis import Input
from iotop_sat.sources.logs.targets import UnmatchedTargets
from iotop_sat.sources.source import ProcessDetail, Source
from iotop_sat.sources.spool import Spool

# Analysis pauses at either limit until the screen is up, because doing more would only delay the first frame.
MAX_PRELOAD_TICKS = 120
MAX_PRELOAD_READINGS = 1200
NOTIFY_PERIOD_S = 0.25  # minimum time between redraw requests during the analysis


def _with_baselines(ticks: Iterable[Tick], chosen: dict[str, BaselinesSet]) -> Iterator[Tick]:
    """Apply each chosen baseline whenever its device appears, in place of any recorded baseline for that device."""
    present: set[str] = set()
    for tick in ticks:
        names = chosen.keys() & (tick.counters if isinstance(tick, Sample) else tick.deltas).keys()
        kept = [e for e in tick.events if not (isinstance(e, (BaselinesSet, CaptureAsked)) and e.device in chosen)]
        yield tick._replace(events=(*kept, *(chosen[name] for name in sorted(names - present))))
        present = names


def _with_classes(ticks: Iterable[Tick], classes: tuple[ClassDeclared, ...]) -> Iterator[Tick]:
    for tick in ticks:
        yield tick._replace(events=(*tick.events, *classes)) if classes else tick
        classes = ()


class ReplaySource(Source):
    """Reads a recording or a log into the history on a background thread.

    When the user chooses a baseline or a class, the whole input is analysed again from its start.
    """

    def __init__(self, replayed: Input, scope: Scope, uses_file: bool = True) -> None:
        super().__init__(scope, History(Spool(uses_file)))
        self._input, self._reader, self._uses_file = replayed, replayed.reader, uses_file
        self.plays = not self._input.is_pipe
        self.label = "REPLAY" if self.plays else "FOLLOWING"
        self._chosen_baselines: dict[str, BaselinesSet] = {}
        self._classes: tuple[ClassDeclared, ...] = ()
        self._closed = False
        self._first_result, self._screen_ready = threading.Event(), threading.Event()

    def start(self) -> None:
        self._analyse_in_background(self.history)

    def wait_for_first(self) -> None:
        """Block until the first snapshot to show is ready. Raise IosatError if the input has nothing usable."""
        self._first_result.wait()
        if self.failure:
            raise self.failure

    def set_focus_hint(self, device: str | None, processes: ProcessDetail) -> None:
        """Let the paused analysis continue, since this call shows that the screen is up."""
        self._screen_ready.set()

    def close(self) -> None:
        self._closed = True
        self._screen_ready.set()

    def take_baseline(self, device: str, at: Snapshot) -> None:
        """Take the device's baseline from the intervals that end at the cursor, then analyse the input again."""
        window = self._baseline_window(at)
        capture = Capture(device, sum(snapshot.interval_s or 1 for snapshot in window))
        for snapshot in window:
            reading = snapshot.readings.get(device)
            capture.add(reading.delta if reading else None, snapshot.interval_s or 1)
        status = capture.status(at.wall_s)
        if status.refusal:
            self.notify_user(describe_refusal(status, remedy="move the cursor to a period of light load"))
            return
        earlier = self._chosen_baselines[device].baselines if device in self._chosen_baselines else ()
        self._chosen_baselines[device] = BaselinesSet(device, earlier + status.baselines)
        if self._analyse_again():
            self.notify_user(f"The baseline of {device} now comes from the {len(window)} intervals at the cursor.")

    def declare_class(self, declared: ClassDeclared) -> None:
        self._classes += (declared,)
        self._analyse_again()

    def _analyse_again(self) -> bool:
        before = self.history, self.complete
        self.history, self.complete = History(Spool(self._uses_file)), False
        try:
            self._analyse_in_background(self.history)
        except OutOfResourcesError as error:
            self.history, self.complete = before
            self.notify_user(f"The change cannot be applied: {error}")
            return False
        return True

    def _baseline_window(self, at: Snapshot) -> list[Snapshot]:
        """Return about DEFAULT_SECONDS of snapshots that end at `at`, or later if `at` is too near the start."""
        count = max(1, round(DEFAULT_SECONDS / (at.interval_s or 1)))
        first = max(0, at.tick + 1 - count)
        found = {each.tick: each for tick in range(first, first + count) if (each := self.history.at(tick))}
        return list(found.values())

    def _analyse_in_background(self, history: History) -> None:
        start_thread(functools.partial(self._analyse, history, dict(self._chosen_baselines)), "replay")

    def _analyse(self, history: History, chosen: dict[str, BaselinesSet]) -> None:
        def with_choices(ticks: Iterable[Tick]) -> Iterable[Tick]:
            ticks = _with_classes(ticks, self._classes)
            return _with_baselines(ticks, chosen) if chosen else ticks

        notified_s, unmatched = 0.0, UnmatchedTargets(self.scope.targets.globs if self.scope.targets else ())
        try:
            for snapshot in self._input.snapshots(with_choices):
                if self._closed or history is not self.history:
                    return
                history.add(snapshot)
                unmatched.remove_matched(snapshot.metadata)
                if self.opens_at_s and (snapshot.wall_s or 0) < self.opens_at_s:
                    continue
                self._first_result.set()
                if snapshot.tick * len(snapshot.readings) >= MAX_PRELOAD_READINGS or snapshot.tick >= MAX_PRELOAD_TICKS:
                    self._screen_ready.wait()
                if time.monotonic() - notified_s >= NOTIFY_PERIOD_S:
                    notified_s = time.monotonic()
                    self.on_change()
            no_match = [remark[0].upper() + remark[1:] for remark in unmatched.remarks(self._reader.name)]
            if remarks := self._reader.remarks() + no_match:
                self.notify_user(". ".join(remarks))
        except (IosatError, OSError) as error:
            if history.latest is None:
                self.failure = error
            else:
                self.notify_user(f"Reading stopped here: {error}")
        except Exception as error:
            self.failure = error
        self.complete = True
        self._first_result.set()
        self.on_change()
