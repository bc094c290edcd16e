"""Reduces one interval's signals to one signal per incident. This runs before the signals reach their alerts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from iotop_sat import policy
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.judge.causes import with_causes
from iotop_sat.judge.problem import Problem, merge_signals, rank_key
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules.stacks import is_path_loss
from iotop_sat.measure import stack

MetadataByName = Mapping[str, DeviceMetadata]


def correlate(
    signals: Sequence[Problem], observation: Observation, alert_on: Callable[[Problem], Problem | None]
) -> list[Problem]:
    """Return one signal per incident, with its cause where that is known.

    `alert_on` returns the problem of the pending or firing alert that a signal continues.
    """
    # A cgroup limit releases large requests in batches, so it also explains the intervals between batches.
    limited = {name for each in observation.firing.values() if each.cause == "limit" for name in each.felt_on}
    is_limit_signalled = any(each.cause == "limit" for each in signals)
    signals = [each for each in signals if is_limit_signalled or not (is_symptom(each) and each.device in limited)]
    root_problems = _with_whole_arrays(_at_lowest_layers(signals, observation), signals, observation.metadata)
    return _with_shared_causes(with_causes(root_problems, signals, observation), observation, alert_on)


def is_symptom(signal: Problem) -> bool:
    """Return whether the signal only shows that requests are late, which may be the effect of another problem."""
    return signal.kind.propagates_up and signal.cause != "limit"


def explains(lower: Problem, upper: Problem, metadata: MetadataByName) -> bool:
    """Return whether `upper` is only a consequence of `lower`, which is on the same device or below it."""
    if upper.kind.name in lower.kind.explains and (lower.kind is not upper.kind or lower.device != upper.device):
        return True  # for example, a removed disk fails requests and makes its filesystem read-only
    if not (lower.kind.propagates_up and upper.kind.propagates_up) or lower.device == upper.device:
        return False
    if upper.cause == "limit":  # only the same limit, on the partition's disk, explains throttling
        return bool(lower.evidence == upper.evidence)
    is_guess = not metadata[upper.device or ""].members
    if (lower.cause == "limit" or is_guess) and {lower.direction, upper.direction} == {"read", "write"}:
        return False
    if lower.cause == "limit":  # requests throttled at the disk stay outstanding on the volume, for any length of time
        return True
    if lower.basis and upper.basis:  # the disk must account for enough of the volume's excess queue depth
        return (lower.excess_depth or 0) >= min(policy.HIGH_IMPACT_DEPTH, policy.MAIN_SHARE * (upper.excess_depth or 0))
    return lower.kind.severity >= upper.kind.severity  # a slow disk does not explain a stalled volume


def _at_lowest_layers(signals: Sequence[Problem], observation: Observation) -> list[Problem]:
    """Return the signals that no other signal explains, each with the other devices that it affects."""
    metadata = observation.metadata
    by_place: dict[str | None, list[Problem]] = {}
    for signal in signals:
        by_place.setdefault(signal.place, []).append(signal)
    on_disks = [each for each in signals if each.device in metadata and metadata[each.device or ""].kind == "disk"]
    on_disks.sort(key=rank_key, reverse=True)

    def explanations(signal: Problem) -> list[Problem]:
        device = metadata.get(signal.device or "")
        if device is None:
            nearby = (each for each in signals if signal.place is None or signal.place in (each.device, each.mount))
            return [each for each in nearby if each.kind is not signal.kind and signal.kind.name in each.kind.explains]
        found = [each for each in by_place[device.name] if explains(each, signal, metadata)]
        if device.kind == "stacked" and not device.members:  # a log does not say which disks a volume is on
            guesses = (each for each in on_disks if each.kind.propagates_up and signal.kind.propagates_up)
            return found + [each for each in guesses if explains(each, signal, metadata)][:1]
        # A damaged file can describe a cyclic stack. Two signals in a cycle must not cancel each other.
        lower = (
            name for name in stack.below(device.name, metadata)[1:] if device.name not in stack.below(name, metadata)
        )
        return found + [each for name in lower for each in by_place.get(name, ()) if explains(each, signal, metadata)]

    root_problems, felt_on = [], dict[int, list[str]]()
    for signal in signals:
        lowers = explanations(signal)
        if not lowers:
            root_problems.append(signal)
        for lower in lowers:
            felt_on.setdefault(id(lower), []).extend(signal.devices)
    return [
        root._replace(felt_on=tuple(dict.fromkeys((*root.devices, *felt_on[id(root)])))[1:])
        if id(root) in felt_on
        else root
        for root in root_problems
    ]


def _with_whole_arrays(
    root_problems: list[Problem], signals: Sequence[Problem], metadata: MetadataByName
) -> list[Problem]:
    """Move a problem to the array if every member has it, because no single member is then the cause."""
    if len(root_problems) < 2:
        return root_problems
    by_device: dict[str | None, list[Problem]] = {}
    for root in root_problems:
        by_device.setdefault(root.device if root.kind.propagates_up else None, []).append(root)
    arrays = [name for name, device in metadata.items() if len(device.members) > 1]
    for array in sorted(arrays, key=lambda name: len(stack.below(name, metadata))):
        affected = [by_device.keys() & stack.below(member, metadata) for member in metadata[array].members]
        names = sorted(set().union(*affected), key=str)
        within = [root for name in names for root in by_device[name]]
        if all(affected) and len(names) > 1 and len({root.key[0] for root in within}) == 1:
            for name in names:
                del by_device[name]
            joined = merge_signals(within, array)
            # A member or a path handles only part of the load, so prefer the array's own figures.
            own = next((each for each in signals if each.key == joined.key), None)
            by_device.setdefault(array, []).append(own._replace(felt_on=joined.felt_on) if own else joined)
    return [root for each in by_device.values() for root in each]


def _with_shared_causes(
    root_problems: list[Problem], observation: Observation, alert_on: Callable[[Problem], Problem | None]
) -> list[Problem]:
    """Merge the problems of many disks that slow down, stall or lose paths at once. They must share a cause."""
    if len(root_problems) < policy.SHARED_CAUSE_DISKS:
        return root_problems
    within_s = max(policy.WINDOW_S, policy.WINDOW_SAMPLES * observation.period.elapsed_s) + policy.JITTER_S
    joined, candidates = [], []
    for root in root_problems:
        if is_symptom(root) or is_path_loss(root):
            alert = alert_on(root)
            candidates.append((root.key[0], (alert or root).since.clock_s, alert and alert.device, root))
        else:
            joined.append(root)
    candidates.sort(key=lambda each: each[:2])
    first = 0
    while first < len(candidates):
        family, began_s, last = *candidates[first][:2], first
        while last < len(candidates) and candidates[last][0] == family and candidates[last][1] <= began_s + within_s:
            last += 1
        group = [each[3] for each in candidates[first:last]]
        if len(group) < policy.SHARED_CAUSE_DISKS:
            joined.append(group[0])
            first += 1
            continue
        # Keep naming the same disk for as long as the incident lasts.
        named = {each[2] for each in candidates[first:last]}
        lead = max(group, key=lambda each: (each.device in named, rank_key(each)))
        together = tuple(each.device or "" for each in group if each is not lead)
        cause = "shared" if lead.cause == "device" else lead.cause
        joined.append(merge_signals(group, lead.device, lead)._replace(together=together, cause=cause))
        first = last
    return joined
