"""`iosat [TARGET ...] [INTERVAL [COUNT]]`: the live monitor, which runs when no command is given."""

from __future__ import annotations

import contextlib
import functools
import sys
from argparse import Namespace

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import printable
from iotop_sat.cli import console, output_mode
from iotop_sat.collect.files import Roots
from iotop_sat.collect.targets import resolve_all
from iotop_sat.collect.topology import Topology
from iotop_sat.data.events import ClassDeclared
from iotop_sat.judge.scope import Scope
from iotop_sat.output.stream import print_samples, warn
from iotop_sat.sources.live.source import LiveSource


def live_source(options: Namespace, interval_s: float, count: int | None = None, show_all: bool = False) -> LiveSource:
    """Create a live source for the targets and the --class in `options`. The caller starts it."""
    topology = Topology.taken(Roots.from_environment())
    source = LiveSource(topology, Scope(resolve_all(options.targets, topology), show_all), interval_s, count)
    if source.scope.targets and source.scope.targets.mounts and any(each.error for each in topology.pools.values()):
        source.notify_user("the disks of a ZFS pool are unknown, so only its state is watched; `iosat doctor` says why")
    if folder := getattr(options, "dir", None):
        source.history_folders = [folder]
    if not options.drive_health:
        source.leave_drives_alone()
    if options.device_class:
        source.post(ClassDeclared(options.device_class, source.scope.targets))
    elif options.default_class:
        source.post(ClassDeclared(options.default_class))
    if any(options.settings):
        source.post(options.settings)
    source.notices.extend(options.config_notices)
    return source


def try_to_trace(source: LiveSource) -> str | None:
    """Start tracing. If that fails, print the reason on stderr and return it."""
    try:
        source.start_trace()
    except IosatError as error:
        warn(why := f"p95 stays estimated: {error}")
        return why
    return None


def _on_screen(source: LiveSource, options: Namespace) -> None:
    from iotop_sat.sources.live.bench_runner import BenchRunner
    from iotop_sat.sources.moment import source_at

    source.loads, source.wants_charts = BenchRunner(source), True
    source.open_moment = functools.partial(source_at, source.history_folders) if source.history_folders else None
    source.first_interval_s = min(source.interval_s, output_mode.FIRST_INTERVAL_S)
    source.start()
    source.load_tracer()
    output_mode.show_screen(source, options, stop_when_complete=options.count is not None)
    source.close()
    _print_exit_summary(source, options)


def _print_exit_summary(source: LiveSource, options: Namespace) -> None:
    """After the screen closes, print the last interval if COUNT was given, and a summary of any incidents."""
    from iotop_sat.summary import incident_summary

    history = source.history
    if history.latest and options.count:
        output_mode.leave_in_scrollback(output_mode.formatter(options, source.scope)(history.latest).rstrip())
    if summary := incident_summary(history, source.scope):
        output_mode.leave_in_scrollback(summary)


def run(options: Namespace) -> int:
    if options.at:
        from iotop_sat.cli.at import show_moment

        return show_moment(options)
    source = live_source(options, options.interval_s, options.count, options.all)
    source.scope = source.scope._replace(with_partitions=options.partitions, without_idle=options.omit_idle)
    with contextlib.closing(source), contextlib.suppress(console.Interrupted):
        if options.record is not None:
            from iotop_sat.storage.recording.recorder import Recorder

            source.recorder = Recorder(options.record, source.scope.targets)
        why_not_traced = try_to_trace(source) if options.trace else None
        if output_mode.wants_screen(options):
            source.notices.extend(filter(None, [why_not_traced]))
            if not (options.trace or options.no_trace):
                source.enable_auto_trace()
            _on_screen(source, options)
        else:
            format_snapshot = output_mode.formatter(options, source.scope)
            source.on_imports_done()
            print_samples(source, format_snapshot)
    loss = source.loss
    for notice in (*source.notices, *([loss.words] if loss else [])):
        output_mode.leave_in_scrollback(f"iosat: {printable(notice)}", sys.stderr)
    return 1 if loss and loss.is_final else 0
