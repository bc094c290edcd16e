"""Scans the I/O of processes and cgroups in the background, only while a problem or the user needs the results."""

from __future__ import annotations

import enum
import itertools
import threading
import time
from collections.abc import Callable, Collection

from iotop_sat.base.resource_limits import start_thread
from iotop_sat.collect.io_scan import IoScanner
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.users import Users
from iotop_sat.data.processes import ProcessScan

FIRST_PERIODS_S = (0.5, 1.0, 1.0, 1.0)  # rates need two scans, and the culprit should be known when the alert fires
PERIOD_S = 2.0
SLEEP_MULTIPLE = 10  # sleep at least 10 times a scan's CPU time, to limit the cost on a host with many processes
# Slow scans aim for 0.5% of a CPU, but come often enough that the last one has not expired.
SLOW_SLEEP_MULTIPLE, MAX_SLOW_PERIOD_S = 200, 6.0


class Pace(enum.Enum):
    OFF = enum.auto()
    SLOW = enum.auto()  # for the list of processes on a healthy host
    FAST = enum.auto()


class ScanThread:
    """Runs the scanning thread, which sleeps until scans are wanted. Any thread may call `set_pace`."""

    def __init__(self, topology: Topology, post: Callable[[ProcessScan], None]) -> None:
        self.traced_pids: Collection[int] = ()
        self._topology, self._post = topology, post
        self._pace, self._changed = Pace.OFF, threading.Event()

    def start(self) -> None:
        """Start the thread, or raise OutOfResourcesError.

        Call this at launch. By the time a scan is wanted, blocked processes may have used up every pid.
        """
        start_thread(self._run, "who")

    def set_pace(self, pace: Pace) -> None:
        if pace is not self._pace:
            self._pace = pace
            self._changed.set()

    def _run(self) -> None:
        users = Users()
        while True:
            self._changed.clear()
            if (pace := self._pace) is Pace.OFF:
                self._changed.wait()
                continue
            try:  # a new scanner, so that the first rates of a problem do not include the calm before it
                self._scan_at(pace, IoScanner(self._topology, users))
            except (OSError, MemoryError):  # the host is out of resources, which the sampler reports
                time.sleep(PERIOD_S)

    def _scan_at(self, pace: Pace, scanner: IoScanner) -> None:
        """Scan until the pace changes. Only the long pauses of slow scans are cut short for that."""
        for number, period_s in enumerate(itertools.chain(FIRST_PERIODS_S, itertools.repeat(PERIOD_S))):
            self._changed.clear()
            if self._pace is not pace:
                break
            started_s = time.thread_time()
            found = scanner.scan(self.traced_pids)
            cpu_s = time.thread_time() - started_s
            if number:  # the first scan has no rates
                self._post(found)
                period_s = max(period_s, SLEEP_MULTIPLE * cpu_s)
            if pace is Pace.FAST:
                time.sleep(period_s)
            else:
                self._changed.wait(max(period_s, min(MAX_SLOW_PERIOD_S, SLOW_SLEEP_MULTIPLE * cpu_s) if number else 0))
