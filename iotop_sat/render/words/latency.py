"""Words for `judge/conditions/latency`, and for the waits of a device that has no problem."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.baselines import Direction
from iotop_sat.judge.ceilings import Ceiling
from iotop_sat.judge.conditions.latency import SATURATED, SLOW, Waits
from iotop_sat.judge.states import Finding
from iotop_sat.measure.baseline import Fit
from iotop_sat.render.wording import Words

SUBJECTS: dict[Direction, str] = {"read": "reads", "write": "writes", "mixed": "requests"}

_WITHOUT_FIGURES = {
    Finding.NOTHING_DONE: "nothing done, nothing outstanding",
    Finding.OUTSTANDING: "requests are outstanding, and none has had time to complete",
    Finding.STALL_ENDED: "requests complete again, and the whole wait of the stall lands in this interval",
    Finding.BACKLOG: "far more requests stay outstanding than those that complete explain, so some may be hung",
    Finding.SILENTLY_BUSY: "it is busy and nothing completes: a stall, or the util bug of some old kernels",
    Finding.NO_TIMES: "this device books no times, so only its throughput is known",
    Finding.NOT_ACCOUNTED: "its accounting is off (queue/iostats is 0), so it only looks idle",
    Finding.RESET: "its counters were reset or are implausible, so this interval is unknown",
}


def describe_size_change(direction: Direction, from_bytes: float | None, to_bytes: float | None) -> str | None:
    if from_bytes is None or to_bytes is None:
        return None
    verb = "grown" if to_bytes > from_bytes else "shrunk"
    return f"{SUBJECTS[direction]} have {verb} from {units.size(from_bytes)} to {units.size(to_bytes)}"


def _size_change(waits: Waits) -> str | None:
    return describe_size_change(waits.direction, waits.size_changed_from_bytes, waits.size_bytes)


def _ceiling(ceiling: Ceiling, queue: float | None) -> str:
    rates = []
    if ceiling.iops is not None:
        rates.append(f"{units.count(ceiling.iops)} IOPS")
    if ceiling.bytes_s is not None:
        rates.append(units.throughput(ceiling.bytes_s))
    return (
        f"flat at a ceiling of {' and '.join(rates)} while the queue grew from "
        f"{units.queue(ceiling.from_queue)} to {units.queue(queue)}"
    )


def _compared(waits: Waits) -> str:
    wait = f"{SUBJECTS[waits.direction]} wait {units.latency(waits.await_ms)}"
    if waits.multiple is None:
        return wait
    bound = "at least " if waits.fit is Fit.LIGHTER and waits.multiple >= 1 else ""
    baseline = "provisional baseline" if waits.baseline_source == "since-boot" else "baseline"
    return f"{wait}, {bound}{units.multiple(waits.multiple)} their {baseline}"


def claim(waits: Waits) -> str:
    finding = waits.finding
    if finding in _WITHOUT_FIGURES:
        return _WITHOUT_FIGURES[finding]
    if waits.await_ms is None:
        return "only flushes or discards completed"
    compared, queue = _compared(waits), f"queue {units.queue(waits.queue)}"
    if finding is Finding.NO_BASELINE:
        return f"{compared}, {queue}, and there is no baseline yet to tell whether that is normal"
    if finding is Finding.DOUBTFUL_BASELINE:
        doubt = "was itself taken under load" if waits.fit is Fit.LIKE else "is of unlike requests"
        return f"{compared}, {queue}, but the baseline {doubt}, so trouble cannot be ruled out"
    if finding is Finding.HEAVIER_REQUESTS:
        change = _size_change(waits) or "cache flushes are now mixed in with the writes"
        return f"{change}, which explains their wait of {units.latency(waits.await_ms)}"
    if finding is Finding.SLOWNESS and waits.is_queueing:
        return f"{compared}, far more than {queue} explains"
    if finding is Finding.SLOWNESS:
        return f"{compared}, with no queue to explain it ({queue})"
    if finding is Finding.BURST:
        return f"{compared}, in a short burst"
    return f"{compared}, {queue}"


def details(waits: Waits) -> list[str]:
    clauses = []
    if waits.finding is not Finding.HEAVIER_REQUESTS and (change := _size_change(waits)):
        clauses.append(change)
    if waits.ceiling:
        clauses.append(_ceiling(waits.ceiling, waits.queue))
    return clauses


WORDS = [
    Words(
        SATURATED,
        meaning="latency is a multiple of the baseline because requests queue",
        next_step="More is being asked than the device can serve at once. Press w for the heaviest process; pause it, "
        "move it or limit it (io.max). If that is the real workload, it needs a faster or wider device.",
        claim=claim,
        details=details,
    ),
    Words(
        SLOW,
        meaning="latency is a multiple of the baseline with no queue to explain it",
        next_step="The device itself has become slower. Check dmesg, SMART and any RAID rebuild; on a virtual or cloud "
        "disk, check its burst credits and the host. If the hardware was changed on purpose, press b.",
        claim=claim,
        details=details,
    ),
]
