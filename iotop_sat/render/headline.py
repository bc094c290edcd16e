"""The answer to "is the disk the problem?", in one sentence."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.judge.blame import Blame, blame
from iotop_sat.judge.reading import ALARMS, Finding, Reading, State
from iotop_sat.judge.snapshot import Snapshot, concern
from iotop_sat.measure import stack
from iotop_sat.render.device_reason import is_unconfirmed, reason, rests_on_this_run

MATERIAL_QUEUE = 0.1  # below this, whatever a device is doing, nobody spends much time waiting for it


class Verdict(NamedTuple):
    state: State
    sentence: str
    reading: Reading | None = None


def title(reading: Reading) -> str:
    """The kernel's name, with the friendly one and the first mount."""
    also = [name for name in (reading.facts.label, *reading.facts.mounts[:1]) if name]
    return f"{reading.name} ({', '.join(also)})" if also else reading.name


def lasted(reading: Reading, snapshot: Snapshot) -> str:
    ticks = snapshot.clock_s - reading.onset.clock_s
    length = units.duration(max(1, ticks)) if snapshot.interval_s else f"{ticks:.0f} intervals"
    return f"for {length} or more (already so at launch)" if reading.onset.at_launch else f"for {length}"


def blame_for(reading: Reading, snapshot: Snapshot) -> Blame | None:
    if snapshot.who is None:
        return None
    devices = stack.sharing_disks(reading.name, snapshot.facts)
    found = blame(snapshot.who, devices, sum(side.bytes_s or 0 for side in reading.directions))
    # When the device itself has failed, its users are all victims.
    return found._replace(causing=[], cgroups=[]) if reading.state in (State.STALLED, State.SLOW) else found


def _is_in_doubt(reading: Reading) -> bool:
    if reading.finding in (Finding.BACKLOG, Finding.SILENTLY_BUSY, Finding.STALL_ENDED):
        return True
    if reading.finding is Finding.OUTSTANDING:
        return bool(reading.activity and reading.activity.was_in_flight)
    doubtful = reading.state is State.UNKNOWN or is_unconfirmed(reading)
    return doubtful and reading.queue is not None and reading.queue >= MATERIAL_QUEUE


def _all_clear(active: list[Reading]) -> Verdict:
    judged = [reading for reading in active if reading.queue is not None and reading.facts.accounted]
    if not judged:
        if active:
            return Verdict(State.UNKNOWN, f"{title(active[0])}: {reason(active[0])}", active[0])
        return Verdict(State.IDLE, "The disks are not the problem: they are idle.")
    busiest = max(judged, key=lambda reading: reading.queue or 0)
    if (busiest.queue or 0) < MATERIAL_QUEUE:
        return Verdict(State.OK, "The disks are not the problem: almost nothing is waiting for them.", busiest)
    opening = "No disk is saturated" if rests_on_this_run(busiest) else "The disks are not the problem"
    evidence = reason(busiest, f", at {units.percent(busiest.util_pct)} util")
    return Verdict(State.OK, f"{opening}: on {title(busiest)}, {evidence}.", busiest)


def verdict(snapshot: Snapshot, watched: list[Reading]) -> Verdict:
    active = [reading for reading in watched if reading.state]  # idle is 0
    alarms = [reading for reading in active if reading.state in ALARMS]
    if alarms:
        worst = min(alarms, key=concern)
        evidence = reason(worst, f", {lasted(worst, snapshot)}")
        others = f" (and {len(alarms) - 1} more in trouble)" if len(alarms) > 1 else ""
        return Verdict(worst.state, f"{title(worst)}: {evidence}{others}", worst)
    ok, near = State.OK, Finding.NEAR_BASELINE
    unusual = [reading for reading in active if reading.state is not ok or reading.finding is not near]
    unsettled = [reading for reading in unusual if reading.state is State.BUSY or _is_in_doubt(reading)]
    if not unsettled:
        return _all_clear(active) if watched else Verdict(State.UNKNOWN, "No device to watch is listed now.")
    worst = max(unsettled, key=lambda reading: reading.queue or 0)
    if _is_in_doubt(worst):
        return Verdict(State.UNKNOWN, f"{title(worst)}: {reason(worst)}", worst)
    return Verdict(State.BUSY, f"{title(worst)} has begun to queue, with headroom left: {reason(worst)}", worst)
