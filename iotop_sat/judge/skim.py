"""Judging a long input quickly, by passing over the stretches in which every device keeps to its routine."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Interval, Tick
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.routine import Routine
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure import stack

CONTEXT = 30  # intervals before anything that is not routine, which are judged after all; no rule looks further back
SETTLING = 5  # intervals judged after it, before routines are trusted again
# So that thin work is learned from too: the first intervals are judged, and the context of one in each period.
FIRST, PERIOD = 120, 3600


def _is_routine(interval: Interval, routines: dict[str, Routine], facts: Mapping[str, DeviceFacts]) -> bool:
    """Whatever a recording has besides counters is for the conditions to judge."""
    if interval.events or interval.records or interval.traced or interval.since_boot:
        return False
    activities, elapsed_s = interval.activities, interval.elapsed_s
    for name, activity in activities.items():
        routine = routines.get(name)
        if routine and activity and routine.facts.passes_on:
            activity = stack.with_flushes_below(name, activities, facts)
        if routine is None or activity is None or not routine.admits(activity, elapsed_s):
            return False
    return True


def skimmed(ticks: Iterable[Tick]) -> Iterator[Snapshot]:
    """The snapshots that matter to a Review, with the first and the last."""
    engine, routines, judge_until = Engine(), None, FIRST
    facts: Mapping[str, DeviceFacts] = {}
    unjudged: deque[tuple[Interval, Tick]] = deque()
    intervals = ((interval, tick) for tick in ticks if (interval := engine.interval_to(tick)))
    for count, (interval, tick) in enumerate(intervals):
        unjudged.append((interval, tick))
        if routines is not None and count % PERIOD and _is_routine(interval, routines, facts):
            if len(unjudged) > CONTEXT:
                engine.pass_over(unjudged.popleft()[0])
            continue
        if routines is not None:
            judge_until = count + SETTLING
        while unjudged:
            snapshot = engine.judge(*unjudged.popleft())
            yield snapshot
        facts = snapshot.facts
        is_eventful = snapshot.suspicions or interval.events or interval.records
        routines = None if count < judge_until or is_eventful else engine.routines()
    while unjudged:
        yield engine.judge(*unjudged.popleft())
