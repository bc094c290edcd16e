"""`iosat --at TIME`: show a moment that the recorder has kept."""

from __future__ import annotations

import contextlib
import sys
import time
from argparse import Namespace

from iotop_sat.base.errors import IosatError, UsageError
from iotop_sat.cli import output_mode
from iotop_sat.judge.scope import Scope
from iotop_sat.sources.logs.targets import UnmatchedTargets, targets_in
from iotop_sat.sources.moment import source_at
from iotop_sat.storage.flight.location import folders_to_read


def show_moment(options: Namespace) -> int:
    """Open the screen at the moment. Without a screen, print the interval that holds it."""
    if options.record or options.device_class or options.is_interval_given:
        raise UsageError("--at takes no INTERVAL, --record or --class; use `iosat replay DIR --since TIME`")
    wall_s = options.at.latest(time.time())
    folders = [options.dir] if options.dir else folders_to_read()
    with contextlib.closing(source_at(folders, wall_s, Scope())) as source:
        source.start()
        source.wait_for_first()
        shown = source.history.nearest(wall_s)
        assert shown is not None
        unmatched = UnmatchedTargets(options.targets)
        unmatched.remove_matched(shown.metadata)
        if unmatched.targets:
            raise IosatError(unmatched.remarks("the history at that time")[0])
        targets = targets_in(options.targets, shown.metadata)
        source.scope = Scope(targets, options.all, with_partitions=options.partitions, without_idle=options.omit_idle)
        if output_mode.wants_screen(options):
            output_mode.show_screen(source, options)
        else:
            sys.stdout.write(output_mode.formatter(options, source.scope)(shown))
    return 0
