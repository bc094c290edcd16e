"""One sentence of evidence for a device's state."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.frames import LimitUse
from iotop_sat.judge.reading import Ceiling, DirectionReading, Finding, Reading, State
from iotop_sat.measure.baseline import LIKE_SIZE, SMALL_BYTES, Fit

SUBJECTS = {"read": "reads", "write": "writes", "mixed": "requests"}

_FIXED = {
    Finding.NOTHING_DONE: "nothing done, nothing outstanding",
    Finding.OUTSTANDING: "requests are outstanding, and none has had time to complete",
    Finding.STALL_ENDED: "requests complete again, and the whole wait of the stall lands in this interval",
    Finding.BACKLOG: "far more requests stay outstanding than those that complete explain, so some may be hung",
    Finding.SILENTLY_BUSY: "it is busy and nothing completes: a stall, or the util bug of some old kernels",
    Finding.NO_TIMES: "this device books no times, so only its throughput is known",
    Finding.NOT_ACCOUNTED: "its accounting is off (queue/iostats is 0), so it only looks idle",
    Finding.RESET: "its counters were reset or are implausible, so this interval is unknown",
}


def describe_limit(limit: LimitUse) -> str:
    side = "read" if limit.kind.startswith("r") else "write"
    if limit.kind.endswith("iops"):
        return f"{limit.limit} {side} IOPS"
    return f"{units.throughput(limit.limit)} of {side}s"


def size_change(side: DirectionReading) -> str | None:
    now, usual = side.size_bytes, side.usual_size_bytes
    if now is None or usual is None:
        return None
    ratio = max(now, SMALL_BYTES) / max(usual, SMALL_BYTES)
    if 1 / LIKE_SIZE <= ratio <= LIKE_SIZE:
        return None
    verb = "grown" if ratio > 1 else "shrunk"
    return f"{SUBJECTS[side.direction]} have {verb} from {units.size(usual)} to {units.size(now)}"


def _ceiling(ceiling: Ceiling, queue: float | None) -> str:
    rates = [f"{units.count(ceiling.iops)} IOPS"] * (ceiling.iops is not None)
    rates += [units.throughput(ceiling.bytes_s)] * (ceiling.bytes_s is not None)
    return (
        f"flat at a ceiling of {' and '.join(rates)} while the queue grew from "
        f"{units.queue(ceiling.from_queue)} to {units.queue(queue)}"
    )


def _waits(side: DirectionReading) -> str:
    waits = f"{SUBJECTS[side.direction]} wait {units.latency(side.await_ms)}"
    if side.saturation is None or side.baseline is None:
        return waits
    bound = "at least " if side.fit is Fit.LIGHTER and side.saturation >= 1 else ""
    kind = "provisional baseline" if side.baseline.source == "since-boot" else "baseline"
    return f"{waits}, {bound}{units.multiple(side.saturation)} their {kind}"


def _from_waits(reading: Reading) -> str:
    side, finding = reading.main_direction, reading.finding
    waits, queue = _waits(side), f"queue {units.queue(reading.queue)}"
    if side.await_ms is None:
        return "only flushes or discards completed"
    if finding is Finding.NO_BASELINE:
        return f"{waits}, {queue}, and there is no baseline yet to tell whether that is normal"
    if finding is Finding.DOUBTFUL_BASELINE:
        doubt = "is of unlike requests" if side.fit is not Fit.LIKE else "was itself taken under load"
        return f"{waits}, {queue}, but the baseline {doubt}, so trouble cannot be ruled out"
    if finding is Finding.HEAVIER_REQUESTS:
        change = size_change(side) or "cache flushes are now mixed in with the writes"
        return f"{change}, which explains their wait of {units.latency(side.await_ms)}"
    ending = {
        Finding.SLOWNESS: f"far more than {queue} explains"
        if reading.is_queueing
        else f"with no queue to explain it ({queue})",
        Finding.BURST: "in a short burst",
    }.get(finding, queue)
    return f"{waits}, {ending}"


def _stall(reading: Reading) -> str:
    if reading.finding is Finding.STALL_ENDED:
        return "requests complete only in fits, a second or more apart"
    if reading.in_flight is None:
        return "it is busy and nothing completes (inferred: the log has no in-flight figure)"
    return f"{reading.in_flight} request{'s' * (reading.in_flight != 1)} in flight, none completing"


def is_unconfirmed(reading: Reading) -> bool:
    """This interval looks bad, but not yet for long enough to change the state."""
    return reading.is_bad_now and not reading.state.is_alarm


def rests_on_this_run(reading: Reading) -> bool:
    """Its baseline was learned with nothing earlier to check it against."""
    baseline = reading.main_direction.baseline
    return baseline is not None and baseline.source == "learned" and not baseline.corroborated


def reason(reading: Reading, aside: str = "") -> str:
    """`aside` is put at the end of the main clause."""
    held = reading.limit and f"cgroup {reading.limit.cgroup} is held at its limit of {describe_limit(reading.limit)}"
    if reading.state is State.STALLED:
        return _stall(reading) + aside
    if reading.state is State.THROTTLED and held:
        return held + aside
    side, finding = reading.main_direction, reading.finding
    parts = [(_FIXED.get(finding) or _from_waits(reading)) + aside]
    if is_unconfirmed(reading):
        parts.append("too brief or too few to call")
    elif reading.state.is_alarm and not reading.is_bad_now:
        parts.insert(0, "easing")
    if finding is not Finding.HEAVIER_REQUESTS and (change := size_change(side)):
        parts.append(change)
    if reading.state is State.OK and finding is Finding.NEAR_BASELINE and rests_on_this_run(reading):
        parts.append("slowness from the start cannot be ruled out")
    if reading.ceiling:
        parts.append(_ceiling(reading.ceiling, reading.queue))
    if held:
        parts.append(held)
    return "; ".join(parts)
