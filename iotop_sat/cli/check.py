"""`iosat check`."""

from __future__ import annotations

import contextlib
import math
import threading
from argparse import Namespace

from iotop_sat.cli.monitor import live_source
from iotop_sat.judge.check import Thresholds
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.check import check

INTERVAL_S = 0.5  # so that a stall of a second and a half is seen, wherever it falls
MAX_INTERVALS = 600


def run(options: Namespace) -> int:
    count = min(MAX_INTERVALS, math.ceil(options.seconds / INTERVAL_S))
    snapshots: list[Snapshot] = []
    ended = threading.Event()
    with contextlib.closing(live_source(options.targets, options.seconds / count, count)) as source:
        source.deliver = snapshots.append
        source.on_change = lambda: ended.set() if source.complete else None
        source.start()
        ended.wait()
    if source.failure:
        raise source.failure
    awaits_ms = (seconds and 1000 * seconds for seconds in (options.warning_await, options.critical_await))
    status, line = check(snapshots, source.scope, Thresholds(options.warning, options.critical, *awaits_ms))
    print(line)
    return status
