"""Text for `judge/rules/failures`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.failures import ERRORS, GONE, Errors, Gone
from iotop_sat.render.wording import Words

_BROKEN = {
    "error": "all or part of it is mapped to device-mapper's error target, so requests there fail",
    "snapshot": "the snapshot has overflowed or is invalid, and fails every request",
    "zfs": "its ZFS pool is faulted",
}


def _errors_claim(errors: Errors) -> str:
    clauses = [_BROKEN.get(errors.broken, f"its {errors.broken} target has failed")] if errors.broken else []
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
        next_step="Data is at risk. Latency may look normal only because failed requests return at once. "
        "Read `dmesg -T` and `smartctl -x`, and check the cable or path. "
        "Copy off what you need before any repair or reboot.",
        claim=_errors_claim,
        adjective="failing",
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
