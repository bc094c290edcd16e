"""Scanning processes and cgroups while somebody wants to know."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Collection

from iotop_sat.collect.survey import Survey
from iotop_sat.collect.who import WhoScanner  # now, since by the first alarm psutil's disk may be the sick one
from iotop_sat.data.processes import WhoScanned

FIRST_PERIODS_S = (0.5, 1.0, 1.0, 1.0)  # rates need two scans, and the answer should come with the alarm
PERIOD_S = 2.0
REST_FACTOR = 10  # on a host with very many processes, scan for at most a tenth of the time


class WhoWatcher:
    """Owns the scanning thread, which starts when it is first wanted. Any thread may say whether it is."""

    def __init__(self, survey: Survey, post: Callable[[WhoScanned], None]) -> None:
        self.traced_pids: Collection[int] = ()
        self._survey, self._post = survey, post
        self._wanted = threading.Event()
        self._started = threading.Lock()

    def want(self, wanted: bool) -> None:
        if not wanted:
            self._wanted.clear()
            return
        self._wanted.set()
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, name="who", daemon=True).start()

    def _run(self) -> None:
        while self._wanted.wait():
            scanner = WhoScanner(self._survey)
            for number, period_s in enumerate(itertools.chain(FIRST_PERIODS_S, itertools.repeat(PERIOD_S))):
                if not self._wanted.is_set():
                    break
                cpu_s = time.thread_time()
                found = scanner.scan(self.traced_pids)
                if number:  # the first has no rates
                    self._post(found)
                    period_s = max(period_s, REST_FACTOR * (time.thread_time() - cpu_s))
                time.sleep(period_s)
