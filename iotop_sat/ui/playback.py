"""Moving through history. It is the same for a live source and a replay, but for what resuming means."""

from __future__ import annotations

import re

from iotop_sat.data.loads import ProbeUpdate, SweepUpdate
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import times
from iotop_sat.sources.source import Source
from iotop_sat.ui.view import SPEEDS, View

DAY_S = 86_400
FRAMES_PER_S = 10


class Playback:
    def __init__(self, source: Source, view: View) -> None:
        self._source, self._view = source, view
        if source.plays:
            view.cursor, view.playing = 0, True

    def snapshot(self) -> Snapshot | None:
        """The one to show."""
        view, history, loads = self._view, self._source.history, self._source.loads
        if view.cursor is not None:
            return view.held if view.held and view.held.tick == view.cursor else history.at(view.cursor)
        latest, load = history.latest, loads.latest if loads else None
        if latest and isinstance(load, ProbeUpdate):
            return latest._replace(probe=load)
        return latest._replace(sweep=load) if latest and isinstance(load, SweepUpdate) else latest

    @property
    def period_s(self) -> float:
        return 1 / min(self._view.speed, FRAMES_PER_S)

    def advance(self) -> None:
        """Play one frame."""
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

    def to_event(self, forwards: bool) -> None:
        history, now = self._source.history, self._tick()
        kept = [entry for entry in history.entries() if entry.tick >= history.first_tick]
        ahead = [entry for entry in kept if entry.tick > now] if forwards else [e for e in kept[::-1] if e.tick < now]
        if not ahead:
            yet = " so far" if forwards and not self._source.complete else ""
            self._view.notice = f"There is no {'later' if forwards else 'earlier'} event{yet}."
            return
        self.go_to(ahead[0].tick)
        if ahead[0].device:
            self._view.selected = ahead[0].device

    def to_time(self, typed: str) -> None:
        """The nearest moment with that time of day, preferring one that the history has."""
        parts = re.fullmatch(r"\s*([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?\s*", typed)
        history, now = self._source.history, self.snapshot()
        moment = times.moment_of(now.wall_s, now.origin.utc_offset_s) if now else None
        if parts is None or now is None or moment is None or history.latest is None:
            self._view.notice = "Give a time such as 03:15 or 03:15:40." if moment else "This log has no times."
            return
        wanted = moment.replace(hour=int(parts[1]), minute=int(parts[2]), second=int(parts[3] or 0))
        today_s, end_s = now.clock_s + (wanted - moment).total_seconds(), history.latest.clock_s
        clock_s = min((today_s, today_s + DAY_S, today_s - DAY_S), key=lambda at_s: max(0, -at_s, at_s - end_s))
        low, high = history.first_tick, history.latest.tick
        while low < high:
            middle = history.at((low + high) // 2) or now
            low, high = (middle.tick + 1, high) if middle.clock_s < clock_s - 0.5 else (low, middle.tick)
        self.go_to(low)

    def _tick(self) -> int:
        return self._last_tick() if self._view.cursor is None else self._view.cursor

    def _last_tick(self) -> int:
        latest = self._source.history.latest
        return latest.tick if latest else 0
