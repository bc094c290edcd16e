"""Scans the I/O of processes and cgroups in the background, only while a problem or the user needs the results."""

from __future__ import annotations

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


class ScanThread:
    """Runs the scanning thread, which sleeps until scans are wanted. Any thread may call `set_wanted`."""

    def __init__(self, topology: Topology, post: Callable[[ProcessScan], None]) -> None:
        self.traced_pids: Collection[int] = ()
        self._topology, self._post = topology, post
        self._wanted = threading.Event()

    def start(self) -> None:
        """Start the thread, or raise OutOfResourcesError.

        Call this at launch. By the time a scan is wanted, blocked processes may have used up every pid.
        """
        start_thread(self._run, "who")

    def set_wanted(self, wanted: bool) -> None:
        if wanted:
            self._wanted.set()
        else:
            self._wanted.clear()

    def _run(self) -> None:
        users = Users()
        while self._wanted.wait():
            try:
                self._scan_while_wanted(IoScanner(self._topology, users))
            except (OSError, MemoryError):  # the host is out of resources, which the sampler reports
                time.sleep(PERIOD_S)

    def _scan_while_wanted(self, scanner: IoScanner) -> None:
        for number, period_s in enumerate(itertools.chain(FIRST_PERIODS_S, itertools.repeat(PERIOD_S))):
            if not self._wanted.is_set():
                break
            cpu_s = time.thread_time()
            found = scanner.scan(self.traced_pids)
            if number:  # the first scan has no rates
                self._post(found)
                period_s = max(period_s, SLEEP_MULTIPLE * (time.thread_time() - cpu_s))
            time.sleep(period_s)
