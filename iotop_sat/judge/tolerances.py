"""The latency that some programs say they need, and the check of their traced I/O against it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.base.histogram import lower_edge_ms
from iotop_sat.data.traced_io import Operation, TracedIo
from iotop_sat.measure.usage import Usage


class Tolerance(NamedTuple):
    program: str
    process: str  # its process name
    percentile: float | None  # None if a single operation breaks the limit
    limit_ms: float
    consequence: str  # completes a sentence that begins with the program's name, and may go on to the limit
    file: str = ""  # a pattern for the files that the limit applies to
    operations: tuple[Operation, ...] = ("sync",)

    def covers(self, use: TracedIo) -> bool:
        is_own = use.name == self.process and use.operation in self.operations
        return is_own and re.search(self.file, use.file or "") is not None


# From each program's own source, manual or option list, its gravest limit first. docs/how-it-decides.md repeats them.
TOLERANCES = (
    Tolerance("etcd", "etcd", None, 1000, "can lose its leader after"),
    Tolerance("etcd", "etcd", 99, 10, "needs its log synced within", file=r"\.wal$"),
    Tolerance("etcd", "etcd", 99, 25, "needs its commits synced within"),
    Tolerance("ZooKeeper", "java", None, 1000, "warns after", file=r"/version-2/log\.[0-9a-f]+$"),
    Tolerance("CockroachDB", "cockroach", None, 20_000, "ends itself after"),
    Tolerance("Ceph", "ceph-osd", None, 5000, "raises a health warning after", operations=("read", "write", "sync")),
)
PROCESS_NAMES = frozenset(each.process for each in TOLERANCES)


class Breach(NamedTuple):
    """The evidence that a program's I/O broke its own limit. Its fields are JSON keys."""

    program: str
    percentile: float | None
    latency_ms: float  # at that percentile, or else the longest
    limit_ms: float
    consequence: str
    is_fsync: bool
    calls: int
    calls_over: int  # at least this many of `calls` took longer than the limit


def calls_over(use: TracedIo, limit_ms: float) -> int:
    """Return the number of operations that certainly took longer than `limit_ms`."""
    counted = sum(count for bucket, count in use.latencies.buckets if lower_edge_ms(bucket) >= limit_ms)
    return max(counted, use.slowest_ms > limit_ms)


def breaches(usage: Usage) -> Iterator[tuple[Tolerance, Breach]]:
    """Yield each limit that the I/O breaks, in the order of the table."""
    for tolerance in TOLERANCES:
        own = Usage(list(filter(tolerance.covers, usage.uses)))
        over, percentile = sum(calls_over(use, tolerance.limit_ms) for use in own.uses), tolerance.percentile
        if not over:
            continue
        latencies, slowest = own.latencies, max(own.uses, key=lambda use: use.slowest_ms)
        if percentile and (over < policy.MIN_CALLS_OVER_LIMIT or 100 * over <= (100 - percentile) * latencies.requests):
            continue
        latency_ms = min(slowest.slowest_ms, (percentile and latencies.percentile_ms(percentile)) or slowest.slowest_ms)
        is_fsync = slowest.operation == "sync"
        limit = (tolerance.limit_ms, tolerance.consequence)
        yield tolerance, Breach(tolerance.program, percentile, latency_ms, *limit, is_fsync, latencies.requests, over)
