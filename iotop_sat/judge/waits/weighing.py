"""A whole device's waits in one interval: the references of each direction, and which direction speaks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.data.baselines import Direction
from iotop_sat.data.frames import Activity, Interval
from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.waits import references
from iotop_sat.judge.waits.comparison import Comparison, compare
from iotop_sat.judge.waits.load import Circumstances, Load
from iotop_sat.judge.waits.peers import PeerWaits
from iotop_sat.judge.waits.references import Reference
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.direction import DirectionReading, DirectionTracker
from iotop_sat.measure.work import HELD_UP_QUEUE, MATERIAL_QUEUE


class Knowledge(NamedTuple):
    """Where one device's references come from."""

    device_class: DeviceClass
    trackers: Mapping[Direction, DirectionTracker]
    peer_waits: Callable[[Direction], PeerWaits | None]


def _references_for(direction: DirectionReading, load: Load, known: Knowledge) -> list[Reference]:
    """Best first."""
    found = []
    baseline = references.from_baseline(direction, known.device_class, load.queue)
    has_like_baseline = baseline is not None and baseline.fit is Fit.LIKE
    if baseline:
        found.append(baseline)
        if has_like_baseline and direction.baseline and direction.baseline.is_saved:
            return found  # the user has said that this is normal
    is_provisional = direction.baseline is not None and direction.baseline.source == "since-boot"
    if not has_like_baseline or is_provisional:
        nearest = known.trackers[direction.name].spells.nearest(direction.size_bytes, direction.flushing)
        if nearest:
            found.append(references.from_spell(*nearest, direction, known.device_class))
    limits = references.from_limits(direction, known.device_class, load.queue)
    if (direction.await_ms or 0) > limits.well_ms and (peers := known.peer_waits(direction.name)):
        found.append(references.from_peers(peers, limits))
    return [*found, limits]


def _has_slowed(referenced: Sequence[tuple[DirectionReading, list[Reference]]], load: Load, known: Knowledge) -> bool:
    """Whether it completes too little for its queue to explain anything."""
    needed_share = 0.0  # of the interval: the most that the healthy device would need for all of this
    for direction, found in referenced:
        needed_share += (direction.iops or 0) * min(each.spacing_ms for each in found) / 1000
        nearest = known.trackers[direction.name].spells.nearest(direction.size_bytes, direction.flushing)
        if nearest and nearest[1] is Fit.LIKE and load.has_lost_pace(direction, nearest[0]):
            return True
    return needed_share < load.busy_share


# A direction with less than this of both the requests and the waiting has no say, unless it is held up.
MINOR_SHARE = 0.1


def _has_a_say(direction: DirectionReading, load: Load) -> bool:
    least_waiting = min(HELD_UP_QUEUE, MINOR_SHARE * load.queue)
    return (direction.iops or 0) >= MINOR_SHARE * load.iops or direction.waiting >= least_waiting


def weigh(
    directions: Sequence[DirectionReading], flush: DirectionReading | None, load: Load, known: Knowledge, state: State
) -> Comparison | None:
    """Trouble in any direction decides. Otherwise only the one that does most of the waiting can clear the device."""
    working = [direction for direction in directions if direction.await_ms is not None]
    referenced = [(direction, _references_for(direction, load, known)) for direction in working]
    has_slowed = load.has_queue and _has_slowed(referenced, load, known)
    around = Circumstances(known.device_class, load, has_slowed=has_slowed, state=state)
    compared = [compare(direction, found, around) for direction, found in referenced if _has_a_say(direction, load)]
    alarms = [each for each in compared if each.finding.state.is_alarm]
    if alarms:
        return max(alarms, key=lambda each: (each.finding.state.rank, each.direction.waiting))
    # Among many plain writes, slow flushes hardly move w_await, and they are what a commit waits for.
    if flush and flush.await_ms is not None:
        of_flushes = compare(flush, _references_for(flush, load, known), around)
        if of_flushes.finding.state.is_alarm:
            return of_flushes
    main = max(compared, key=lambda each: each.direction.waiting, default=None)
    if main is None or main.finding is Finding.UNDECIDED:
        return main
    return next((each for each in compared if each.finding is Finding.QUEUEING), main)


def is_mostly_discards(activity: Activity, load: Load) -> bool:
    return load.queue >= MATERIAL_QUEUE and (activity.discard_ms or 0) > (activity.waited_ms or 0) / 2


PLAIN_MULTIPLE = 6  # twice the line for an alarm
MOSTLY_BUSY_SHARE = 0.5  # of the interval, that the device was busy


def is_plain(comparison: Comparison, load: Load, interval: Interval, is_first: bool) -> bool:
    """Whether one report of a log is enough for an alarm.

    The first may be all that there is. One with no stamps may stand for minutes, but must then be more than a burst.
    """
    if not comparison.finding.state.is_alarm or comparison.direction.waiting < HELD_UP_QUEUE:
        return False
    if not (is_first or (not interval.timed and load.busy_share >= MOSTLY_BUSY_SHARE)):
        return False
    return (comparison.direction.await_ms or 0) >= PLAIN_MULTIPLE * (comparison.reference.usual_ms or 0)
