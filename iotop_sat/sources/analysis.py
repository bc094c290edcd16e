"""Runs the judge over a recording, a log or the recorder's folder, and selects the span of time that was asked for."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from iotop_sat.base.errors import IosatError
from iotop_sat.base.typed_times import TypedTime
from iotop_sat.base.units import HOUR_S
from iotop_sat.data.history import FileBegan
from iotop_sat.data.samples import Sample, Tick
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry, ProblemBegan
from iotop_sat.measure.instants import Span
from iotop_sat.render import times


class Reader(Protocol):
    """What a reader can say about its input, once that has been read."""

    name: str

    def remarks(self, with_hosts: bool = True) -> list[str]: ...

    def has_skipped_many_lines(self, intervals: int) -> bool: ...

    def no_interval_error(self) -> IosatError: ...


class TimeRange(NamedTuple):
    """--since and --until."""

    since: TypedTime | None = None
    until: TypedTime | None = None
    now_s: float = 0.0

    def before_now(self) -> Span:
        """Return the span for the recorder's history, in which 03:10 is the latest 03:10."""
        if self.since is None:
            return Span(until_s=self.until.latest(self.now_s) if self.until else math.inf)
        until_s = self.until.latest(self.now_s) if self.until and not self.until.is_time_of_day else math.inf
        since_s = self.since.latest(min(self.now_s, until_s) if self.since.is_time_of_day else self.now_s)
        return Span(since_s, self.until.first_from(since_s, self.now_s) if self.until else math.inf)

    def within(self, first: Snapshot) -> Span:
        """Return the span for a file, in which 03:10 is the first 03:10 in the file's own time zone."""
        if not (self.since or self.until):
            return Span()
        if first.wall_s is None or times.moment_of(first.wall_s, 0) is None:
            raise IosatError("--since and --until need a log with timestamps, as from `iostat -xt`")
        zone = datetime.timezone(datetime.timedelta(seconds=first.origin.utc_offset_s or 0))
        start_s = first.wall_s - (first.interval_s or 0) - HOUR_S  # a time just before the file is not the next day's
        since_s = self.since.first_from(start_s, self.now_s, zone) if self.since else -math.inf
        until_s = self.until.first_from(max(start_s, since_s), self.now_s, zone) if self.until else math.inf
        return Span(since_s, until_s)


def _judged(ticks: Iterable[Tick]) -> Iterator[tuple[Snapshot, bool]]:
    """Yield each snapshot, and whether it is only a warm-up. The judge starts afresh at each `FileBegan`."""
    engine, run, shown_after_s = Engine(), -1, None
    for tick in ticks:
        if began := next((each for each in tick.events if isinstance(each, FileBegan)), None):
            engine, run, shown_after_s = Engine(), run + 1, began.shown_after_s
        if snapshot := engine.feed(tick):
            is_warm_up = shown_after_s is not None and isinstance(tick, Sample) and tick.monotonic_s <= shown_after_s
            yield snapshot._replace(run=run) if run > 0 else snapshot, is_warm_up


def snapshots_in(
    ticks: Iterable[Tick], span_for: Callable[[Snapshot], Span] = lambda first: Span()
) -> Iterator[Snapshot]:
    """Yield the snapshots in the span, numbered from 0. Those before it are judged too, for their baselines."""
    count, span = 0, None
    missed: dict[tuple[int, int], Entry] = {}  # the starts of the current problems, if they were not shown
    for snapshot, is_warm_up in _judged(ticks):
        span, wall_s = span or span_for(snapshot), snapshot.wall_s
        if is_warm_up or not (wall_s is None or span.overlaps_strictly(wall_s - (snapshot.interval_s or 0), wall_s)):
            began = (
                (each.news.problem.incident, each) for each in snapshot.entries if isinstance(each.news, ProblemBegan)
            )
            missed.update(((snapshot.run, incident), entry) for incident, entry in began)
            listed = {(snapshot.run, problem.incident) for problem in snapshot.problems}
            missed = {key: entry for key, entry in missed.items() if key in listed}
            continue
        if snapshot.tick != count:
            entries = tuple(each._replace(tick=count) for each in (*missed.values(), *snapshot.entries))
            snapshot, missed = snapshot._replace(tick=count, entries=entries), {}
        count += 1
        yield snapshot
    if span and span != Span() and not count:
        raise IosatError("nothing was recorded in that span of time; widen --since and --until")


class Input(NamedTuple):
    """Something to replay."""

    reader: Reader
    ticks: Callable[[], Iterator[Tick]]  # from the start
    span_for: Callable[[Snapshot], Span] = lambda first: Span()  # is given the first snapshot
    share_read: Callable[[], float | None] = lambda: None
    is_pipe: bool = False
    applies_targets: bool = False  # the ticks say which devices the user's targets are, as that can change

    def snapshots(self, adapt: Callable[[Iterator[Tick]], Iterable[Tick]] = iter) -> Iterator[Snapshot]:
        """Raise IosatError if there is no usable interval."""
        snapshot = None
        for snapshot in snapshots_in(adapt(self.ticks()), self.span_for):
            yield snapshot
        if snapshot is None:
            raise self.reader.no_interval_error()
