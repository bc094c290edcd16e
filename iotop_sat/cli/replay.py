"""`iosat replay FILE ... [TARGET ...]`: analyse a recording, the recorder's folder, or a log such as iostat's."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from iotop_sat.base.errors import IosatError
from iotop_sat.cli import console, output_mode
from iotop_sat.cli.history import span_before_now, time_range
from iotop_sat.data.samples import Tick
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.stream import warn
from iotop_sat.render.outcome import outcome_lines
from iotop_sat.render.text import listed
from iotop_sat.sources.analysis import Input
from iotop_sat.sources.logs.by_host import HostParts
from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.pastes import strip_markup
from iotop_sat.sources.logs.reader import LogReader, open_input
from iotop_sat.sources.logs.targets import UnmatchedTargets, targets_in, with_class, with_class_after_restarts
from iotop_sat.sources.logs.text import chunks_of, lines_of
from iotop_sat.sources.named_files import files_and_targets
from iotop_sat.sources.recorded_history import history_input
from iotop_sat.sources.replay import ReplaySource
from iotop_sat.sources.rereadable import Rereadable
from iotop_sat.storage.flight.catalog import Catalog, has_history

PROGRESS_TICKS = 1000  # intervals between progress updates on a terminal
STAGE_TICKS = 20_000  # the same for a pipe, where updates are rarer because each one prints a line
BAR_WIDTH = 20


def _is_regular_file(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def _share_read(descriptor: int) -> float | None:
    size_bytes = os.fstat(descriptor).st_size if _is_regular_file(descriptor) else 0
    return min(1.0, os.lseek(descriptor, 0, os.SEEK_CUR) / size_bytes) if size_bytes else None


def _progress_bar(share: float | None) -> str:
    return "" if share is None else f"{('█' * round(BAR_WIDTH * share)).ljust(BAR_WIDTH, '░')} {share:4.0%} "


def snapshots_of(replayed: Input, progress: console.Progress | None) -> Iterator[Snapshot]:
    """Yield a snapshot for each interval of the input. Raise IosatError if it has no usable interval."""

    def with_progress(ticks: Iterator[Tick]) -> Iterator[Tick]:
        for count, tick in enumerate(ticks, 1):
            if progress and count % PROGRESS_TICKS == 0:
                message = f"{_progress_bar(replayed.share_read())}{count} intervals of {replayed.reader.name}"
                progress.update(message, is_stage=count % STAGE_TICKS == 0)
            yield tick

    return replayed.snapshots(with_progress)


def reader_for(path: str, options: Namespace, host: str | None, hosts_in_turn: bool = False) -> LogReader:
    reader = LogReader(path, options.keep_first, host, hosts_in_turn)
    if options.device_class:
        reader.with_options = lambda first: with_class(first, options.device_class, options.targets)
    return reader


def file_input(descriptor: int, reader: LogReader, options: Namespace) -> Input:
    span_for, share_read = time_range(options).within, functools.partial(_share_read, descriptor)
    return Input(reader, lambda: reader.ticks(chunks_of(descriptor)), span_for, share_read)


def folder_input(folder: str, options: Namespace) -> Input:
    replayed = history_input(Catalog(folder), span_before_now(options), options.targets)
    if not options.device_class:
        return replayed
    ticks = replayed.ticks
    return replayed._replace(ticks=lambda: with_class_after_restarts(ticks(), options.device_class))


def scope_for(replayed: Input, options: Namespace, first: Snapshot | None) -> Scope:
    show_all = getattr(options, "all", False)
    if replayed.applies_targets:
        return Scope(show_all=show_all and not options.targets)
    return Scope(targets_in(options.targets, first.metadata if first else {}), show_all)


def _as_text(replayed: Input, options: Namespace, mention_other_hosts: bool = True) -> None:
    """Print the replay as text, JSON or a summary.

    Warnings about skipped input normally go to stderr. With a summary they go into the summary itself, because people
    paste a summary without the stderr output.
    """
    wants_summary = options.summary or (sys.stdout.isatty() and not options.json)
    reader, unmatched = replayed.reader, UnmatchedTargets(() if replayed.applies_targets else options.targets)
    review, format_snapshot = None, None
    with console.Progress() as progress:
        shows_progress = sys.stderr.isatty() and (options.summary or not sys.stdout.isatty())
        for snapshot in snapshots_of(replayed, progress if shows_progress else None):
            if review is None:
                scope = scope_for(replayed, options, snapshot)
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
        console.print_wrapped(["", *lines] if format_snapshot else lines)
    else:
        for remark in remarks:
            warn(remark)


def _on_screen(replayed: Input, options: Namespace, file: Rereadable | None = None) -> None:
    with contextlib.closing(ReplaySource(replayed, scope_for(replayed, options, None))) as source:
        if file:
            file.on_pause = lambda: source.on_change()
        source.start()
        if source.plays:
            source.wait_for_first()
            source.scope = scope_for(replayed, options, source.history.latest)
        output_mode.show_screen(source, options)


def _summarise_each_host(files: Sequence[Rereadable], replayed: Input, first: LogReader, options: Namespace) -> None:
    """Print a summary for each host in the files. Raise IosatError only if every host fails."""
    errors = {}
    try:
        _as_text(replayed, options, mention_other_hosts=False)
    except IosatError as error:
        errors[first.hosts.chosen] = error
    lines = (strip_markup(lines_of(file.chunks(), LineCounts())) for file in files)
    parts = [HostParts(each, first.hosts) for each in lines] if first.other_hosts else []
    for host in first.other_hosts:
        console.print_result("")
        reader, own = reader_for(first.name, options, host), [each.chunks(host) for each in parts if each.has(host)]
        try:
            _as_text(Input(reader, functools.partial(reader.ticks, *own), replayed.span_for), options)
        except IosatError as error:
            errors[host] = error
    if len(errors) > len(first.other_hosts):
        raise errors[first.hosts.chosen]
    for name, failure in errors.items():
        console.print_wrapped([f"Note: {name}: {failure}"])


def run(options: Namespace) -> int:
    wants_screen = not options.summary and output_mode.wants_screen(options)
    if has_history(options.file):
        (_on_screen if wants_screen else _as_text)(folder_input(options.file, options), options)
        return 0
    # JSON and piped text name the host in every interval and have no overall summary, so they can cover several hosts.
    reads_all_hosts = options.json or not (options.summary or sys.stdout.isatty())
    descriptor = open_input(options.file)
    several, options.targets = files_and_targets(options.file, descriptor, options.targets)
    reader = reader_for(listed(list(several)) or options.file, options, options.host, reads_all_hosts)
    if not (several or wants_screen or (options.summary and _is_regular_file(descriptor))):
        _as_text(file_input(descriptor, reader, options), options)
        return 0
    files = list(several.values()) or [Rereadable(descriptor)]
    replayed = Input(
        reader,
        lambda: reader.ticks(*(file.chunks() for file in files)),
        time_range(options).within,
        share_read=lambda: None if several else files[0].share_read,
        is_pipe=files[-1].is_pipe,
    )
    if wants_screen:
        _on_screen(replayed, options, files[-1])
    elif options.summary:
        _summarise_each_host(files, replayed, reader, options)
    else:
        _as_text(replayed, options)
    return 0
