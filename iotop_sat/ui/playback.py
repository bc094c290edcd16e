"""Navigation through history, for both live sources and replays.

The only difference is resuming: a live source jumps to the latest interval, and a replay plays on from the cursor.
"""

from __future__ import annotations

import math
import time

from iotop_sat.base.typed_times import EXAMPLES, parse_time
from iotop_sat.base.units import DAY_S
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.render import times
from iotop_sat.sources.source import Source
from iotop_sat.ui.view import SPEEDS, View

MAX_FRAMES_PER_S = 10  # a faster replay skips snapshots, instead of drawing more than anyone can read
CLOCK_TOLERANCE_S = 0.5  # allows for sampling jitter when looking for the sample at a typed time


class Playback:
    """Moves the view's cursor, which selects the moment shown, in response to keys and the app's playback timer."""

    def __init__(self, source: Source, view: View) -> None:
        self._source, self._view = source, view
        if source.plays:
            view.cursor, view.playing = 0, True
        if source.opens_at_s:
            self.go_to_wall_time(source.opens_at_s)

    def snapshot(self) -> Snapshot | None:
        """Return the snapshot at the cursor, or the latest one with up-to-date probe or sweep results."""
        view, history, loads = self._view, self._source.history, self._source.loads
        if view.cursor is not None:
            return view.held if view.held and view.held.tick == view.cursor else history.at(view.cursor)
        latest, load = history.latest, loads.latest if loads else None
        if latest and isinstance(load, ProbeUpdate):
            return latest._replace(probe=load)
        if latest and isinstance(load, SweepUpdate):
            return latest._replace(sweep=load)
        return latest

    @property
    def period_s(self) -> float:
        return 1 / min(self._view.speed, MAX_FRAMES_PER_S)

    def advance(self) -> None:
        """Move a playing replay forward by one frame of the screen."""
        view = self._view
        wanted = (view.cursor or 0) + round(view.speed * self.period_s)
        if view.playing and self._last_tick() >= (view.cursor or 0):
            view.cursor = min(wanted, self._last_tick())
            view.playing = not (self._source.complete and view.cursor == self._last_tick())

    def toggle(self) -> None:
        view = self._view
        if self._source.plays:
            view.playing = not view.playing
            if view.playing and self._source.complete and view.cursor == self._last_tick():
                view.cursor = 0
        elif view.cursor is None:
            self.go_to(self._last_tick())
        else:
            view.cursor = view.held = None

    def go_to(self, tick: int) -> None:
        view, history = self._view, self._source.history
        if history.latest:
            if view.cursor is None:
                view.held = self.snapshot()
            view.cursor, view.playing = max(history.first_tick, min(tick, history.latest.tick)), False

    def step(self, columns: int) -> None:
        view = self._view
        wanted = self._tick() + columns * view.zoom
        if wanted > self._last_tick():
            self.to_end()
        else:
            self.go_to(wanted)

    def to_end(self) -> None:
        if self._source.plays:
            self.go_to(self._last_tick())
        else:
            self._view.cursor = self._view.held = None

    def change_speed(self, steps: int) -> None:
        self._view.speed = SPEEDS[max(0, min(len(SPEEDS) - 1, SPEEDS.index(self._view.speed) + steps))]

    def to_next_event(self) -> None:
        now = self._tick()
        later = [entry for entry in self._reachable_entries() if entry.tick > now]
        if later:
            self._to_entry(later[0])
        else:
            self._view.notice = (
                "There is no later event." if self._source.complete else "There is no later event so far."
            )

    def to_previous_event(self) -> None:
        now = self._tick()
        earlier = [entry for entry in self._reachable_entries() if entry.tick < now]
        if earlier:
            self._to_entry(earlier[-1])
        else:
            self._view.notice = "There is no earlier event."

    def to_worst(self) -> None:
        view, source = self._view, self._source
        so_far = "" if source.complete else " so far"
        if episode := source.history.worst_episode(view.scope):
            self.go_to(episode.worst_tick)
            view.selected = episode.worst.device or view.selected
            view.notice = f"This is the worst moment{so_far}."
        else:
            view.notice = f"There has been no problem{so_far}."

    def to_time(self, typed: str) -> float | None:
        """Jump to a typed time. If that is outside the history and the recorder may have it, return it instead.

        A time of day is on the day of the moment shown, or the day after or before if that is closer to the history.
        """
        history, shown, time_typed = self._source.history, self.snapshot(), parse_time(typed)
        moment = times.moment_of(shown.wall_s, shown.origin.utc_offset_s or 0) if shown else None
        if moment is None or time_typed is None:
            self._view.notice = f"Give a time such as {EXAMPLES}." if moment else "This log has no timestamps."
            return None

        def distance_s(wall_s: float) -> float:
            nearest = history.nearest(wall_s)
            return abs((nearest.wall_s or 0) - wall_s) - (nearest.interval_s or 0) if nearest else math.inf

        now_s, midnight_s = time.time(), moment.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        days_s = (midnight_s, midnight_s + DAY_S, midnight_s - DAY_S)
        choices_s = [time_typed.first_from(day_s, now_s, moment.tzinfo) for day_s in days_s]
        wanted_s = min(choices_s, key=lambda wall_s: max(0.0, distance_s(wall_s)))
        if distance_s(wanted_s) > CLOCK_TOLERANCE_S and self._source.open_moment:
            return choices_s[0] if choices_s[0] <= now_s else choices_s[-1]
        self.go_to_wall_time(wanted_s)
        return None

    def go_to_wall_time(self, wall_s: float) -> None:
        if nearest := self._source.history.nearest(wall_s):
            self.go_to(nearest.tick)

    def _reachable_entries(self) -> list[Entry]:
        """Return the timeline entries that still have a snapshot. Entries can be older than the oldest snapshot."""
        history = self._source.history
        kept = [entry for entry in history.entries() if entry.tick >= history.first_tick]
        return self._view.scope.entries_of(kept, history.latest) if history.latest else []

    def _to_entry(self, entry: Entry) -> None:
        self.go_to(entry.tick)
        if entry.device:
            self._view.selected = entry.device

    def _tick(self) -> int:
        return self._last_tick() if self._view.cursor is None else self._view.cursor

    def _last_tick(self) -> int:
        latest = self._source.history.latest
        return latest.tick if latest else 0
