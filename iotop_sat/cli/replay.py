"""`iosat replay FILE [TARGET ...]`: analyse a recording, or a log from iostat, sar or /proc/diskstats."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import printable
from iotop_sat.cli import console, output_mode
from iotop_sat.data.samples import Tick
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.stream import warn
from iotop_sat.render import text
from iotop_sat.render.outcome import outcome_lines
from iotop_sat.sources.logs.reader import LogReader, open_input
from iotop_sat.sources.logs.targets import UnmatchedTargets, targets_in, with_class
from iotop_sat.sources.logs.text import chunks_of

PROGRESS_TICKS = 1000  # intervals between progress updates on a terminal
STAGE_TICKS = 20_000  # the same for a pipe, where updates are rarer because each one prints a line
BAR_WIDTH = 20
_HANGING_INDENT = "   "


def _is_regular_file(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def _progress_bar(descriptor: int) -> str:
    size_bytes = os.fstat(descriptor).st_size if _is_regular_file(descriptor) else 0
    share = min(1.0, os.lseek(descriptor, 0, os.SEEK_CUR) / size_bytes) if size_bytes else None
    return "" if share is None else f"{('█' * round(BAR_WIDTH * share)).ljust(BAR_WIDTH, '░')} {share:4.0%} "


def _with_progress(ticks: Iterator[Tick], descriptor: int, name: str, progress: console.Progress) -> Iterator[Tick]:
    for count, tick in enumerate(ticks, 1):
        if count % PROGRESS_TICKS == 0:
            progress.update(
                f"{_progress_bar(descriptor)}{count} intervals of {name}", is_stage=count % STAGE_TICKS == 0
            )
        yield tick


def reader_for(path: str, options: Namespace, host: str | None, hosts_in_turn: bool = False) -> LogReader:
    reader = LogReader(path, options.keep_first, host, hosts_in_turn)
    if options.device_class:
        reader.with_options = lambda first: with_class(first, options.device_class, getattr(options, "targets", ()))
    return reader


def snapshots_of(descriptor: int, reader: LogReader, progress: console.Progress | None) -> Iterator[Snapshot]:
    """Yield a snapshot for each interval of the input. Raise IosatError if it has no usable interval."""
    ticks, snapshot = reader.ticks(chunks_of(descriptor)), None
    ticks = _with_progress(ticks, descriptor, reader.name, progress) if progress else ticks
    for snapshot in Engine().run(ticks):
        yield snapshot
    if snapshot is None:
        raise reader.no_interval_error()


def _scope_for(options: Namespace, first: Snapshot | None) -> Scope:
    return Scope(targets_in(options.targets, first.metadata if first else {}), show_all=options.all)


def _print_summary(lines: list[str]) -> None:
    width = console.width() if sys.stdout.isatty() else None
    for line in lines:
        indent = line[: len(line) - len(line.lstrip())]
        first, *rest = text.wrapped_rows(line, width - len(_HANGING_INDENT)) if width else [printable(line)]
        console.print_result(text.to_ascii("\n".join([first, *(f"{indent or _HANGING_INDENT}{row}" for row in rest)])))


def _as_text(descriptor: int, reader: LogReader, options: Namespace, mention_other_hosts: bool = True) -> None:
    """Print the replay as text, JSON or a summary.

    Warnings about skipped input normally go to stderr. With a summary they go into the summary itself, because people
    paste a summary without the stderr output.
    """
    wants_summary = options.summary or (sys.stdout.isatty() and not options.json)
    review, format_snapshot, unmatched = None, None, UnmatchedTargets(options.targets)
    with console.Progress() as progress:
        shows_progress = sys.stderr.isatty() and (options.summary or not sys.stdout.isatty())
        for snapshot in snapshots_of(descriptor, reader, progress if shows_progress else None):
            if review is None:
                scope = _scope_for(options, snapshot)
                review, format_snapshot = (
                    Review(scope),
                    None if options.summary else output_mode.formatter(options, scope),
                )
            unmatched.remove_matched(snapshot.metadata)
            if wants_summary:
                review.add(snapshot)
            if format_snapshot:
                sys.stdout.write(format_snapshot(snapshot))
                sys.stdout.flush()
    remarks = reader.remarks(mention_other_hosts) + unmatched.remarks(reader.name)
    if options.targets and unmatched.targets == options.targets:
        raise IosatError(remarks[-1])
    if review and wants_summary:
        title = f"{reader.name}, {' and '.join(options.targets)} only" if options.targets else reader.name
        lines = outcome_lines(review.outcome(), title, is_in_part=reader.has_skipped_many_lines(snapshot.tick + 1))
        lines += [f"Note: {remark}" for remark in remarks]
        _print_summary(["", *lines] if format_snapshot else lines)
    else:
        for remark in remarks:
            warn(remark)


def _on_screen(descriptor: int, reader: LogReader, options: Namespace) -> None:
    from iotop_sat.sources.replay import ReplaySource

    with contextlib.closing(ReplaySource(descriptor, reader, _scope_for(options, None))) as source:
        source.start()
        if source.plays:
            source.wait_for_first()
            source.scope = _scope_for(options, source.history.latest)
        output_mode.show_screen(source, options)


def _summarise_each_host(descriptor: int, first: LogReader, options: Namespace) -> None:
    """Print a summary for each host in the file. Raise IosatError only if every host fails."""
    errors = {}
    try:
        _as_text(descriptor, first, options, mention_other_hosts=False)
    except IosatError as error:
        errors[first.hosts.chosen] = error
    for host in first.other_hosts:
        os.lseek(descriptor, 0, os.SEEK_SET)
        console.print_result("")
        try:
            _as_text(descriptor, reader_for(options.file, options, host), options)
        except IosatError as error:
            errors[host] = error
    if len(errors) > len(first.other_hosts):
        raise errors[first.hosts.chosen]
    for name, failure in errors.items():
        _print_summary([f"Note: {name}: {failure}"])


def run(options: Namespace) -> int:
    # JSON and piped text name the host in every interval and have no overall summary, so they can cover several hosts.
    reads_all_hosts = options.json or not (options.summary or sys.stdout.isatty())
    descriptor = open_input(options.file)
    reader = reader_for(options.file, options, options.host, reads_all_hosts)
    if options.summary and _is_regular_file(descriptor):
        _summarise_each_host(descriptor, reader, options)
    elif not options.summary and output_mode.wants_screen(options):
        _on_screen(descriptor, reader, options)
    else:
        _as_text(descriptor, reader, options)
    return 0
