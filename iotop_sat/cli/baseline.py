"""The `iosat baseline capture | show | clear` commands, which manage saved baselines."""

from __future__ import annotations

import contextlib
import json
import math
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TypeVar

from iotop_sat.base import timed_calls, units
from iotop_sat.base.errors import IosatError
from iotop_sat.base.timed_calls import Lookups
from iotop_sat.bench.active_baseline import ActivePlan, run_active
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.target import find_load_target
from iotop_sat.cli import console
from iotop_sat.collect import targets
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.identity import read_identities, virtio_last
from iotop_sat.collect.topology import Topology
from iotop_sat.data.events import BaselinesSet
from iotop_sat.data.metadata import Origin
from iotop_sat.data.published import published_fields
from iotop_sat.judge.capture import Capture, CaptureStatus
from iotop_sat.measure.stack import with_flushes_below
from iotop_sat.output.as_json import SCHEMA
from iotop_sat.output.stream import warn
from iotop_sat.render import times
from iotop_sat.render.capture import describe_refusal
from iotop_sat.render.device_notes import describe_baseline, describe_capacity
from iotop_sat.render.words.latency import SUBJECTS
from iotop_sat.storage.baselines import SavedDevice
from iotop_sat.storage.state_dirs import StateDirs, saved_for

T = TypeVar("T")
STORE_TIMEOUT_S = 10.0


def _with_state_dirs(work: Callable[[StateDirs], T]) -> T:
    """Call `work` with the state directories in a child process, so that a stalled disk cannot hang the command."""

    def in_child() -> tuple[T, list[str]]:
        state = StateDirs()
        return work(state), state.warnings

    result, warnings = timed_calls.call(in_child, STORE_TIMEOUT_S, "the directory of saved baselines")
    for warning in warnings:
        warn(warning)
    return result


def _print(heading: str, found: BaselinesSet | SavedDevice) -> None:
    lines = [
        heading,
        *(f"  {SUBJECTS[each.direction]:<8}{describe_baseline(each, time.time())}" for each in found.baselines),
    ]
    lines += [f"  {describe_capacity(found.capacity)}"] if found.capacity else []
    console.print_result("\n".join(map(units.printable, lines)))


def saved_entry(device: str, roots: Roots) -> SavedDevice | None:
    return _with_state_dirs(lambda state: saved_for(read_identities(device, roots), state.load()))


def save(sets: Sequence[BaselinesSet], roots: Roots) -> None:
    def save_all(state: StateDirs) -> None:
        for each in sets:
            state.save(read_identities(each.device, roots), each)

    _with_state_dirs(save_all)


def _capture_passively(device: str, seconds: float, topology: Topology) -> CaptureStatus:
    """Capture a baseline from the device's existing I/O, without adding any load."""
    capture, status = Capture(device, seconds), CaptureStatus(device, 0)
    with console.Progress() as progress:
        while not status.done:
            progress.update(f"capturing a baseline for {device}: {status.progress:.0%}")
            meter = Meter(topology.roots)
            time.sleep(seconds / math.ceil(seconds))
            capture.add(with_flushes_below(device, meter.read(), topology.metadata), meter.elapsed_s)
            status = capture.status(time.time())
    return status


def _capture_actively(plan: ActivePlan) -> Sequence[BaselinesSet]:
    with console.Progress() as progress, contextlib.closing(run_active(plan)) as updates:
        for update in updates:
            progress.update(update.stall_notice or f"measuring {update.device}: {update.progress:.0%}")
    return update.found


def _capture(options: Namespace) -> None:
    topology = Topology.taken(Roots.from_environment())
    if options.active:
        plan = ActivePlan(find_load_target(options.target, topology), options.seconds)
        console.print_status(plan.describe())
        sets = _capture_actively(plan)
    else:
        status = _capture_passively(targets.resolve_one(options.target, topology), options.seconds, topology)
        if status.refusal:
            remedy = "add --active to measure it with a scratch file" if status.has_too_few_requests else None
            raise IosatError(describe_refusal(status, remedy))
        sets = [BaselinesSet(status.device, status.baselines)]
    for each in sets:
        _print(each.device, each)
    save(sets, topology.roots)


def _present_names(roots: Roots) -> dict[str, str]:
    """Return each device's current kernel name, keyed by identity. Names such as sda can change at a reboot."""
    try:
        lookups = Lookups[str, list[str]](lambda name: read_identities(name, roots))
        found = lookups.ask(virtio_last(Diskstats(roots).read()))
    except IosatError:
        return {}
    return {identity: name for name, identities in reversed(found.items()) for identity in identities}


def _show(options: Namespace) -> None:
    devices = _with_state_dirs(StateDirs.load).values()
    names = _present_names(Roots.from_environment()) if devices else {}
    if options.json:
        listed = [
            {
                **saved._asdict(),
                "name": names.get(saved.identity, saved.name),
                "present": saved.identity in names,
                "baselines": [
                    {**published_fields(each), "time": times.iso(each.taken_s, Origin())} for each in saved.baselines
                ],
                "capacity": saved.capacity and saved.capacity._asdict(),
            }
            for saved in devices
        ]
        print(json.dumps({"schema": SCHEMA, "devices": listed}))
        return
    for saved in devices:
        name = names.get(saved.identity) or f"not present, was {saved.name}"
        _print(f"{name} ({saved.identity})", saved)
    if not devices:
        print("No baselines are saved; make one with `iosat baseline capture TARGET`.")


def _clear(options: Namespace) -> None:
    def identities_to_clear(state: StateDirs) -> list[str]:
        """Return the identities of the target. A device that is no longer present is matched by its saved name."""
        try:
            topology = Topology.taken(Roots.from_environment())
            names = targets.resolve(options.target, topology)
            return [identity for name in names for identity in read_identities(name, topology.roots)]
        except IosatError:
            present = _present_names(Roots.from_environment())
            if missing := [
                key for key, saved in state.load().items() if saved.name == options.target and key not in present
            ]:
                return missing
            raise

    count = _with_state_dirs(lambda state: state.clear(None if options.target is None else identities_to_clear(state)))
    print(f"Cleared the baselines of {units.plural(count, 'device')}.")


def run(options: Namespace) -> int:
    {"capture": _capture, "show": _show, "clear": _clear}[options.action](options)
    return 0
