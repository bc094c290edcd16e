"""Text for `judge/rules/failures`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.failures import ERRORS, GONE, RETRIES, Errors, Gone, Retries
from iotop_sat.render.wording import Words

_BROKEN = {
    "error": "all or part of it is mapped to device-mapper's error target, so requests there fail",
    "snapshot": "the snapshot has overflowed or is invalid, and fails every request",
    "zfs": "it is faulted, and cannot be used",
    "writecache": "its write cache has had an I/O error, and fails requests",
    "vdo": "the VDO volume has turned read-only after an error, and fails every write",
    "bcache": "bcache has disabled it after too many I/O errors",
}


def _broken_clause(kind: str, errors: Errors) -> str:
    names = f" ({', '.join(errors.lost)})" if errors.lost else ""
    if kind.startswith(("raid", "linear", "mirror")):
        lost = f"{errors.missing} of its {errors.wanted} members" if errors.missing and errors.wanted else "a member"
        return f"the {kind} array has failed, after losing {lost}{names}"
    return _BROKEN.get(kind, f"its {kind} target has failed")


def _errors_claim(errors: Errors) -> str:
    clauses = [_broken_clause(errors.broken, errors)] if errors.broken else []
    if errors.failed_pct is not None:
        share = units.percent(errors.failed_pct) if errors.failed_pct >= 1 else "under 1%"
        clauses.append(f"{share} of requests are failing ({errors.failed} so far)")
    elif errors.failed:
        clauses.append(f"{units.plural(errors.failed, 'request')} failed")
    elif errors.are_failures_logged and not errors.broken:
        clauses.append("requests are failing")
    if errors.timed_out:
        clauses.append(f"{units.plural(errors.timed_out, 'request')} timed out")
    elif errors.are_timeouts_logged:
        clauses.append("requests are timing out")
    if errors.filesystem_errors:
        clauses.append(f"its filesystem has counted {units.plural(errors.filesystem_errors, 'error')}")
    return ", and ".join(clauses)


def _errors_next_step(errors: Errors) -> str:
    if errors.wanted:
        return (
            "Stop the programs that use it. Do not re-create the array or add disks to it: the data may still be on "
            "the lost members. Read `dmesg -T` to see why they were lost, and save `mdadm --examine` or `lvs -a`."
        )
    return (
        "Data is at risk. Latency may look normal only because failed requests return at once. "
        "Read `dmesg -T` and `smartctl -x`, and check the cable or path. "
        "Copy off what you need before any repair or reboot."
    )


def _retries_claim(retries: Retries) -> str:
    counted = f"its driver has counted {units.plural(retries.errors, 'error')}"
    if retries.may_have_failed:
        return f"{counted}. Only the kernel log, which root can read, shows whether the retries succeeded"
    return f"{counted}, but the kernel has logged no failed request"


_STATES = {
    "removed": "the disk was removed while in use",
    "offline": "the disk is offline, and fails every request",
    "transport-offline": "the link to the disk is down, and every request fails",
    "blocked": "the link to the disk is being recovered, and requests are blocked",
    "resetting": "its controller is resetting",
    "connecting": "its controller is trying to reconnect",
}


def _gone_claim(gone: Gone) -> str:
    return _STATES.get(gone.state, f"its controller is {gone.state}")


WORDS = [
    Words(
        ERRORS,
        meaning="requests fail or time out",
        next_step=_errors_next_step,
        claim=_errors_claim,
        adjective="failing",
    ),
    Words(
        RETRIES,
        meaning="the disk keeps rejecting commands, which the kernel retries",
        next_step="Read `dmesg -T`. A storage array rejects commands when its queue is full, so check its load, or "
        "lower the disk's `device/queue_depth` in sysfs. For a local disk, check the cable.",
        claim=_retries_claim,
        adjective="retrying requests",
    ),
    Words(
        GONE,
        meaning="a disk in use is offline, resetting or removed",
        next_step="Read `dmesg -T` for the first error. Check the cable, the controller, or the volume's attachment. "
        "If it was removed, stop the programs that use it and unmount it before you attach it again. "
        "Then check its filesystem.",
        claim=_gone_claim,
        adjective="unavailable",
    ),
]
