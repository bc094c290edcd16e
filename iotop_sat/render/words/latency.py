"""Text for `judge/rules/latency`. It also describes the latency of a device that has no problem."""

from __future__ import annotations

from iotop_sat import policy
from iotop_sat.base import units
from iotop_sat.judge.rules.latency import SATURATED, SLOW, Latency, SlowFsyncs, SlowMetadataCalls
from iotop_sat.judge.states import Finding
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.ceilings import Ceiling
from iotop_sat.measure.workload import Operation
from iotop_sat.policy import ClassName
from iotop_sat.render.wording import Words

MIN_QUOTED_PRESSURE_PCT = 5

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
    "spinning": "hard disk",
    "unknown": "disk",
}

CLASS_ADVICE = "Use --class to say what this disk is"
_MAY_BE_HUNG = "far more requests are in flight than their latency explains, so some may be stuck"
_WITHOUT_FIGURES = {
    Finding.NOTHING_DONE: "it has no requests",
    Finding.OUTSTANDING: "requests are in flight, and none has had time to complete",
    Finding.STALL: "requests are in flight, and none completed in the last sample",
    Finding.DISCARDING: "it spends most of its time on discards, and iosat cannot tell how long those should take",
    Finding.STALL_ENDED: "requests are completing again, and their latency includes the stall",
    Finding.BACKLOG: _MAY_BE_HUNG,
    Finding.PARTIAL_STALL: _MAY_BE_HUNG,
    Finding.SILENTLY_BUSY: "it looks busy and completes nothing, but iowait does not confirm a stall. "
    "Either asynchronous I/O is stalled, or the kernel's counters are wrong",
    Finding.NO_TIMES: "this device does not report latency, so only its throughput is known",
    Finding.NOT_ACCOUNTED: "its I/O accounting is off (queue/iostats is 0), so it looks idle even if it is busy",
    Finding.RESET: "its counters were reset or are implausible, so this interval is unknown",
}


def describe_size_change(direction: Operation, from_bytes: float | None, to_bytes: float | None) -> str | None:
    if from_bytes is None or to_bytes is None:
        return None
    verb = "grew" if to_bytes > from_bytes else "shrank"
    noun = "request" if direction == "mixed" else direction
    return f"{noun} size {verb} from {units.size(from_bytes)} to {units.size(to_bytes)}"


def _size_change(latency: Latency) -> str | None:
    return describe_size_change(latency.direction, latency.size_changed_from_bytes, latency.size_bytes)


def _ceiling(ceiling: Ceiling, queue_depth: float | None) -> str:
    rates = []
    if ceiling.iops is not None:
        rates.append(f"{units.count(ceiling.iops)} IOPS")
    if ceiling.bytes_per_s is not None:
        rates.append(units.throughput(ceiling.bytes_per_s))
    return (
        f"Throughput stayed flat at {' and '.join(rates)} while the queue depth grew from "
        f"{units.queue_depth(ceiling.from_queue_depth)} to {units.queue_depth(queue_depth)}"
    )


def usual_range(name: ClassName) -> str:
    least_ms, most_ms = policy.CLASSES[name].usual_ms
    return f"a healthy {CLASSES[name]} takes {units.latency(least_ms)} to {units.latency(most_ms)}"


def describe_peers(names: tuple[str, ...]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {units.plural(len(names) - 1, 'other')}"


def _against_baseline(latency: Latency) -> str:
    baseline = "average since boot" if latency.baseline_source == "since-boot" else "baseline"
    if latency.multiple is None and latency.fit is Fit.HEAVIER:
        return f", against {units.latency(latency.reference_ms)} for lighter requests"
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
        return f", against {reference} for a similar workload on {describe_peers(latency.peers)}"
    if latency.finding is Finding.WITHIN_LIMITS:
        size = f" at {units.size(latency.size_bytes)} each" if (latency.size_bytes or 0) >= policy.BULK_BYTES else ""
        flushes = " with cache flushes" if latency.flushing else ""
        return f", which is fine for any {CLASSES[latency.device_class]}{size}{flushes}"
    if latency.finding in (Finding.SATURATION, Finding.SLOWNESS):
        return f", far above normal for any {CLASSES[latency.device_class]}"
    return ""


def describe_waiting(latency: Latency) -> str:
    """Asynchronous I/O causes no I/O pressure, so if there is next to none, give the disk's busy time instead."""
    if latency.waiting_pct is None or latency.waiting_pct < MIN_QUOTED_PRESSURE_PCT:
        return f"requests wait for this disk {units.percent(latency.busy_pct)} of the time"
    return f"programs wait for this disk about {units.percent(latency.waiting_pct)} of the time"


def claim(latency: Latency) -> str:
    finding, subject = latency.finding, SUBJECTS[latency.direction]
    if finding in _WITHOUT_FIGURES:
        return _WITHOUT_FIGURES[finding]
    if latency.await_ms is None:
        return "only flushes or discards completed"
    if finding is Finding.HEAVIER_REQUESTS:
        change = _size_change(latency) or ("more of the writes are cache flushes" if latency.flush_share else None)
        change = change or f"{subject} are larger than when the baseline was taken"
        return f"{change}, which explains the latency of {units.latency(latency.await_ms)}"
    compared = f"{subject} take {units.latency(latency.await_ms)}{_against_reference(latency)}"
    depth, iops = f"queue depth {units.queue_depth(latency.queue_depth)}", f"{units.count(latency.iops)} IOPS"
    if finding is Finding.SLOWNESS and latency.is_queueing:
        return f"{compared}, and it completes only {iops} ({depth})"
    if finding is Finding.SLOWNESS:
        return f"{compared}, with no queue to explain it ({depth})"
    if finding is Finding.BURST:
        return f"{compared}, but so far only briefly ({depth})"
    if finding is Finding.RISEN:
        return f"{compared}, which is not enough to show a fault ({depth})"
    if finding is Finding.LITTLE_WAITING:
        return f"{compared}, but few requests are affected ({iops}, {depth})"
    if finding in (Finding.UNDECIDED, Finding.BUSY_UNDECIDED):
        return f"{compared}, and {describe_waiting(latency)}"
    return f"{compared} ({depth})"


def _any_of(names: tuple[ClassName, ...]) -> str:
    """
    >>> _any_of(("nvme", "ssd", "cloud"))
    'an SSD or a cloud volume'
    """
    shown = (name for name in names if name != "nvme" or "ssd" not in names)
    words = [f"{'an' if name in ('nvme', 'ssd') else 'a'} {CLASSES[name]}" for name in shown]
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def which_disks(latency: Latency) -> str:
    """For a latency that iosat cannot judge, say which classes of disk it is normal for."""
    if latency.device_class != "unknown":
        return f"That is more than usual for {_any_of((latency.device_class,))}, but does not prove a fault"
    parts = [f"normal for {_any_of(latency.normal_for)}"] if latency.normal_for else []
    parts += [f"too slow for {_any_of(latency.too_slow_for)}"] if latency.too_slow_for else []
    return f"That is {', and '.join(parts) or 'more than usual for any disk'}. {CLASS_ADVICE}"


def details(latency: Latency) -> list[str]:
    sentences = []
    if latency.finding is not Finding.HEAVIER_REQUESTS and (change := _size_change(latency)):
        sentences.append(change[0].upper() + change[1:])
    if latency.ceiling:
        sentences.append(_ceiling(latency.ceiling, latency.queue_depth))
    return sentences


def _problem_claim(evidence: Latency | SlowFsyncs | SlowMetadataCalls) -> str:
    if isinstance(evidence, Latency):
        return claim(evidence)
    earlier = "" if evidence.reference_ms is None else f", up from {units.latency(evidence.reference_ms)} earlier"
    if isinstance(evidence, SlowMetadataCalls):
        return f"opening and listing files takes {units.latency(evidence.await_ms)} per call{earlier}"
    return f"fsyncs take {units.latency(evidence.commit_ms)}{earlier}"


def _problem_details(evidence: Latency | SlowFsyncs | SlowMetadataCalls) -> list[str]:
    return details(evidence) if isinstance(evidence, Latency) else []


WORDS = [
    Words(
        SATURATED,
        meaning="latency is far above normal because requests are queueing",
        next_step="The device gets more requests than it can serve at once. Press w to see every program's share. "
        "Slow down the heaviest, but never pause a database: cancel its query instead. If this is the normal workload, "
        "it needs a faster device.",
        claim=_problem_claim,
        details=_problem_details,
    ),
    Words(
        SLOW,
        meaning="latency is far above normal, and queueing does not explain it",
        next_step="If a program is named as the cause, its large requests delay the others, so limit it. Otherwise "
        "the device itself has become slower: check dmesg and SMART. For a cloud or virtual disk, check its burst "
        "credits and its host. For NFS, check the server and the network. If the hardware was changed on purpose, "
        "press b to capture a new baseline.",
        claim=_problem_claim,
        details=_problem_details,
    ),
]
