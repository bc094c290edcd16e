"""Words for `judge/rules/latency`, and for the latency of a device that has no problem."""

from __future__ import annotations

from iotop_sat import policy
from iotop_sat.base import units
from iotop_sat.judge.rules.latency import SATURATED, SLOW, Commits, Latency, NameCalls
from iotop_sat.judge.states import Finding
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.ceilings import Ceiling
from iotop_sat.measure.work import Operation
from iotop_sat.policy import ClassName
from iotop_sat.render.wording import Words

SUBJECTS: dict[Operation, str] = {
    "read": "reads",
    "write": "writes",
    "mixed": "requests",
    "flush": "flushes",
    "fsync": "fsyncs",
    "call": "metadata calls",
}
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
    Finding.STALL: "requests are in flight, and none has completed for a moment",
    Finding.DISCARDING: "most of its waiting is for discards, and iosat cannot tell how long those should take",
    Finding.STALL_ENDED: "requests complete again, and this interval shows the whole wait of the stall",
    Finding.BACKLOG: "far more requests are in flight than their waits explain, so some may be hung",
    Finding.PARTIAL_STALL: "far more requests are in flight than their waits explain, so some may be hung",
    Finding.SILENTLY_BUSY: "it looks busy and completes nothing, but nothing is seen to wait for it. "
    "That is a stall under asynchronous I/O, or a fault in the kernel's counters",
    Finding.NO_TIMES: "this device does not report wait times, so only its throughput is known",
    Finding.NOT_ACCOUNTED: "its accounting is off (queue/iostats is 0), so it only looks idle",
    Finding.RESET: "its counters were reset or are implausible, so this interval is unknown",
}


def describe_size_change(direction: Operation, from_bytes: float | None, to_bytes: float | None) -> str | None:
    if from_bytes is None or to_bytes is None:
        return None
    verb = "grown" if to_bytes > from_bytes else "shrunk"
    return f"{SUBJECTS[direction]} have {verb} from {units.size(from_bytes)} to {units.size(to_bytes)}"


def _size_change(latency: Latency) -> str | None:
    return describe_size_change(latency.direction, latency.size_changed_from_bytes, latency.size_bytes)


def _ceiling(ceiling: Ceiling, queue_depth: float | None) -> str:
    rates = []
    if ceiling.iops is not None:
        rates.append(f"{units.count(ceiling.iops)} IOPS")
    if ceiling.bytes_per_s is not None:
        rates.append(units.throughput(ceiling.bytes_per_s))
    return (
        f"flat at a ceiling of {' and '.join(rates)} while the queue grew from "
        f"{units.queue_depth(ceiling.from_queue_depth)} to {units.queue_depth(queue_depth)}"
    )


def usual_range(name: ClassName) -> str:
    least_ms, most_ms = policy.CLASSES[name].usual_ms
    return f"a healthy {CLASSES[name]} takes {units.latency(least_ms)} to {units.latency(most_ms)}"


def describe_peers(names: tuple[str, ...]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {units.plural(len(names) - 1, 'other')}"


def _against_baseline(latency: Latency) -> str:
    baseline = "provisional baseline" if latency.baseline_source == "since-boot" else "baseline"
    if latency.multiple is None and latency.fit is Fit.HEAVIER:
        return f", against a {baseline} of {units.latency(latency.reference_ms)} for lighter ones"
    if latency.multiple is None:
        return ""
    bound = "at least " if latency.fit is Fit.LIGHTER and latency.multiple >= 1 else ""
    return f", {bound}{units.multiple(latency.multiple)} their {baseline}"


def _against_reference(latency: Latency) -> str:
    reference = units.latency(latency.reference_ms)
    if latency.basis == "baseline":
        return _against_baseline(latency)
    if latency.basis == "earlier":
        when = "in sysstat's archive" if latency.is_archived else "since boot" if latency.is_since_boot else "earlier"
        return f", {'against' if latency.finding is Finding.NEAR_BASELINE else 'up from'} {reference} {when}"
    if latency.basis == "peers":
        return f", against {reference} for similar work on {describe_peers(latency.peers)}"
    if latency.finding is Finding.WITHIN_LIMITS:
        return f", which is fine for any {CLASSES[latency.device_class]}"
    if latency.finding in (Finding.SATURATION, Finding.SLOWNESS):
        return f", too long for any {CLASSES[latency.device_class]}"
    return ""


def describe_waiting(latency: Latency) -> str:
    if latency.waiting_pct is None:
        return f"requests wait for this disk {units.percent(latency.busy_pct)} of the time"
    return f"programs wait for this disk up to {units.percent(latency.waiting_pct)} of the time"


def claim(latency: Latency) -> str:
    finding = latency.finding
    if finding in _WITHOUT_FIGURES:
        return _WITHOUT_FIGURES[finding]
    if latency.await_ms is None:
        return "only flushes or discards completed"
    if finding is Finding.HEAVIER_REQUESTS:
        change = _size_change(latency) or ("more of the writes are cache flushes" if latency.flush_share else None)
        change = change or f"{SUBJECTS[latency.direction]} are larger than the baseline's"
        return f"{change}, which explains their wait of {units.latency(latency.await_ms)}"
    compared = f"{SUBJECTS[latency.direction]} wait {units.latency(latency.await_ms)}{_against_reference(latency)}"
    queue_depth = f"queue {units.queue_depth(latency.queue_depth)}"
    if finding is Finding.SLOWNESS and latency.is_queueing:
        return f"{compared}, and it completes only {units.count(latency.iops)} a second ({queue_depth})"
    if finding is Finding.SLOWNESS:
        return f"{compared}, with no queue to explain it ({queue_depth})"
    if finding is Finding.BURST:
        return f"{compared}, but so far that has delayed little ({queue_depth})"
    if finding is Finding.RISEN:
        return f"{compared}, but that alone does not prove a fault ({queue_depth})"
    if finding is Finding.LITTLE_WAITING:
        return f"{compared}, but that delays very little ({units.count(latency.iops)} a second, {queue_depth})"
    if finding in (Finding.UNDECIDED, Finding.BOTTLENECK):
        return f"{compared}, and {describe_waiting(latency)}"
    return f"{compared}, {queue_depth}"


def _listed(names: tuple[ClassName, ...], joint: str) -> str:
    words = [f"{'an' if name in ('nvme', 'ssd') else 'a'} {CLASSES[name]}" for name in names]
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def which_disks(latency: Latency) -> str:
    """Help for a latency that iosat cannot judge, in sentences."""
    if latency.device_class != "unknown":
        return f"That is more than usual for {_listed((latency.device_class,), '')}, but does not prove a fault"
    parts = [f"normal for {_listed(latency.normal_for, 'or')}"] if latency.normal_for else []
    parts += [f"too slow for {_listed(latency.too_slow_for, 'or')}"] if latency.too_slow_for else []
    return f"That is {', and '.join(parts) or 'more than usual for any disk'}. Give --class to say which this is"


def details(latency: Latency) -> list[str]:
    clauses = []
    if latency.finding is not Finding.HEAVIER_REQUESTS and (change := _size_change(latency)):
        clauses.append(change)
    if latency.ceiling:
        clauses.append(_ceiling(latency.ceiling, latency.queue_depth))
    return clauses


def _problem_claim(evidence: Latency | Commits | NameCalls) -> str:
    if isinstance(evidence, Latency):
        return claim(evidence)
    earlier = "" if evidence.reference_ms is None else f", up from {units.latency(evidence.reference_ms)} earlier"
    if isinstance(evidence, NameCalls):
        return f"opening and listing files takes {units.latency(evidence.await_ms)} a call{earlier}"
    return f"commits take {units.latency(evidence.commit_ms)}{earlier}"


def _problem_details(evidence: Latency | Commits | NameCalls) -> list[str]:
    return details(evidence) if isinstance(evidence, Latency) else []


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
