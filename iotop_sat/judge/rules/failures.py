"""Signals requests that fail or time out, and disks that are gone. In diskstats, a failed request just looks fast."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import DISKS, FILESYSTEMS, KERNEL_LOG, STACKS, DiskHealth
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule, is_in_use
from iotop_sat.judge.states import State
from iotop_sat.measure.stack import below

_LATENCY_KINDS = ("slow", "saturated")
ERRORS = Kind(
    "errors",
    Severity.CRITICAL,
    State.FAILING,
    resolve_s=policy.FAILURE_S,
    delays_programs=True,
    explains=("errors", *_LATENCY_KINDS),
)
GONE = Kind(
    "gone",
    Severity.CRITICAL,
    State.FAILING,
    delays_programs=True,
    explains=("errors", "read-only", "stalled", "frozen", *_LATENCY_KINDS),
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


class Gone(NamedTuple):
    state: str


def _dropped_by_arrays(observation: Observation) -> set[str]:
    """Return the members and paths that their array has dropped. The problem is reported on the array instead."""
    lost = (name for each in STACKS.get(observation.records) or () for name in each.lost)
    return {lower for name in lost for lower in below(name, observation.metadata)}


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


def _counted_by_driver(observation: Observation) -> Iterator[tuple[str, Errors]]:
    """Yield the errors and timeouts that disk drivers count. Errors must occur in several intervals.

    A driver also counts commands that a disk rejects from tools such as smartd, and those come in a single burst.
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
            if observation.firing_on(ERRORS, disk.device):
                yield disk.device, Errors(failed=disk.errors)
            elif len(found) > 1 and sum(seconds for seconds, _ in found) >= policy.CONFIRM_S:
                yield disk.device, Errors(failed=sum(errors for _, errors in found))
        if disk.timeouts:
            yield disk.device, Errors(timed_out=disk.timeouts)
    for records in observation.window.last(policy.TIMEOUT_S).values:
        yield from ((disk.device, Errors()) for disk in DISKS.get(records) or () if disk.timeouts)


def _counted_above(observation: Observation) -> Iterator[tuple[str, Errors]]:
    for filesystem in FILESYSTEMS.get(observation.records) or ():
        if filesystem.errors and filesystem.devices and not filesystem.stopped:
            yield filesystem.devices[0], Errors(filesystem_errors=filesystem.errors)
    for each in STACKS.get(observation.records) or ():
        if each.is_broken and each.device and is_in_use(each.device, observation):
            yield each.device, Errors(broken=each.type)


def _traced(observation: Observation) -> Iterator[tuple[str, Errors]]:
    for name in sorted({use.device for use in observation.uses if use.failed}):
        requests = [use for use in observation.uses if use.device == name and use.operation in ("read", "write")]
        if failed := sum(use.failed for use in requests):
            yield name, Errors(failed, 100 * failed / max(failed, sum(use.latencies.requests for use in requests)))


def _combined(signs: list[Errors], before: Errors) -> Errors:
    """Add this interval's errors to `before`. The trace and the driver count the same failures, so use the larger."""

    def total(field: str) -> int | None:
        return (getattr(before, field) or 0) + max(getattr(each, field) or 0 for each in signs) or None

    return Errors(
        failed=total("failed"),
        failed_pct=next((each.failed_pct for each in signs if each.failed_pct is not None), None),
        timed_out=total("timed_out"),
        filesystem_errors=total("filesystem_errors"),
        are_failures_logged=any(each.are_failures_logged for each in (*signs, before)),
        are_timeouts_logged=any(each.are_timeouts_logged for each in (*signs, before)),
        broken=next((each.broken for each in signs if each.broken), None),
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


def find(observation: Observation) -> Iterator[Problem]:
    signs: dict[str, list[Errors]] = {}
    for name, sign in (
        *_logged(observation),
        *_counted_by_driver(observation),
        *_counted_above(observation),
        *_traced(observation),
    ):
        signs.setdefault(name, []).append(sign)
    dropped, since = _dropped_by_arrays(observation), observation.period.began
    yield from {each.device: each for each in _gone(set(signs), observation) if each.device not in dropped}.values()
    for name, found in signs.items():
        if name in observation.readings and observation.metadata[name].size_bytes != 0 and name not in dropped:
            firing = observation.firing_on(ERRORS, name)
            errors = _combined(found, firing.evidence if firing else Errors())
            if errors != Errors():
                yield Problem(ERRORS, errors, since, name, cause="device")
    for each in STACKS.get(observation.records) or ():
        if each.is_broken and each.device is None:
            yield Problem(ERRORS, Errors(broken=each.type), since, mount=each.mount, cause="device")


RULE = Rule(find)
