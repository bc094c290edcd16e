"""`iosat check`: watch the disks for a few seconds, and report as a Nagios-style monitoring plugin."""

from __future__ import annotations

import contextlib
import math
import signal
from argparse import Namespace

from iotop_sat.base import isolation
from iotop_sat.base.errors import IosatError, OutOfResourcesError, UsageError
from iotop_sat.collect.syscalls import die_with_parent

INTERVAL_S = 0.5  # short enough to detect a 1.5 s stall wherever it falls between samples
MAX_INTERVALS = 600  # every snapshot is kept in memory, so a long check uses longer intervals instead of more
DEFAULT_WATCH_S = 5
# A margin is the timeout minus the watch time. It covers starting up and evaluating the samples.
DEFAULT_MARGIN_S = 10  # without --timeout
SHORT_TIMEOUT_MARGIN_S = 2  # when the default watch time is shortened to fit --timeout
MIN_MARGIN_S = 1  # a smaller margin is a usage error


def _watch(options: Namespace, seconds: float) -> tuple[int, str]:
    """Sample the disks for `seconds`, and return the plugin's exit status and output."""
    # Imported here, so that the timeout also applies if the disk that iosat is installed on has stalled.
    from iotop_sat.cli.monitor import live_source
    from iotop_sat.judge.snapshot import Snapshot
    from iotop_sat.output.check import Range, Thresholds, check

    count = min(MAX_INTERVALS, math.ceil(seconds / INTERVAL_S))
    snapshots: list[Snapshot] = []
    fsync_ranges = (options.warning_fsync, options.critical_fsync)
    with contextlib.closing(live_source(options, seconds / count, count)) as source:
        source.deliver = snapshots.append
        try:
            if options.trace or any(fsync_ranges):
                source.start_trace()
        except IosatError as error:
            if any(fsync_ranges):
                raise IosatError(f"the fsync thresholds need tracing: {error}") from None
            source.notify_user(f"not traced: {error}")
        source.start()
        while not source.complete:
            source.wait_for_change()
    if source.failure:
        raise source.failure
    if any(fsync_ranges) and {"fsync", "tracing"} & {*snapshots[-1].origin.unseen}:
        source.notices.appendleft("fsyncs cannot be timed on every filesystem here; see `iosat doctor`")
    ranges = (options.warning, options.critical, options.warning_await, options.critical_await, *fsync_ranges)
    thresholds = Thresholds(*(Range(*each) if each else None for each in ranges))
    status, text = check(snapshots, source.scope, thresholds, options.verbose, list(source.notices))
    return int(status), text


def _watch_with_timeout(options: Namespace, seconds: float, timeout_s: float) -> tuple[int, str]:
    """Run `_watch` in a child process, and raise IosatError if it does not finish within `timeout_s`.

    A timer in this process would not work, because a signal cannot interrupt a wait for a stalled disk.
    """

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
            f"timed out after {timeout_s:g} s; the disk that holds iosat may be stalled, or the CPU overloaded"
        ) from None
    except EOFError:
        raise IosatError("the check was killed before it finished, perhaps for lack of memory") from None
    finally:
        child.kill()
        child.close(grace_s=0.05)
    return answer


def run(options: Namespace) -> int:
    timeout_s = options.timeout or (options.seconds or DEFAULT_WATCH_S) + DEFAULT_MARGIN_S
    seconds = options.seconds or max(1, min(DEFAULT_WATCH_S, timeout_s - SHORT_TIMEOUT_MARGIN_S))
    if seconds + MIN_MARGIN_S > timeout_s:
        raise UsageError(
            f"a {seconds:g} s check does not fit a {timeout_s:g} s timeout; raise --timeout, or lower --seconds"
        )
    if options.no_trace and (options.warning_fsync or options.critical_fsync):
        raise UsageError("the fsync thresholds need tracing; leave out --no-trace")
    status, text = _watch_with_timeout(options, seconds, timeout_s)
    print(text)
    return status
