"""`iosat replay FILE [TARGET ...]`."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import printable
from iotop_sat.cli import console, output_mode
from iotop_sat.data.frames import Tick
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.skim import skimmed
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.stream import warn
from iotop_sat.render import text
from iotop_sat.render.outcome import outcome_lines
from iotop_sat.sources.logs.reader import LogReader, listed, open_input
from iotop_sat.sources.logs.targets import targets_in
from iotop_sat.sources.logs.text import chunks_of

PROGRESS_TICKS = 1000
STAGE_TICKS = 20_000  # off a terminal each is a line, so they are fewer
BAR_WIDTH = 20
_HANGING = "   "

Judging = Callable[[Iterable[Tick]], Iterator[Snapshot]]


def _is_a_file(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def _bar(descriptor: int) -> str:
    size_bytes = os.fstat(descriptor).st_size if _is_a_file(descriptor) else 0
    share = min(1.0, os.lseek(descriptor, 0, os.SEEK_CUR) / size_bytes) if size_bytes else None
    return "" if share is None else f"{('█' * round(BAR_WIDTH * share)).ljust(BAR_WIDTH, '░')} {share:4.0%} "


def _with_progress(ticks: Iterator[Tick], descriptor: int, name: str, progress: console.Progress) -> Iterator[Tick]:
    for count, tick in enumerate(ticks, 1):
        if count % PROGRESS_TICKS == 0:
            progress.update(f"{_bar(descriptor)}{count} intervals of {name}", is_stage=count % STAGE_TICKS == 0)
        yield tick


def snapshots_of(
    descriptor: int, reader: LogReader, progress: console.Progress | None, judging: Judging | None = None
) -> Iterator[Snapshot]:
    ticks, snapshot = reader.ticks(chunks_of(descriptor)), None
    ticks = _with_progress(ticks, descriptor, reader.name, progress) if progress else ticks
    for snapshot in (judging or Engine().run)(ticks):
        yield snapshot
    if snapshot is None:
        raise reader.nothing_usable()


def _scope_for(options: Namespace, first: Snapshot | None) -> Scope:
    return Scope(targets_in(options.targets, first.facts if first else {}), show_all=options.all)


def _check_targets(scope: Scope, last: Snapshot, reader: LogReader, were_seen: bool) -> None:
    if scope.targets and not were_seen:
        names = listed(sorted(last.facts))
        raise IosatError(f"no device in {reader.name} matches {', '.join(scope.targets.globs)}; it has {names}")


def _print_summary(review: Review, reader: LogReader) -> None:
    width = console.width() if sys.stdout.isatty() else None
    for line in outcome_lines(review.outcome(), reader.name):
        indent = line[: len(line) - len(line.lstrip())]
        first, *rest = text.wrapped_rows(line, width - len(_HANGING)) if width else [printable(line)]
        console.say(text.to_ascii("\n".join([first, *(f"{indent or _HANGING}{row}" for row in rest)])))


def _as_text(descriptor: int, reader: LogReader, options: Namespace) -> None:
    sums_up = options.summary or (sys.stdout.isatty() and not options.json)
    scope, review, format_one, were_seen = Scope(), None, None, False
    with console.Progress() as progress:
        is_wanted = sys.stderr.isatty() and (options.summary or not sys.stdout.isatty())
        judging = skimmed if options.summary else None
        for snapshot in snapshots_of(descriptor, reader, progress if is_wanted else None, judging):
            if review is None:
                scope = _scope_for(options, snapshot)
                review, format_one = Review(scope), None if options.summary else output_mode.formatter(options, scope)
            were_seen = were_seen or not scope.targets or bool(scope.watched(snapshot))
            if sums_up:
                review.add(snapshot)
            if format_one:
                sys.stdout.write(format_one(snapshot))
                sys.stdout.flush()
    _check_targets(scope, snapshot, reader, were_seen)
    if review and sums_up:
        if format_one:
            console.say("")
        _print_summary(review, reader)


def _on_screen(descriptor: int, reader: LogReader, options: Namespace) -> None:
    from iotop_sat.sources.replay import ReplaySource

    with contextlib.closing(ReplaySource(descriptor, reader, _scope_for(options, None))) as source:
        source.start()
        if source.plays:
            source.wait_for_first()
            source.scope = _scope_for(options, source.history.latest)
        output_mode.show_screen(source, options)


def _sum_up_other_hosts(descriptor: int, hosts: list[str], options: Namespace) -> None:
    for host in hosts:
        os.lseek(descriptor, 0, os.SEEK_SET)
        console.say("")
        reader = LogReader(options.file, options.keep_first, host)
        try:
            _as_text(descriptor, reader, options)
        except IosatError as error:
            warn(f"{host}: {error}")
        for remark in reader.remarks():
            warn(f"{host}: {remark}")


def run(options: Namespace) -> int:
    names_each_host = options.json or not (options.summary or sys.stdout.isatty())  # and draws no conclusion
    descriptor, reader = (
        open_input(options.file),
        LogReader(options.file, options.keep_first, options.host, names_each_host),
    )
    if not options.summary and output_mode.wants_screen(options):
        _on_screen(descriptor, reader, options)
        return 0
    _as_text(descriptor, reader, options)
    sums_up_each = options.summary and _is_a_file(descriptor)
    for remark in reader.remarks(with_hosts=not sums_up_each):
        warn(remark)
    if sums_up_each:
        _sum_up_other_hosts(descriptor, reader.other_hosts, options)
    return 0
