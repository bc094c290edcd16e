"""A cgroup that is held at one of its I/O limits. That wait comes before a request exists, so await omits it."""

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
    "throttled", Severity.WARNING, State.THROTTLED, resolve_s=policy.CONFIRM_S, is_felt_above=True, is_waited_for=True
)

_Release = tuple[Period, LimitUse]  # a sample in which the limit let something through


def _held_since(releases: list[_Release], now: Instant, is_firing: bool) -> Instant | None:
    """Return when the cgroup began to keep up with its limit. Large requests are let through in lumps, so it is the
    mean since a release that counts, and one release is not enough: it may be all that the program wanted.
    """
    least_share = policy.AT_LIMIT_SHARE * (policy.HYSTERESIS_SHARE if is_firing else 1)
    least_s, worth_s = 2 * policy.JUDGED_S - policy.JITTER_S, 0.0
    for count, (period, use) in enumerate(reversed(releases), 1):
        worth_s += period.elapsed_s * use.rate / use.limit
        span_s = now.clock_s - period.began.clock_s
        has_backlog = worth_s >= least_s and use.backlog_bytes >= use.rate  # more pages wait behind this lump
        if has_backlog or period.elapsed_s >= least_s or (count > 1 and span_s >= least_s):
            return period.began if worth_s >= least_share * span_s else None
    return None


def find(seen: Observation) -> Iterator[Problem]:
    releases: dict[tuple[str, str, str], list[_Release]] = {}
    for period, records in seen.window.samples:
        for use in LIMITS.get(records) or ():
            if use.limit:
                releases.setdefault((use.device, use.cgroup, use.kind), []).append((period, use))
    for (disk, cgroup, kind), each in releases.items():
        is_firing = seen.firing_on(THROTTLED, disk, cgroup) is not None
        if since := _held_since(each, seen.period.ended, is_firing):
            direction: Direction = "read" if kind in ("riops", "rbps") else "write"
            for device in _with_partitions(disk, seen):
                yield Problem(THROTTLED, each[-1][1], since, device, subject=cgroup, direction=direction, cause="limit")


def _with_partitions(disk: str, seen: Observation) -> list[str]:
    """Limits are set on whole disks."""
    partitions = (
        name for name, metadata in seen.metadata.items() if metadata.kind == "partition" and disk in metadata.members
    )
    return [name for name in (disk, *partitions) if name in seen.readings]


RULE = Rule(find)
