"""Text for `judge/causes`: the evidence for each cause, and what to do about it."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import ArraySync, DriveLimit, Paging
from iotop_sat.judge.causes.discards import Discarding
from iotop_sat.judge.causes.drive_limits import AtLimit
from iotop_sat.judge.causes.quota import Quota
from iotop_sat.judge.causes.rebuild import Rebuild
from iotop_sat.judge.rules.memory import is_swapping
from iotop_sat.render.owners import cgroup_title

MEMORY_NEXT_STEP = (
    "A faster disk will not fix this. If a cgroup is named, raise its memory limit (MemoryMax=, or the container's) "
    "or make it use less. Otherwise find what is using the memory (`top`, sorted by RES)."
)


def describe_sync(sync: ArraySync) -> str:
    pace = f" at {units.throughput(sync.bytes_per_s)} per member" if sync.bytes_per_s else ""
    done = "" if sync.done_pct is None else f", {sync.done_pct:.1f}% done"
    return f"{sync.action} is running{pace}{done}"


def describe_paging(pages: Paging) -> str:
    if is_swapping(pages):
        return f"programs are swapping, and read {units.throughput(pages.swap_in_bytes_per_s)} from swap"
    return f"the page cache is thrashing, rereading evicted pages at {units.throughput(pages.refault_bytes_per_s)}"


def who_lacks_memory(pages: Paging) -> list[str]:
    owner = pages.cgroup and cgroup_title(pages.cgroup, pages.container)
    sentences = [f"{owner} is at its memory limit of {units.size(pages.limit_bytes)}"] if owner else []
    if pages.pressure_pct is not None and pages.pressure_pct >= 1:
        sentences.append(f"Memory pressure is {units.percent(pages.pressure_pct)}")
    return sentences


def _describe_quota(quota: Quota) -> str:
    ceiling = units.throughput(quota.bytes_per_s) if quota.iops is None else f"{units.count(quota.iops)} IOPS"
    like = f"which matches the quota of {quota.like}" if quota.like else "which looks like a quota"
    subject = quota.disk or "the disk"
    if quota.fell_from_iops is None or quota.iops is None:  # IOPS can fall while throughput rises to its quota
        return f"{subject} is capped at {ceiling}, {like}"
    return f"{subject} fell from {units.count(quota.fell_from_iops)} IOPS to a flat {ceiling}, {like}"


_LARGER_INSTANCE = "Move to a larger instance type."
# For each limit: what the drive did, and the cure.
_DRIVE_LIMITS: dict[DriveLimit, tuple[str, str]] = {
    "thermal": ("slowed itself to cool down", "Check the fans, the airflow and the drive's heatsink."),
    "volume-iops": ("was at its EBS volume's IOPS limit", "Raise the volume's IOPS (`aws ec2 modify-volume --iops`)."),
    "volume-throughput": (
        "was at its EBS volume's throughput limit",
        "Raise the volume's throughput (`aws ec2 modify-volume --throughput`).",
    ),
    "instance-iops": ("was at the EC2 instance's IOPS limit", _LARGER_INSTANCE),
    "instance-throughput": ("was at the EC2 instance's throughput limit", _LARGER_INSTANCE),
}
_ONLY_ONE_LIMIT = {"volume": "A larger instance will not help.", "instance": "A faster volume will not help."}


def _describe_limit(at: AtLimit) -> str:
    share = f"for {units.percent(at.limited_pct)} of the last measured {units.duration(at.measured_s)}"
    temperature = f", and is at {at.temperature_c}C" if at.temperature_c else ""
    others = "".join(f", and also {_DRIVE_LIMITS[limit][0]}" for limit in at.other_limits)
    return f"{at.disk} {_DRIVE_LIMITS[at.limit][0]} {share}{temperature}{others}"


def _limit_remedy(at: AtLimit) -> str:
    limits = (at.limit, *at.other_limits)
    owner, *other_owners = {limit.partition("-")[0] for limit in limits}
    caveat = "Both changes are needed." if other_owners else _ONLY_ONE_LIMIT.get(owner)
    return " ".join(filter(None, (*dict.fromkeys(_DRIVE_LIMITS[limit][1] for limit in limits), caveat)))


def describe_cause(cause_evidence: Discarding | Rebuild | Paging | Quota | AtLimit) -> str:
    """Return the text that follows "Cause: "."""
    if isinstance(cause_evidence, AtLimit):
        return _describe_limit(cause_evidence)
    if isinstance(cause_evidence, Discarding):
        rate, latency = units.count(cause_evidence.iops), units.latency(cause_evidence.await_ms)
        return f"discards keep the disk busy ({rate} a second, {latency} each)"
    if isinstance(cause_evidence, Rebuild):
        return f"{cause_evidence.array}'s {describe_sync(cause_evidence.sync)}"
    if isinstance(cause_evidence, Paging):
        return ". ".join([describe_paging(cause_evidence), *who_lacks_memory(cause_evidence)])
    return _describe_quota(cause_evidence)


def remedy_for(cause_evidence: Discarding | Rebuild | Paging | Quota | AtLimit) -> str:
    if isinstance(cause_evidence, AtLimit):
        return _limit_remedy(cause_evidence)
    if isinstance(cause_evidence, Discarding):
        return (
            "The device is slow to discard, and is not failing. Discards come from fstrim, or from deleting files on a "
            "filesystem that is mounted with `discard`. It is best to mount without that, and trim at a quiet time."
        )
    if isinstance(cause_evidence, Rebuild):
        sync = cause_evidence.sync
        risk = " Slowing it leaves the array without redundancy for longer." if sync.restores_redundancy else ""
        how = f" `{sync.setting}` sets its speed.{risk}" if sync.setting else ""
        return f"The {sync.action} ends by itself.{how}"
    if isinstance(cause_evidence, Paging):
        return MEMORY_NEXT_STEP
    return (
        "The quota is a guess. Check the limits of the volume and of the instance, and any burst credits, with the "
        "provider or the hypervisor. If a quota is the cause, raise it or reduce the load."
    )
