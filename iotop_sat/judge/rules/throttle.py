"""Signals a cgroup that is held at an I/O limit. The delay comes before a request is issued, so await omits it."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat import policy
from iotop_sat.data.baselines import Direction
from iotop_sat.data.health import LIMITS, LimitUse
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant, Period

THROTTLED = Kind(
    "throttled", Severity.WARNING, State.THROTTLED, resolve_s=policy.CONFIRM_S, propagates_up=True, delays_programs=True
)

_Release = tuple[Period, LimitUse]  # an interval in which the limit let some I/O through


def _held_since(releases: list[_Release], now: Instant, is_firing: bool) -> Instant | None:
    """Return when the cgroup began to run at its limit, or None if it is not at the limit.

    Large requests are released in batches, so this uses the mean rate since an earlier release. One release is not
    enough, because it may be all the I/O that the program had.
    """
    min_share = policy.AT_LIMIT_SHARE * (policy.HYSTERESIS_SHARE if is_firing else 1)
    min_s, at_limit_s = 2 * policy.JUDGED_S - policy.JITTER_S, 0.0
    for count, (period, use) in enumerate(reversed(releases), 1):
        at_limit_s += period.elapsed_s * use.rate / use.limit
        span_s = now.clock_s - period.began.clock_s
        has_backlog = at_limit_s >= min_s and use.backlog_bytes >= use.rate  # more pages are queued behind this batch
        if has_backlog or period.elapsed_s >= min_s or (count > 1 and span_s >= min_s):
            return period.began if at_limit_s >= min_share * span_s else None
    return None


def find(observation: Observation) -> Iterator[Problem]:
    releases: dict[tuple[str, str, str], list[_Release]] = {}
    for period, records in observation.window.samples:
        for use in LIMITS.get(records) or ():
            if use.limit:
                releases.setdefault((use.device, use.cgroup, use.kind), []).append((period, use))
    for (disk, cgroup, kind), each in releases.items():
        is_firing = observation.firing_on(THROTTLED, disk, cgroup) is not None
        if since := _held_since(each, observation.period.ended, is_firing):
            direction: Direction = "read" if kind in ("riops", "rbps") else "write"
            for device in _with_partitions(disk, observation):
                yield Problem(THROTTLED, each[-1][1], since, device, subject=cgroup, direction=direction, cause="limit")


def _with_partitions(disk: str, observation: Observation) -> list[str]:
    """Return the disk and its partitions. A limit is set on a whole disk, and so applies to all of them."""
    partitions = (
        name
        for name, metadata in observation.metadata.items()
        if metadata.kind == "partition" and disk in metadata.members
    )
    return [name for name in (disk, *partitions) if name in observation.readings]


RULE = Rule(find)
