"""Scanning processes and cgroups while somebody wants to know."""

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

FIRST_PERIODS_S = (0.5, 1.0, 1.0, 1.0)  # rates need two scans, and the answer should come with the alarm
PERIOD_S = 2.0
REST_FACTOR = 10  # on a host with very many processes, scan for at most a tenth of the time


class ScanThread:
    """Owns the scanning thread, which sleeps until it is wanted. Any thread may say whether it is."""

    def __init__(self, topology: Topology, post: Callable[[ProcessScan], None]) -> None:
        self.traced_pids: Collection[int] = ()
        self._topology, self._post = topology, post
        self._wanted = threading.Event()

    def start(self) -> None:
        """Not when it is first wanted: by then, blocked processes may have taken every pid. Raises StarvedError."""
        start_thread(self._run, "who")

    def want(self, wanted: bool) -> None:
        if wanted:
            self._wanted.set()
        else:
            self._wanted.clear()

    def _run(self) -> None:
        users = Users()
        while self._wanted.wait():
            try:
                self._scan_while_wanted(IoScanner(self._topology, users))
            except (OSError, MemoryError):  # a shortage, which the sampler tells of
                time.sleep(PERIOD_S)

    def _scan_while_wanted(self, scanner: IoScanner) -> None:
        for number, period_s in enumerate(itertools.chain(FIRST_PERIODS_S, itertools.repeat(PERIOD_S))):
            if not self._wanted.is_set():
                break
            cpu_s = time.thread_time()
            found = scanner.scan(self.traced_pids)
            if number:  # the first has no rates
                self._post(found)
                period_s = max(period_s, REST_FACTOR * (time.thread_time() - cpu_s))
            time.sleep(period_s)
