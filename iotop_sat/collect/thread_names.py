"""Finds the kind of thread that does most of a process's I/O, such as a database's compaction threads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from iotop_sat import policy
from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.processes import IoCounts, io_by_thread
from iotop_sat.data.processes import ProcessIo

# Each thread costs a read, so these limit the cost of one scan.
MAX_PROCESSES = 3
MAX_THREADS = 300


def thread_kind(thread_name: str, process_name: str) -> str | None:
    """Return a thread's name without its serial number, or None if it is just named after its process.

    >>> [thread_kind(name, "mysqld") for name in ("rocksdb:low0", "ib_pg_flush-12", "mysqld", "7")]
    ['rocksdb:low', 'ib_pg_flush', None, None]
    """
    kind, plain = (name.rstrip("0123456789").rstrip(" -_:#./") for name in (thread_name, process_name))
    return kind if kind and kind != plain else None


class ThreadScanner:
    """Compares the busiest processes' per-thread counters with those of the previous scan."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._counters: dict[int, dict[str, IoCounts]] = {}

    def main_threads(self, busiest: Sequence[ProcessIo]) -> dict[int, str | None]:
        """Return, by pid, the kind of thread that moved most of the process's bytes since the last call."""
        before, self._counters = self._counters, {}
        for process in busiest[:MAX_PROCESSES]:
            directory = f"{self._roots.proc}/{process.pid}"
            if 1 < len(list_directory(f"{directory}/task")) <= MAX_THREADS:
                self._counters[process.pid] = io_by_thread(directory)
        known = (each for each in busiest if each.pid in before and each.pid in self._counters)
        return {each.pid: self._main_thread(each, before[each.pid]) for each in known}

    def _main_thread(self, process: ProcessIo, before: dict[str, IoCounts]) -> str | None:
        moved_bytes: Counter[str | None] = Counter()
        for thread, counters in self._counters[process.pid].items():
            if (done := counters.since(before.get(thread, IoCounts()))).has_bytes:
                name = read_text(f"{self._roots.proc}/{process.pid}/task/{thread}/comm") or ""
                moved_bytes[thread_kind(name, process.name)] += done.read_bytes + done.write_bytes
        min_bytes = policy.DOMINANT_SHARE * sum(moved_bytes.values())
        return next((kind for kind, count in moved_bytes.items() if count > min_bytes), None)
