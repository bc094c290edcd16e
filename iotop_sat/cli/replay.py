"""`iosat replay FILE`."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator

from iotop_sat.cli import console, output_mode
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.stream import warn
from iotop_sat.sources.logs.reader import LogReader, open_input
from iotop_sat.sources.logs.text import chunks_of

PROGRESS_TICKS = 2000  # about a second's work
STAGE_TICKS = 20_000  # off a terminal each is a line, so they are fewer


def _share_read(descriptor: int) -> str:
    status = os.fstat(descriptor)
    sized = stat.S_ISREG(status.st_mode) and status.st_size
    return f", {os.lseek(descriptor, 0, os.SEEK_CUR) / status.st_size:.0%}" if sized else ""


def snapshots_of(descriptor: int, reader: LogReader, progress: console.Progress | None) -> Iterator[Snapshot]:
    snapshot = None
    for snapshot in Engine().run(reader.ticks(chunks_of(descriptor))):
        count = snapshot.tick + 1
        if progress and count % PROGRESS_TICKS == 0:
            words = f"reading {reader.name}: {count} intervals{_share_read(descriptor)}"
            progress.update(words, is_stage=count % STAGE_TICKS == 0)
        yield snapshot
    if snapshot is None:
        raise reader.nothing_usable()


def run(options: Namespace) -> int:
    descriptor, reader = open_input(options.file), LogReader(options.file, options.keep_first)
    scope = Scope(show_all=options.all)
    if output_mode.wants_screen(options):
        from iotop_sat.sources.replay import ReplaySource

        with contextlib.closing(ReplaySource(descriptor, reader, scope)) as source:
            source.start()
            if source.plays:
                source.wait_for_first()
            output_mode.show_screen(source, options)
        return 0

    format_one = output_mode.formatter(options, scope)
    with console.Progress() as progress:
        wanted = progress if sys.stderr.isatty() and not sys.stdout.isatty() else None
        for snapshot in snapshots_of(descriptor, reader, wanted):
            sys.stdout.write(format_one(snapshot))
            sys.stdout.flush()
    for remark in reader.remarks():
        warn(remark)
    return 0
