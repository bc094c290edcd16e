"""`iosat check`."""

from __future__ import annotations

import contextlib
import math
import signal
from argparse import Namespace

from iotop_sat.base import isolation
from iotop_sat.base.errors import IosatError, OutOfResourcesError, UsageError
from iotop_sat.collect.syscalls import die_with_parent

INTERVAL_S = 0.5  # so that a stall of a second and a half is seen, wherever it falls
MAX_INTERVALS = 600
USUAL_S = 5
USUAL_SPARE_S = 10
FITTED_SPARE_S, LEAST_SPARE_S = 2, 1  # to start and to judge


def _watch(options: Namespace, seconds: float) -> tuple[int, str]:
    # Imported here, so that the timeout covers iosat's own disk too.
    from iotop_sat.cli.monitor import live_source
    from iotop_sat.judge.snapshot import Snapshot
    from iotop_sat.output.check import Range, Thresholds, check

    count = min(MAX_INTERVALS, math.ceil(seconds / INTERVAL_S))
    snapshots: list[Snapshot] = []
    with contextlib.closing(live_source(options, seconds / count, count)) as source:
        source.deliver = snapshots.append
        source.start()
        while not source.complete:
            source.wait_for_news()
    if source.failure:
        raise source.failure
    given = (options.warning, options.critical, options.warning_await, options.critical_await)
    thresholds = Thresholds(*(Range(*each) if each else None for each in given))
    status, text = check(snapshots, source.scope, thresholds, options.verbose, list(source.notices))
    return int(status), text


def _watch_in_time(options: Namespace, seconds: float, timeout_s: float) -> tuple[int, str]:
    """In a child, since no timer could end a wait for a disk in this process."""

    def watch(send: isolation.Send) -> None:
        die_with_parent(signal.SIGKILL)
        send(_watch(options, seconds))

    try:
        child = isolation.Child(watch, stoppable=False)
    except OutOfResourcesError:
        return _watch(options, seconds)
    try:
        answer: tuple[int, str] = child.receive(timeout_s)
    except TimeoutError:
        raise IosatError(
            f"timed out after {timeout_s:g} s; iosat's own disk may be stalled, or the CPU short"
        ) from None
    except EOFError:
        raise IosatError("it was killed before it could answer, perhaps for lack of memory") from None
    finally:
        child.kill()
        child.close(grace_s=0.05)
    return answer


def run(options: Namespace) -> int:
    timeout_s = options.timeout or (options.seconds or USUAL_S) + USUAL_SPARE_S
    seconds = options.seconds or max(1, min(USUAL_S, timeout_s - FITTED_SPARE_S))
    if seconds + LEAST_SPARE_S > timeout_s:
        raise UsageError(f"watching for {seconds:g} s cannot end in {timeout_s:g}; raise --timeout, or lower --seconds")
    status, text = _watch_in_time(options, seconds, timeout_s)
    print(text)
    return status
