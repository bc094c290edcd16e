"""Tries each source of data once, for `iosat doctor`. The monitor uses the same code, so the two cannot disagree."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from iotop_sat.base import timed_calls, units
from iotop_sat.base.errors import IosatError
from iotop_sat.collect.coverage import Check, quick_checks, why_drives_are_not_asked
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.drives.report import DriveReport
from iotop_sat.collect.drives.selection import drive_queries
from iotop_sat.collect.queries import Answer, Queries, Query, QueryPlan
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.tracer import Tracer
from iotop_sat.measure.stack import below
from iotop_sat.render.earlier import local_time
from iotop_sat.render.words.drive_health import WARNINGS
from iotop_sat.sources.live.archive import read_archive
from iotop_sat.sources.live.earlier import history_folders
from iotop_sat.storage.flight.catalog import best_catalog

STALL_CHECK_S = 1.0
POLL_S = 0.02
ARCHIVE_TIMEOUT_S = 20


def _trace_checks(tracing: Check, topology: Topology) -> Iterator[Check]:
    try:
        tracer = Tracer(topology)
    except IosatError as error:
        yield tracing._replace(is_available=False, detail=str(error))
        yield Check("fsync", False, "timing fsync calls needs tracing; `iosat probe` measures them without it")
        return
    with contextlib.closing(tracer):
        failures = tracer.try_every_feature()
        yield tracing._replace(is_available=False, detail="; ".join(failures)) if failures else tracing
        for filesystem, timing in tracer.fsync_timing().items():
            detail = {
                "always": "every fsync is timed while tracing",
                "on-demand": "fsyncs are timed with --trace, and on the screen during an alert",
                None: "iosat knows no tracepoint for it in this kernel; use `iosat probe`",
            }[timing]
            yield Check("fsync", timing is not None, detail, filesystem)


def _stalled_disks(topology: Topology) -> set[str]:
    """Return the devices that have requests in flight, or are built on one that has, and complete none of them."""
    before = Diskstats(topology.roots).read()
    if not any(each.in_flight for each in before.values()):
        return set()
    time.sleep(STALL_CHECK_S)
    now = Diskstats(topology.roots).read()
    stuck = {
        name
        for name, each in before.items()
        if each.in_flight and name in now and (each.reads, each.writes) == (now[name].reads, now[name].writes)
    }
    return {name for name in topology.metadata if not stuck.isdisjoint(below(name, topology.metadata))}


def _answers(queries: list[Query], topology: Topology) -> dict[Query, Answer | None]:
    plan = QueryPlan(watched=topology.metadata, unresponsive=_stalled_disks(topology))
    with contextlib.closing(Queries()) as runner:
        while True:
            runner.listen()
            answers = {query: runner.ask(query) for query in queries}
            runner.dispatch(lambda: plan)
            if not runner.is_busy:
                return answers
            time.sleep(POLL_S)


def _describe_report(report: DriveReport) -> str:
    if report.limited_s and "thermal" not in dict(report.limited_s):
        return "it reports its time at Amazon's IOPS and throughput limits"
    warnings = ", and ".join(WARNINGS[each] for each in report.warnings)
    parts = [f"WARNING: {warnings}" if warnings else "no warning"]
    parts += [f"{report.temperature_c}C"] if report.temperature_c else []
    parts += [] if report.media_errors is None else [f"{units.plural(report.media_errors, 'media error')} in its life"]
    return "; ".join(parts)


def _drive_checks(topology: Topology, is_enabled: bool) -> Iterator[Check]:
    queries = drive_queries(topology)
    if not queries:
        yield Check("drive-health", None, "only physical drives and Amazon's volumes are asked, and there are none")
    elif why_not := why_drives_are_not_asked(is_enabled):
        yield Check("drive-health", False, why_not)
    else:
        for query, answer in _answers(queries, topology).items():
            why_not = answer.error if answer else "it was not asked, because it or too many others are stalled"
            detail = why_not or _describe_report(answer.value if answer else DriveReport())
            yield Check("drive-health", why_not is None, detail, query.devices[0])


def _pool_checks(topology: Topology) -> Iterator[Check]:
    for pool, answer in topology.pools.items():
        detail = answer.error or f"its disks are {', '.join(answer.value.members) or 'files'}"
        yield Check("zfs", answer.error is None, detail, pool)


def _recorder_check(topology: Topology) -> Check:
    def describe() -> Check:
        catalog = best_catalog(history_folders(topology.roots))
        span = f"{local_time(catalog.files[0].name.began_s)} to {local_time(catalog.recorded_until_s)}"
        stopped = "" if catalog.is_recording else "it is not running, and `iosat record` starts it; "
        return Check("history", catalog.is_recording, f"{stopped}{catalog.folder} covers {span}", "recorder")

    try:
        return timed_calls.call(describe, ARCHIVE_TIMEOUT_S, "reading the history", kill_when_done=True)
    except IosatError as error:
        return Check("history", False, str(error), "recorder")


def _history_check(topology: Topology) -> Check:
    try:
        archive = timed_calls.call(lambda: read_archive(topology, ()), ARCHIVE_TIMEOUT_S, "reading sysstat's archive")
    except IosatError as error:
        return Check("history", False, str(error))
    if archive is None:
        remedy = "install sysstat, and enable its collection with `systemctl enable --now sysstat`"
        return Check("history", False, f"sysstat has archived no disk activity since boot; {remedy}")
    return Check("history", True, f"sysstat's archive covers {units.plural(len(archive.devices), 'device')}")


def all_checks(topology: Topology, may_ask_drives: bool) -> list[Check]:
    tracing, *others = quick_checks(topology)
    return [
        *_trace_checks(tracing, topology),
        *others,
        *_drive_checks(topology, may_ask_drives),
        *_pool_checks(topology),
        _history_check(topology),
        *([_recorder_check(topology)] if history_folders(topology.roots) else []),
    ]
