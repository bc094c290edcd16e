"""Words for `judge/conditions/latency`, `commits` and `nfs`, and for the waits of a device that has no problem."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.baselines import Direction
from iotop_sat.judge.conditions.commits import Commits
from iotop_sat.judge.conditions.latency import SATURATED, SLOW, Waits
from iotop_sat.judge.conditions.nfs import NameCalls
from iotop_sat.judge.states import Finding
from iotop_sat.judge.waits.ceilings import Ceiling
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.device_class import BY_NAME, ClassName
from iotop_sat.render.wording import Words

SUBJECTS: dict[Direction, str] = {"read": "reads", "write": "writes", "mixed": "requests", "flush": "flushes"}
CLASSES: dict[ClassName, str] = {
    "nvme": "NVMe SSD",
    "ssd": "SSD",
    "cloud": "cloud volume",
    "spinning": "spinning disk",
    "unknown": "disk",
}

_WITHOUT_FIGURES = {
    Finding.NOTHING_DONE: "it has no requests",
    Finding.OUTSTANDING: "requests are in flight, and none has had time to complete",
    Finding.STUCK: "requests are in flight, and none has completed for a moment",
    Finding.DISCARDING: "most of its waiting is for discards, and iosat cannot tell how long those should take",
    Finding.STALL_ENDED: "requests complete again, and this interval shows the whole wait of the stall",
    Finding.BACKLOG: "far more requests are in flight than their waits explain, so some may be hung",
    Finding.SILENTLY_BUSY: "it is busy and nothing completes: a stall, or the util bug of some old kernels",
    Finding.NO_TIMES: "this device does not report wait times, so only its throughput is known",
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


def usual_range(name: ClassName) -> str:
    least_ms, most_ms = BY_NAME[name].usual_ms
    return f"a healthy {CLASSES[name]} takes {units.latency(least_ms)} to {units.latency(most_ms)}"


def describe_peers(names: tuple[str, ...]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {units.plural(len(names) - 1, 'other')}"


def _against_baseline(waits: Waits) -> str:
    baseline = "provisional baseline" if waits.baseline_source == "since-boot" else "baseline"
    if waits.multiple is None and waits.fit is Fit.HEAVIER:
        return f", against a {baseline} of {units.latency(waits.reference_ms)} for lighter ones"
    if waits.multiple is None:
        return ""
    bound = "at least " if waits.fit is Fit.LIGHTER and waits.multiple >= 1 else ""
    return f", {bound}{units.multiple(waits.multiple)} their {baseline}"


def _against_reference(waits: Waits) -> str:
    if waits.basis == "baseline":
        return _against_baseline(waits)
    if waits.is_archived:
        return f", up from {units.latency(waits.reference_ms)} in sysstat's archive"
    if waits.basis == "earlier":
        return f", up from {units.latency(waits.reference_ms)} earlier"
    if waits.basis == "peers":
        return f", against {units.latency(waits.reference_ms)} for similar work on {describe_peers(waits.peers)}"
    if waits.finding is Finding.WITHIN_LIMITS:
        return f", which is fine for any {CLASSES[waits.device_class]}"
    if waits.finding in (Finding.SATURATION, Finding.SLOWNESS, Finding.HARMLESS):
        return f", too long for any {CLASSES[waits.device_class]}"
    return ""


def claim(waits: Waits) -> str:
    finding = waits.finding
    if finding in _WITHOUT_FIGURES:
        return _WITHOUT_FIGURES[finding]
    if waits.await_ms is None:
        return "only flushes or discards completed"
    if finding is Finding.HEAVIER_REQUESTS:
        change = _size_change(waits) or ("more of the writes are cache flushes" if waits.flushing else None)
        change = change or f"{SUBJECTS[waits.direction]} are larger than the baseline's"
        return f"{change}, which explains their wait of {units.latency(waits.await_ms)}"
    compared = f"{SUBJECTS[waits.direction]} wait {units.latency(waits.await_ms)}{_against_reference(waits)}"
    queue = f"queue {units.queue(waits.queue)}"
    if finding is Finding.SLOWNESS and waits.is_queueing:
        return f"{compared}, and it completes only {units.count(waits.iops)} a second ({queue})"
    if finding is Finding.SLOWNESS:
        return f"{compared}, with no queue to explain it ({queue})"
    if finding is Finding.BURST:
        return f"{compared}, but only in a short burst"
    if finding is Finding.HARMLESS:
        return f"{compared}, but that delays very little ({units.count(waits.iops)} a second, {queue})"
    if finding is Finding.SLIGHT:
        return f"{compared}, but that is only {units.latency(waits.await_ms - (waits.reference_ms or 0))} more"
    if finding is Finding.SEEKING:
        return f"{compared}, but a spinning disk takes that long when it has to seek"
    if finding is Finding.RISEN:
        return f"{compared}, but that alone does not prove a fault ({queue})"
    if finding is Finding.LITTLE_WAITING:
        return f"{compared}, and little waits for them ({queue})"
    return f"{compared}, {queue}"


def details(waits: Waits) -> list[str]:
    clauses = []
    if waits.finding is Finding.UNDECIDED:
        lack = "there is no baseline" if waits.baseline_source is None else "the baseline cannot tell"
        clauses.append(f"{lack}, and {usual_range(waits.device_class)} for a small request")
    if waits.finding is not Finding.HEAVIER_REQUESTS and (change := _size_change(waits)):
        clauses.append(change)
    if waits.ceiling:
        clauses.append(_ceiling(waits.ceiling, waits.queue))
    return clauses


def _problem_claim(evidence: Waits | Commits | NameCalls) -> str:
    if isinstance(evidence, Waits):
        return claim(evidence)
    if isinstance(evidence, NameCalls):
        earlier = "" if evidence.reference_ms is None else f", up from {units.latency(evidence.reference_ms)} earlier"
        return f"opening and listing files takes {units.latency(evidence.await_ms)} a call{earlier}"
    return f"commits take {units.latency(evidence.commit_ms)}, up from {units.latency(evidence.reference_ms)} earlier"


def _problem_details(evidence: Waits | Commits | NameCalls) -> list[str]:
    return details(evidence) if isinstance(evidence, Waits) else []


WORDS = [
    Words(
        SATURATED,
        meaning="waits are far longer than they should be, because requests queue",
        next_step="More is being asked than the device can serve at once. Press w for the heaviest process; pause it, "
        "move it or limit it (io.max). If that is the real workload, it needs a faster or wider device.",
        claim=_problem_claim,
        details=_problem_details,
    ),
    Words(
        SLOW,
        meaning="waits are far longer than they should be, and no queue explains it",
        next_step="If a program is named, its huge requests hold the others up: limit it. Otherwise the device itself "
        "has become slower. Check dmesg and SMART; on a virtual or cloud disk, its burst credits and the host; "
        "on NFS, the server and the network. If the hardware was changed on purpose, press b.",
        claim=_problem_claim,
        details=_problem_details,
    ),
]
