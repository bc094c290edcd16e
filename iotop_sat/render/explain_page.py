"""The evidence for a device's verdict, and what to look at next, in plain words."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.reading import DirectionReading, Finding, Reading, State
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import device_notes
from iotop_sat.render.columns import tail_text
from iotop_sat.render.device_reason import SUBJECTS, reason, rests_on_this_run
from iotop_sat.render.headline import lasted, title
from iotop_sat.render.text import STATE_ROLES, STRONG, Line, wrapped

MEANINGS = {
    State.IDLE: "nothing done, nothing outstanding",
    State.OK: "near its baseline, whatever util says",
    State.BUSY: "queueing has begun; there is still headroom",
    State.SATURATED: "latency is a multiple of the baseline because requests queue",
    State.SLOW: "latency is a multiple of the baseline with no queue to explain it",
    State.STALLED: "requests are outstanding and none completes",
    State.THROTTLED: "a cgroup is held at its limit on this device",
    State.UNKNOWN: "no baseline yet, or the device books no times",
}

_NEXT = {
    State.IDLE: "This device is not the problem. Look at the others, or at CPU, memory, locks and the network.",
    State.OK: "This device answers as fast as it ever does. A program that is still slow makes too many requests "
    "one after another, or waits on something else. Press f to see what a commit costs.",
    State.BUSY: "Nothing is wrong yet. Press w to see whose load is growing. When it is quiet, s finds the knee.",
    State.SATURATED: "More is being asked than the device can serve at once. Press w for the heaviest process; "
    "pause it, move it or limit it (io.max). If that is the real workload, it needs a faster or wider device.",
    State.SLOW: "The device itself has become slower. Check dmesg, SMART and any RAID rebuild; on a virtual or cloud "
    "disk, check its burst credits and the host. If the hardware was changed on purpose, press b.",
    State.STALLED: "Check dmesg for timeouts and resets, then the path to the device: cable, controller, multipath, "
    "or the storage network. Killing the waiting processes will not help. Write nothing more to it.",
    State.THROTTLED: "The disk is not the limit: the cgroup's setting is, and that wait never shows in await. Raise "
    "io.max (systemd's IOReadIOPSMax and its kin, or the container's limit), or do less I/O.",
    State.UNKNOWN: "A wait is only long or short against the same device at low load. One is learned in a few quiet "
    "seconds. To be ready next time, run `iosat baseline capture --active` while the device is healthy.",
}
_NO_TIMES_NEXT = "Press a, and look at the disks below it."


def side_sentence(side: DirectionReading, reading: Reading, snapshot: Snapshot) -> str:
    text = f"{SUBJECTS[side.direction]}: {units.count(side.iops)}/s of {units.size(side.size_bytes)}"
    text += f", await {units.latency(side.await_ms)}"
    if side.saturation is not None:
        text += f" = {units.multiple(side.saturation)}"
    baseline = device_notes.describe_baseline(side.baseline, snapshot.wall_s) if side.baseline else "none"
    return f"{text}, p95 {tail_text(reading.tail(side))}; baseline {baseline}"


def system_figures(snapshot: Snapshot) -> list[str]:
    """Those that the kernel has, the most telling first."""
    system = snapshot.system
    figures = (
        ("pressure", system.pressure_pct, units.percent),
        ("iowait", system.iowait_pct, units.percent),
        ("blocked", system.blocked_tasks, units.count),
        ("dirty", system.dirty_bytes, units.size),
        ("writeback", system.writeback_bytes, units.size),
    )
    return [f"{name} {unit(value)}" for name, value, unit in figures if value is not None]


def system_sentence(snapshot: Snapshot) -> str:
    return ", ".join(system_figures(snapshot))


def explain_page(reading: Reading, snapshot: Snapshot, width: int) -> list[Line]:
    state = reading.state
    facts = [
        f"{reason(reading)}; {state.word} {lasted(reading, snapshot)}",
        *(side_sentence(side, reading, snapshot) for side in reading.directions if side.iops),
        f"util is {units.percent(reading.util_pct)}, which says only how often the queue was not empty",
        "its baseline was learned in this run, so a disk that was already slow would look the same"
        if rests_on_this_run(reading)
        else None,
        device_notes.laggard_line(reading, snapshot),
        device_notes.headroom_line(reading),
        device_notes.stack_line(reading, snapshot),
        (system := system_sentence(snapshot)) and f"the whole system: {system}",
    ]
    lines = wrapped(f"{title(reading)} is {state.word}: {MEANINGS[state]}.", width, STATE_ROLES[state])
    lines += [[], [(" Evidence", STRONG)]]
    for fact in filter(None, facts):
        (first,), *rest = wrapped(fact, width, indent="   ")
        lines += [[(" - " + first[0][3:], first[1])], *rest]
    advice = _NO_TIMES_NEXT if reading.finding in (Finding.NO_TIMES, Finding.NOT_ACCOUNTED) else _NEXT[state]
    return [*lines, [], [(" What to look at next", STRONG)], *wrapped(advice, width)]
