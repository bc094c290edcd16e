"""Builds programs from the trace, whose figures are exact. A scan adds the details that only /proc has."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.processes import ProcessIo
from iotop_sat.data.traced_io import TracedIo
from iotop_sat.judge.blame.program import Program
from iotop_sat.measure.cgroup_paths import unit_of
from iotop_sat.measure.usage import Usage


class _Identity(NamedTuple):
    name: str
    pid: int | None
    parent: str | None = None


def _identities(uses: Iterable[TracedIo]) -> Callable[[TracedIo], _Identity]:
    """Return a function that maps traced I/O to the program that made it.

    Short-lived children with the same name and parent count as one program. A single such child, or a child that has
    kept running, is a program of its own.
    """
    uses = list(uses)
    long_lived = {use.pid for use in uses if use.parent is None and use.pid is not None}
    short_lived_children: dict[tuple[str, str], set[int | None]] = {}
    for use in uses:
        if use.parent is not None and use.pid not in long_lived:
            short_lived_children.setdefault((use.name, use.parent), set()).add(use.pid)

    def identity(use: TracedIo) -> _Identity:
        if use.kernel_thread and use.name.startswith("kworker/"):  # kworkers are interchangeable
            return _Identity("kworker", None)
        if use.parent is None or use.pid in long_lived:
            return _Identity(use.name, use.pid)
        pids = short_lived_children.get((use.name, use.parent), {None})
        return _Identity(use.name, None, use.parent) if len(pids) > 1 or None in pids else _Identity(use.name, use.pid)

    return identity


def _main_file(usage: Usage) -> str | None:
    files = usage.requests.by(lambda use: use.file) or usage.by(lambda use: use.file)
    waiting = {file: each.waiting for file, each in files.items()}
    file = max(filter(None, waiting), key=lambda file: waiting[file], default=None)
    return file if file and waiting[file] >= policy.MAIN_SHARE * sum(waiting.values()) else None


def _main_thread(usage: Usage) -> str | None:
    threads, min_ns = usage.by(lambda use: use.thread), policy.DOMINANT_SHARE * usage.device_ns
    return next((thread for thread, each in threads.items() if each.device_ns > min_ns), None)


def _is_held_back(use: TracedIo) -> bool:
    """Return whether a kernel worker submitted the requests for a cgroup, which happens when a limit delays them."""
    is_for_a_cgroup = use.kernel_thread and use.name.startswith("kworker/") and use.unit is not None
    return is_for_a_cgroup and not use.writeback and (use.file is not None or use.operation == "read")


def with_real_owners(usage: Usage, scanned: Iterable[ProcessIo]) -> Usage:
    """Charge requests that a limit delayed to their cgroup's only active process, or else to the cgroup's name."""
    if not any(map(_is_held_back, usage.uses)):
        return usage
    owners: dict[str | None, set[tuple[str, int | None]]] = {}
    for use in usage.requests.uses:
        if use.name and not use.kernel_thread:
            owners.setdefault(use.unit, set()).add((use.name, use.pid))
    for process in scanned:
        if process.moved_bytes_per_s and process.cgroup:
            owners.setdefault(unit_of(process.cgroup), set()).add((process.name, process.pid))

    def owned(use: TracedIo) -> TracedIo:
        candidates = owners.get(use.unit, set())
        name, pid = min(candidates) if len(candidates) == 1 else (use.container or use.unit or "", None)
        return use._replace(name=name, pid=pid, kernel_thread=False)

    return usage._replace(uses=[owned(use) if _is_held_back(use) else use for use in usage.uses])


MIN_REPEATED_FSYNCS = 2  # per window, to count as calling fsync regularly; a file copy may end with one


def _commits(usage: Usage) -> bool:
    return usage.only("sync").latencies.requests >= MIN_REPEATED_FSYNCS


def _site_of(usage: Usage) -> str | None:
    """Return what the program waits for, from the trace alone. Writes are left out, as they may be asynchronous."""
    waiting = {"sync": usage.only("sync").waiting, "read": usage.only("read").waiting}
    site = max(waiting, key=lambda site: waiting[site])
    return site if waiting[site] else None


def _program(identity: _Identity, usage: Usage, whole_ns: int, process: ProcessIo | None) -> Program:
    requests, syncs = usage.requests, usage.only("sync")
    by_timing = requests.by(lambda use: use.writeback)
    return Program(
        *identity[:2],
        parent=identity.parent,
        role=process.role if process else None,
        user=process.user if process else None,
        command=process.command if process else "",
        unit=next((use.unit for use in usage.uses if use.unit), process.unit if process else None),
        container=(process and process.container) or next((use.container for use in usage.uses if use.container), None),
        cgroup=process.cgroup if process else None,
        thread=_main_thread(usage),
        file=_main_file(usage),
        kernel_thread=usage.uses[0].kernel_thread,
        is_traced=True,
        share=usage.device_ns / whole_ns if whole_ns else None,
        iops=requests.rate,
        read_bytes_per_s=usage.only("read").bytes_per_s,
        write_bytes_per_s=usage.only("write").bytes_per_s,
        latency_p95_ms=requests.latencies.percentile_ms(95),
        sync_p95_ms=syncs.latencies.percentile_ms(95),
        writeback=by_timing.get(True, Usage()).device_ns > usage.device_ns / 2,
        syncs=_commits(usage),
        discards=usage.only("discard").waiting > requests.waiting / 2,
        blocked_threads=process.blocked_threads if process else 0,
        waiting=max(syncs.waiting, by_timing.get(False, Usage()).waiting),
        waits_in=(process and process.waits_in) or _site_of(usage),
    )


NOISE_PER_S = 1.0  # a smaller rise in requests per second may be chance


def _is_more(now: Usage, before: Usage) -> bool:
    return (
        now.rate > policy.MORE_REQUESTS_MULTIPLE * before.rate + NOISE_PER_S
        or now.bytes_per_s > policy.MORE_BYTES_MULTIPLE * before.bytes_per_s
    )


def _has_grown(now: Usage, before: Usage, is_multi_process: bool, were_syncs_timed: bool) -> bool:
    """Return whether the request rate or throughput has grown. Latency is no guide, as it rises for victims too."""
    if any(_is_more(now.only(operation), before.only(operation)) for operation in ("read", "discard")):
        return True
    if were_syncs_timed and _is_more(now.only("sync"), before.only("sync")):
        return True
    # With a shared log, the next process to commit writes out the others' records, so its writes prove nothing.
    return _is_more(now.only("write"), before.only("write")) and not (is_multi_process and _commits(now))


def traced_programs(now: Usage, before: Usage | None, scanned: Mapping[int, ProcessIo]) -> list[Program]:
    """Return the programs in `now`, heaviest first. `before` is the usage before a problem began, if known."""
    identity = _identities([*now.uses, *(before.uses if before else ())])
    usages, whole_ns = now.by(identity), now.device_ns

    def process_of(each: _Identity) -> ProcessIo | None:
        process = scanned.get(each.pid or 0)
        return process if process and process.name == each.name else None  # the pid may be from another namespace

    def family(use: TracedIo) -> tuple[str, str | None]:
        process = process_of(identity(use))
        return identity(use).name, process.role if process else None

    programs = {each: _program(each, usage, whole_ns, process_of(each)) for each, usage in usages.items()}
    if before is not None:
        families, own_before, families_before = now.by(family), before.by(identity), before.by(family)
        were_syncs_timed = before.only("sync").rate > 0  # except on ext4, fsync timing may begin only with the problem
        for each, program in programs.items():
            family_usage = families[program.family]
            stands_out = each not in own_before and (program.share or 0) >= policy.DOMINANT_SHARE
            is_multi_process = (each.pid is None or len(family_usage.by(identity)) > 1) and not stands_out
            programs[each] = program._replace(
                has_grown=_has_grown(usages[each], own_before.get(each, Usage()), is_multi_process, were_syncs_timed)
                and _has_grown(
                    family_usage, families_before.get(program.family, Usage()), is_multi_process, were_syncs_timed
                )
            )
    return sorted(programs.values(), key=lambda program: -(program.share or 0))
