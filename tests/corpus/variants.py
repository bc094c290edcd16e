"""Variants of a recording, as if it had been made differently: starting late, without root, or sampling less often."""

import statistics

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.metadata import Origin
from iotop_sat.data.processes import ProcessScan
from iotop_sat.data.traced_io import IoTraced
from iotop_sat.measure.traces import merged

LATE_BY_S = 2


def as_recorded(samples, truth):
    return samples, truth


def starting_late(samples, truth):
    """Cut the recording to begin just after its first incident began, or a third of the way in if it is healthy.

    Without the healthy part, a slow disk may look like a healthy disk of a slower kind, and a slow disk under load like
    a saturated one. So "unknown" is right too, and the culprit may go unnamed. An all-clear is still wrong.
    """
    incident = next((phase for phase in truth.phases if phase.kinds), None)
    start_s = max(0, incident.from_s) + LATE_BY_S if incident else truth.phases[-1].until_s / 3
    cut = next(index for index, sample in enumerate(samples) if sample.monotonic_s - samples[0].monotonic_s >= start_s)
    setup = [event for sample in samples[: cut + 1] for event in sample.events]
    setup = tuple(event for event in setup if not isinstance(event, (IoTraced, ProcessScan, ArchiveRead)))
    truth = truth.starting_at(samples[cut].monotonic_s - samples[0].monotonic_s)
    phases = tuple(_without_its_past(phase) if phase.from_s < 0 else phase for phase in truth.phases)
    # The cut may leave too little of a load for its end to be noticed.
    phases = tuple(phase._replace(lead="") if phase.lead == "load-stopped" else phase for phase in phases)
    return [samples[cut]._replace(events=setup), *samples[cut + 1 :]], truth._replace(phases=phases)


def _without_its_past(phase):
    if {"slow", "saturated"}.isdisjoint(phase.kinds):
        return phase
    return phase._replace(kinds=tuple({*phase.kinds, "slow", "saturated"}), provable=False, culprits=(), causes=())


def without_root(samples, truth):
    """Remove what only root can read: the trace, the kernel log, and other users' I/O counters and wait sites."""
    stripped = [
        sample._replace(traced={}, records=_public_records(sample.records), events=_public_events(sample.events))
        for sample in samples
    ]
    phases = tuple(phase._replace(culprits=(), causes=()) for phase in truth.phases if not phase.needs_root)
    return stripped, truth._replace(phases=phases)


def _public_events(events):
    def public(event):
        if isinstance(event, Origin):
            return event._replace(unseen=("kernel-log", "volumes", "waits"))
        if isinstance(event, ProcessScan):
            blocked = (each for each in event.processes if each.blocked_threads)
            kept = ("pid", "name", "user", "unit", "blocked_threads", "kernel_thread", "role", "age_s", "cgroup")
            seen = tuple(type(each)(**{field: getattr(each, field) for field in kept}) for each in blocked)
            return ProcessScan(seen, event.cgroups, unreadable=len(event.processes), control=event.control)
        return event

    return tuple(public(event) for event in events if not isinstance(event, IoTraced))


def _public_records(records):
    public = {key: record for key, record in records.items() if key != "kernel_log"}
    if blocked := public.get("blocked_tasks"):
        tasks = tuple(task._replace(site=None, mount=None, device=None) for task in blocked.tasks)
        public["blocked_tasks"] = blocked._replace(tasks=tasks)
    if filesystems := public.get("filesystems"):
        public["filesystems"] = tuple(each._replace(users=()) for each in filesystems)
    return public


def thinned(step):
    """Return a variant that keeps one sample in every `step`, and adds the dropped samples' counts to it."""

    def thin(samples, truth):
        groups = (samples[index - step + 1 : index + 1] for index in range(step, len(samples), step))
        return [samples[0], *map(_as_one_sample, groups)], truth

    return thin


def _as_one_sample(samples):
    events = [event for sample in samples for event in sample.events]
    traces = [event for event in events if isinstance(event, IoTraced)]
    events = [event for event in events if not isinstance(event, IoTraced)]
    if traces:
        events.append(IoTraced(_added_uses(use for trace in traces for use in trace.uses)))
    disks = {disk for sample in samples for disk in sample.traced}
    traced = {disk: merged(sample.traced[disk] for sample in samples if disk in sample.traced) for disk in disks}
    return samples[-1]._replace(events=tuple(events), traced=traced, spreads={}, records=_added_records(samples))


def _added_uses(uses):
    totals = {}
    for use in uses:
        owner = use._replace(latencies=None, moved_bytes=0, stages=None, failed=0, slowest_ns=0)
        if total := totals.get(owner):
            use = use._replace(
                latencies=Histogram.merged([total.latencies, use.latencies]),
                moved_bytes=total.moved_bytes + use.moved_bytes,
                stages=total.stages.plus(use.stages),
                failed=total.failed + use.failed,
                slowest_ns=max(total.slowest_ns, use.slowest_ns),
            )
        totals[owner] = use
    return tuple(totals.values())


# For each record that holds counts since the previous sample: the fields that identify a row, and the fields to sum.
_COUNTED = {
    "disks": (("device", "mount"), ("errors", "timeouts")),
    "filesystems": (("mount",), ("errors",)),
    "nfs_calls": (("device",), ("calls", "calls_ms")),
    "limits": (("device", "cgroup", "kind"), ("rate",)),
}


def _added_records(samples):
    records = dict(samples[-1].records)
    for key, (identity, counts) in _COUNTED.items():
        rows = {}
        for sample in samples:
            for row in sample.records.get(key, ()):
                rows.setdefault(tuple(getattr(row, field) for field in identity), []).append(row)
        totals = [
            each[-1]._replace(**{field: sum(getattr(row, field) for row in each) for field in counts})
            for each in rows.values()
        ]
        if key == "limits":
            totals = [row._replace(rate=round(row.rate / len(samples))) for row in totals]
        else:  # keep a row that the last sample lacks only if it has counts
            last = {tuple(getattr(row, field) for field in identity) for row in records.get(key, ())}
            totals = [row for name, row in zip(rows, totals) if name in last or any(getattr(row, f) for f in counts)]
        if totals:
            records[key] = tuple(totals)
    return records


def interval_of(samples):
    return statistics.median(after.monotonic_s - before.monotonic_s for before, after in zip(samples, samples[1:]))


VARIANTS = {
    "recorded": as_recorded,
    "late": starting_late,
    "no root": without_root,
    "2 s": thinned(2),
    "5 s": thinned(5),
    "10 s": thinned(10),
}
