"""One incident is one problem, however many layers of a stack feel it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.measure import stack

Facts = Mapping[str, DeviceFacts]

# A device's waits explain those above it if it always has something outstanding, or has a fair part of their queue.
BOTTLENECK_QUEUE = 0.8
FAIR_PART = 0.25


def _may_share_requests(one: Problem, other: Problem) -> bool:
    return {one.direction, other.direction} != {"read", "write"}


def _explains(lower: Problem, upper: Problem) -> bool:
    if not (lower.kind.is_felt_above and upper.kind.is_felt_above):
        return False
    if lower.bouts > 1 and lower.easing and not upper.easing:
        return False
    if upper.cause == "limit":  # nothing but the same limit, on the disk of a partition
        return bool(lower.evidence == upper.evidence)
    if lower.cause == "limit":  # a volume counts the requests that a limit on its disk holds back
        return _may_share_requests(lower, upper)
    if lower.basis and upper.basis:
        return lower.magnitude >= min(BOTTLENECK_QUEUE, FAIR_PART * upper.magnitude) or lower.easing
    return lower.kind.severity >= upper.kind.severity  # a slow disk does not stall the volume on it


def _explanations(problems: Sequence[Problem], candidates: Sequence[Problem], facts: Facts) -> Iterator[list[Problem]]:
    """For each problem, the candidates below it that explain it."""
    by_device: dict[str | None, list[Problem]] = {}
    for candidate in candidates:
        by_device.setdefault(candidate.device, []).append(candidate)
    on_disks = [each for each in candidates if each.device in facts and facts[each.device or ""].kind == "disk"]
    on_disks.sort(key=gravity, reverse=True)
    for problem in problems:
        device = facts.get(problem.device or "")
        if device is None:
            yield []
        elif device.kind == "stacked" and not device.members:  # a log does not say which disks a volume is on
            alike = (lower for lower in on_disks if _may_share_requests(lower, problem) and _explains(lower, problem))
            yield list(itertools.islice(alike, 1))
        else:
            # In a stack that loops, as only a damaged file has, two problems must not explain each other away.
            names = (name for name in stack.below(device.name, facts) if device.name not in stack.below(name, facts))
            yield [lower for name in names for lower in by_device.get(name, ()) if _explains(lower, problem)]


def confirmed_from_above(confirmed: Sequence[Problem], suspicions: Sequence[Problem], facts: Facts) -> list[Problem]:
    """Suspicions that explain a problem of a higher layer. Waiting for them would name the wrong layer first."""
    promoted = {}
    for upper, lowers in zip(confirmed, _explanations(confirmed, suspicions, facts)):
        promoted.update({lower.key: lower._replace(confirmed=True, since=upper.since) for lower in lowers})
    return list(promoted.values())


def without_consequences(problems: Sequence[Problem], facts: Facts) -> list[Problem]:
    """A disk that has gone, say, fails requests and stops its filesystem. Those are then no problems of their own."""
    if not any(problem.kind.explains for problem in problems):
        return list(problems)
    layers = {problem.key: stack.below(problem.device or "", facts) for problem in problems}
    kept: list[Problem] = []
    for problem in sorted(problems, key=lambda each: (len(layers[each.key]), -len(each.kind.explains))):
        index = next((at for at, each in enumerate(kept) if _brings_about(each, problem, layers[problem.key])), None)
        if index is None:
            kept.append(problem)
        else:
            felt_on = dict.fromkeys((*kept[index].devices, *problem.devices))
            kept[index] = kept[index]._replace(felt_on=tuple(felt_on)[1:])
    return kept


def _brings_about(first: Problem, other: Problem, layers: Sequence[str]) -> bool:
    if other.kind.name not in first.kind.explains or (first.easing and not other.easing):
        return False
    return first.device in layers if other.device else other.mount in (first.mount, None)


def at_lowest_layers(problems: Sequence[Problem], facts: Facts) -> list[Problem]:
    """Those that nothing below explains, each with the other devices that feel it. Worst first."""
    roots: list[Problem] = []
    felt_on: dict[tuple[str, str | None], list[str]] = {}
    for problem, lowers in zip(problems, _explanations(problems, problems, facts)):
        if not lowers:
            roots.append(problem)
        for lower in lowers:
            felt_on.setdefault(lower.key, []).append(problem.device or "")
    roots = [root._replace(felt_on=tuple(dict.fromkeys((*root.felt_on, *felt_on.get(root.key, ()))))) for root in roots]
    return sorted(_with_whole_arrays(roots, problems, facts), key=gravity, reverse=True)


def _with_whole_arrays(roots: list[Problem], problems: Sequence[Problem], facts: Facts) -> list[Problem]:
    """When every member of an array has the same trouble, no one of them explains it: it is the array's."""
    if len(roots) < 2:
        return roots
    by_device: dict[str | None, list[Problem]] = {}
    for root in roots:
        by_device.setdefault(root.device if root.kind.is_felt_above else None, []).append(root)
    arrays = [name for name, device in facts.items() if len(device.members) > 1]
    for array in sorted(arrays, key=lambda name: len(stack.below(name, facts))):
        troubled = [by_device.keys() & stack.below(member, facts) for member in facts[array].members]
        names = sorted(set().union(*troubled), key=str)
        within = [root for name in names for root in by_device[name]]
        if all(troubled) and len(names) > 1 and len({root.kind for root in within}) == 1:
            for name in names:
                del by_device[name]
            by_device.setdefault(array, []).append(_in_its_own_figures(as_one(within, array), problems, facts))
    return [root for each in by_device.values() for root in each]


def _in_its_own_figures(joined: Problem, problems: Sequence[Problem], facts: Facts) -> Problem:
    """A path has only a part of its disk's work, and so even its kind of trouble can mislead."""
    has_paths = any(facts[name].kind == "path" for name in joined.felt_on if name in facts)
    for own in problems:
        if own.device == joined.device and own.basis and joined.basis and (has_paths or own.kind is joined.kind):
            return own._replace(since=joined.since, felt_on=joined.felt_on)
    return joined


def as_one(problems: Sequence[Problem], array: str) -> Problem:
    felt_on = dict.fromkeys(name for problem in problems for name in problem.devices if name != array)
    since = min((problem.since for problem in problems), key=lambda instant: instant.clock_s)
    return max(problems, key=gravity)._replace(device=array, since=since, felt_on=tuple(felt_on))
