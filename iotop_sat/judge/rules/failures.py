"""Signals requests that fail, time out or are retried, and disks that are gone. To diskstats, a failure looks fast."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import DISKS, FILESYSTEMS, KERNEL_LOG, STACKS, DiskHealth, StackHealth
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule, is_in_use, stack_problem
from iotop_sat.judge.states import State
from iotop_sat.measure.stack import below

_LATENCY_KINDS = ("slow", "saturated")
ERRORS = Kind(
    "errors",
    Severity.CRITICAL,
    State.FAILING,
    resolve_s=policy.FAILURE_S,
    delays_programs=True,
    explains=("errors", "retries", *_LATENCY_KINDS),
)
RETRIES = Kind("retries", Severity.WARNING, resolve_s=policy.FAILURE_S)
GONE = Kind(
    "gone",
    Severity.CRITICAL,
    State.FAILING,
    delays_programs=True,
    explains=("errors", "retries", "read-only", "stalled", "frozen", *_LATENCY_KINDS),
)


class Errors(NamedTuple):
    """The evidence of I/O errors. Counts are totals since the problem began, and None if no source counts them."""

    failed: int | None = None
    failed_pct: float | None = None  # the share of the last interval's requests that failed, from the trace
    timed_out: int | None = None
    filesystem_errors: int | None = None
    are_failures_logged: bool = False
    are_timeouts_logged: bool = False
    broken: str | None = None  # the type of a volume or pool that fails every request
    lost: tuple[str, ...] = ()  # the members whose loss broke it
    missing: int | None = None  # how many of its `wanted` members are lost
    wanted: int | None = None


class Retries(NamedTuple):
    errors: int  # since the problem began
    may_have_failed: bool  # the kernel log, which would show a failure, cannot be read


class Gone(NamedTuple):
    state: str


def _dropped_by_arrays(observation: Observation) -> set[str]:
    """Return the members that their array has dropped, and the paths that are down. Their array has the problem.

    A stripe has no redundancy, so it keeps using a member that has had errors.
    """
    lost = (name for each in STACKS.get(observation.records) or () if each.type != "striped" for name in each.lost)
    down = (observation.metadata.get(disk.device) for disk in DISKS.get(observation.records) or () if disk.state)
    paths = {each.name for each in down if each and each.path_of}
    return paths | {lower for name in lost for lower in below(name, observation.metadata)}


def _is_virtual(name: str) -> bool:
    """Return whether this is a virtual device or a mount. Those are removed routinely, which is not a failure."""
    return name.startswith(("loop", "dm-", "md", "nbd", "zram")) or ":" in name


def _logged(observation: Observation) -> Iterator[tuple[str, Errors]]:
    for line in KERNEL_LOG.get(observation.records) or ():
        failure_age_s, timeout_age_s, slack_s = line.failure_age_s, line.timeout_age_s, observation.period.elapsed_s
        if failure_age_s is not None and failure_age_s <= max(policy.FAILURE_S, slack_s):
            yield line.device, Errors(are_failures_logged=True)
        if timeout_age_s is not None and timeout_age_s <= max(policy.TIMEOUT_S, slack_s):
            yield line.device, Errors(are_timeouts_logged=True)


def _driver_errors(observation: Observation) -> Iterator[tuple[str, int, float]]:
    """Yield each disk whose driver keeps counting errors, its new errors, and their ratio to its requests.

    A driver also counts commands that a disk rejects from tools such as smartd. Those come in a single burst, so errors
    must occur in several intervals.
    """
    rises: dict[str, list[tuple[float, int]]] = {}
    recent = observation.window.last(max(policy.WINDOW_S, policy.WINDOW_SAMPLES * observation.period.elapsed_s))
    for period, records in recent.samples:
        for disk in DISKS.get(records) or ():
            if disk.errors:
                rises.setdefault(disk.device, []).append((period.elapsed_s, disk.errors))
    for disk in DISKS.get(observation.records) or ():
        reading, found = observation.readings.get(disk.device), rises.get(disk.device, [])
        if disk.errors and reading and not reading.is_idle:
            share = disk.errors / max(1, reading.delta.requests if reading.delta else 0)
            if observation.firing_on(ERRORS, disk.device) or observation.firing_on(RETRIES, disk.device):
                yield disk.device, disk.errors, share
            elif len(found) > 1 and sum(seconds for seconds, _ in found) >= policy.CONFIRM_S:
                yield disk.device, sum(errors for _, errors in found), share


def _driver_timeouts(observation: Observation) -> Iterator[tuple[str, Errors]]:
    for disk in DISKS.get(observation.records) or ():
        if disk.timeouts:
            yield disk.device, Errors(timed_out=disk.timeouts)
    for records in observation.window.last(policy.TIMEOUT_S).values:
        yield from ((disk.device, Errors()) for disk in DISKS.get(records) or () if disk.timeouts)


def _counted_by_filesystems(observation: Observation) -> Iterator[tuple[str | None, str, Errors]]:
    """Yield the device, the mount and the errors. The device is None if it is not known which of several had them."""
    for each in FILESYSTEMS.get(observation.records) or ():
        if each.errors and each.devices and not each.stopped:
            only_device = each.devices[0] if len(each.devices) == 1 else None
            for device, count in each.member_errors or ((only_device, each.errors),):
                yield device, each.mount, Errors(filesystem_errors=count)


def _broken(health: StackHealth) -> Errors:
    return Errors(broken=health.type, lost=health.lost, missing=health.missing, wanted=health.wanted)


def _traced(observation: Observation) -> Iterator[tuple[str, Errors]]:
    for name in sorted({use.device for use in observation.uses if use.failed}):
        requests = [use for use in observation.uses if use.device == name and use.operation in ("read", "write")]
        if failed := sum(use.failed for use in requests):
            yield name, Errors(failed, 100 * failed / max(failed, sum(use.latencies.requests for use in requests)))


def _combined(signs: list[Errors], before: Errors) -> Errors:
    """Add this interval's errors to `before`. The trace and the driver count the same failures, so use the larger."""

    def total(field: str) -> int | None:
        return (getattr(before, field) or 0) + max(getattr(each, field) or 0 for each in signs) or None

    broken = next((each for each in signs if each.broken), Errors())
    return broken._replace(
        failed=total("failed"),
        failed_pct=next((each.failed_pct for each in signs if each.failed_pct is not None), None),
        timed_out=total("timed_out"),
        filesystem_errors=total("filesystem_errors"),
        are_failures_logged=any(each.are_failures_logged for each in (*signs, before)),
        are_timeouts_logged=any(each.are_timeouts_logged for each in (*signs, before)),
    )


def _gone(failing: set[str], observation: Observation) -> Iterator[Problem]:
    health = DISKS.get(observation.records) or ()
    unlisted = (DiskHealth(name, "removed") for name in failing - observation.readings.keys() if not _is_virtual(name))
    for disk in (*sorted(unlisted), *health):
        name = disk.device
        is_known = name in failing or observation.firing_on(GONE, name) or observation.firing_on(ERRORS, name)
        if disk.state and (disk.state == "removed" or is_known or is_in_use(name, observation)):
            felt_on = tuple(each.partition for each in health if each.device == name and each.partition)
            yield Problem(
                GONE, Gone(disk.state), observation.period.began, name, disk.mount, cause="device", felt_on=felt_on
            )


def _is_retried_on_another_path(name: str, sign: Errors, observation: Observation) -> bool:
    """Return whether this is trouble on one path of a multipath device, which then uses another.

    A dm-multipath device logs any final failure itself. An NVMe path logs only the failures that are final.
    """
    metadata = observation.metadata.get(name)
    if metadata is None or metadata.path_of is None:
        return False
    return metadata.kind != "path" or not (sign.failed or sign.are_failures_logged)


def _matters(broken: StackHealth, observation: Observation) -> bool:
    """Return False for an unused volume that fails every request, as LVM leaves some. A failed array always matters."""
    return broken.wanted is not None or is_in_use(broken.device or "", observation)


def _signs_by_device(observation: Observation) -> dict[str, list[Errors]]:
    """Return the signs that each device's requests have really failed or timed out."""
    broken = (each for each in STACKS.get(observation.records) or () if each.is_broken)
    signs: dict[str, list[Errors]] = {}
    for name, sign in (
        *_logged(observation),
        *_driver_timeouts(observation),
        *_traced(observation),
        *((device, sign) for device, _, sign in _counted_by_filesystems(observation) if device),
        *((each.device, _broken(each)) for each in broken if each.device and _matters(each, observation)),
    ):
        if not _is_retried_on_another_path(name, sign, observation):
            signs.setdefault(name, []).append(sign)
    return signs


def _errors(signs: list[Errors], device: str | None, mount: str | None, observation: Observation) -> Iterator[Problem]:
    firing = observation.firing_on(ERRORS, device or mount)
    errors = _combined(signs, firing.evidence if firing else Errors())
    if errors != Errors():
        yield Problem(ERRORS, errors, observation.period.began, device, mount, cause="device")


def find(observation: Observation) -> Iterator[Problem]:
    signs, dropped = _signs_by_device(observation), _dropped_by_arrays(observation)
    is_log_read = "kernel-log" not in observation.unseen
    for name, count, share in _driver_errors(observation):
        is_logged = any(sign.are_failures_logged for sign in signs.get(name, ()))
        is_path = observation.metadata[name].path_of is not None
        if is_logged or (not is_log_read and not is_path and share >= policy.FAILING_SHARE):
            signs.setdefault(name, []).append(Errors(failed=count))
        elif name not in dropped:
            firing = observation.firing_on(RETRIES, name)
            retries = Retries(count + (firing.evidence.errors if firing else 0), may_have_failed=not is_log_read)
            yield Problem(RETRIES, retries, observation.period.began, name, cause="device")
    yield from {each.device: each for each in _gone(set(signs), observation) if each.device not in dropped}.values()
    for name, found in signs.items():
        if name in observation.readings and observation.metadata[name].size_bytes != 0 and name not in dropped:
            yield from _errors(found, name, None, observation)
    for device, mount, sign in _counted_by_filesystems(observation):
        yield from _errors([sign], None, mount, observation) if device is None else ()
    for each in STACKS.get(observation.records) or ():
        if each.is_broken and each.pool:
            yield stack_problem(ERRORS, _broken(each), each, observation)._replace(cause="device")


RULE = Rule(find)
