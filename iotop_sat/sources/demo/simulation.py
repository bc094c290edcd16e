"""Simulates one disk as a closed queueing network, with a fixed random seed and counters like /proc/diskstats."""

from __future__ import annotations

import heapq
import random
from typing import NamedTuple

from iotop_sat.base.units import KIB
from iotop_sat.data.samples import SECTOR_BYTES, Counters
from iotop_sat.sources.demo.hardware import Fault, Hardware, Tenant

THINK_MS = 0.0014  # a thread's pause between one request and the next
# Limit on the requests simulated per interval. A fast device completes too many to simulate each one, so the simulation
# stops at this number and scales the counts up to the whole interval.
MAX_REQUESTS = 5000
FAILED_REQUEST_MS = 0.03  # service time of a failed request, which returns almost at once


class Served(NamedTuple):
    """The requests that one tenant completed in one interval."""

    requests: float
    latencies_ms: list[float]  # only for the requests that were simulated individually
    flush_latencies_ms: list[float]
    service_ms: float = 0.0  # total service time of all the requests, excluding time in the queue
    failed: float = 0.0

    @classmethod
    def nothing(cls) -> Served:
        return cls(requests=0, latencies_ms=[], flush_latencies_ms=[])


class _Thread(NamedTuple):
    """One of a tenant's threads. Its identity does not change when the tenant's thread count does."""

    tenant_name: str
    number: int
    operation: str
    size_bytes: int


_NOT_ISSUED = -1.0


class _Event(NamedTuple):
    """A thread's next event: either its request completes, or it issues a new one."""

    at_ms: float
    thread: _Thread
    issued_ms: float = _NOT_ISSUED
    flush_ms: float = 0.0
    service_ms: float = 0.0
    fails: bool = False

    @property
    def is_in_flight(self) -> bool:
        return self.issued_ms != _NOT_ISSUED


class SimulatedDisk:
    """One device's clock, threads and counters. `SimulatedHost` sets its tenants and advances it."""

    def __init__(self, hardware: Hardware, seed: int) -> None:
        self.hardware = hardware
        self.fault = Fault()
        self._random = random.Random(f"{seed} {hardware.name}")
        self._now_ms = 0.0
        self._quota_ms = 0.0  # when the IOPS quota allowed the last request to start
        self._free_ms = [0.0] * hardware.channels  # when each channel is next free
        self._events: list[_Event] = []
        self._wanted: set[_Thread] = set()
        self._in_flight = 0
        self._totals = dict.fromkeys(Counters._fields, 0.0)
        self._stalled_ms = 0.0

    @property
    def counters(self) -> Counters:
        totals = {**self._totals, "in_flight": self._in_flight}
        return Counters(**{name: int(total) for name, total in totals.items()})

    @property
    def threads(self) -> int:
        return len(self._wanted)

    def set_tenants(self, tenants: tuple[Tenant, ...]) -> None:
        """Replace the workload. A thread that is removed still completes its current request."""
        self._wanted = {
            _Thread(tenant.name, number, tenant.operation, tenant.size_bytes)
            for tenant in tenants
            for number in range(tenant.threads)
        }
        for thread in sorted(self._wanted - {event.thread for event in self._events}, key=repr):
            heapq.heappush(self._events, _Event(self._now_ms + self._random.random() * THINK_MS, thread))

    def advance(self, seconds: float, max_requests: int = MAX_REQUESTS) -> dict[str, Served]:
        """Simulate `seconds` of I/O, and return the completed requests by tenant name."""
        if self.fault.is_stalled:
            self._in_flight += self._issue_all()
            if self._in_flight:
                self._totals["busy_ms"] += 1000 * seconds
            self._stalled_ms += 1000 * seconds
            return {}
        if self._stalled_ms:
            return self._end_stall(seconds)
        start_ms, end_ms = self._now_ms, self._now_ms + 1000 * seconds
        done, busy_ms = self._run_until(end_ms, max_requests)
        scale = 1000 * seconds / (self._now_ms - start_ms)
        self._totals["busy_ms"] += scale * busy_ms
        return self._served(done, scale)

    def _served(self, done: list[_Event], scale: float) -> dict[str, Served]:
        by_tenant: dict[str, list[_Event]] = {}
        for event in done:
            self._account(event, scale)
            by_tenant.setdefault(event.thread.tenant_name, []).append(event)
        return {
            name: Served(
                requests=scale * len(events),
                latencies_ms=[event.at_ms - event.issued_ms for event in events],
                flush_latencies_ms=[event.flush_ms for event in events if event.flush_ms],
                service_ms=scale * sum(event.service_ms + event.flush_ms for event in events),
                failed=scale * sum(event.fails for event in events),
            )
            for name, events in by_tenant.items()
        }

    def _run_until(self, end_ms: float, max_requests: int) -> tuple[list[_Event], float]:
        """Run to `end_ms` or `max_requests`. Return the completed requests, and the ms with any request in flight."""
        events, busy_ms = self._events, 0.0
        done: list[_Event] = []
        while events and events[0].at_ms <= end_ms and len(done) < max_requests:
            event = heapq.heappop(events)
            if self._in_flight:
                busy_ms += event.at_ms - self._now_ms
            self._now_ms = event.at_ms
            if event.is_in_flight:
                self._in_flight -= 1
                done.append(event)
                heapq.heappush(events, _Event(event.at_ms + THINK_MS, event.thread))
            elif event.thread in self._wanted:
                self._in_flight += 1
                heapq.heappush(events, self._issue(event.thread))
        if len(done) < max_requests:
            if self._in_flight:
                busy_ms += end_ms - self._now_ms
            self._now_ms = end_ms
        return done, busy_ms

    def _issue(self, thread: _Thread) -> _Event:
        hardware, rng = self.hardware, self._random
        service_ms = hardware.read_ms if thread.operation == "read" else hardware.write_ms
        service_ms += 1000 * max(0, thread.size_bytes - 16 * KIB) / hardware.channel_bytes_per_s
        fails = self.fault.failing_share > 0 and rng.random() < self.fault.failing_share
        service_ms = FAILED_REQUEST_MS if fails else service_ms * self.fault.slowdown_multiple
        jitter = rng.lognormvariate(-(hardware.sigma**2) / 2, hardware.sigma)
        flush_ms = hardware.flush_ms * jitter if thread.operation == "commit" else 0.0
        first_free_ms = min(self._free_ms)
        is_any_free = first_free_ms <= self._now_ms
        channel = self._free_ms.index(first_free_ms) if is_any_free else rng.randrange(hardware.channels)
        start_ms = max(self._now_ms, self._free_ms[channel])
        if hardware.iops_quota:
            self._quota_ms = max(self._now_ms, self._quota_ms + 1000 / hardware.iops_quota)
            start_ms = max(start_ms, self._quota_ms)
        self._free_ms[channel] = start_ms + service_ms * jitter
        return _Event(self._free_ms[channel] + flush_ms, thread, self._now_ms, flush_ms, service_ms * jitter, fails)

    def _issue_all(self) -> int:
        """Issue a request for every idle thread, so that all are stuck in the stall. Return the number issued."""
        idle = [event for event in self._events if not event.is_in_flight]
        issued = [self._issue(event.thread) for event in idle if event.thread in self._wanted]
        self._events = sorted([event for event in self._events if event.is_in_flight] + issued)
        return len(issued)

    def _account(self, event: _Event, scale: float) -> None:
        totals, latency_ms = self._totals, scale * (event.at_ms - event.issued_ms)
        direction = "read" if event.thread.operation == "read" else "write"
        totals[f"{direction}s"] += scale
        totals[f"{direction}_sectors"] += scale * event.thread.size_bytes / SECTOR_BYTES
        totals[f"{direction}_ms"] += latency_ms
        totals["weighted_ms"] += latency_ms + scale * event.flush_ms
        if event.flush_ms:
            totals["flushes"] += scale
            totals["flush_ms"] += scale * event.flush_ms

    def _end_stall(self, seconds: float) -> dict[str, Served]:
        """Complete every stuck request at the very end of this interval.

        The kernel accounts a request's latency only on completion, so the whole stall is counted in this interval.
        """
        total_latency_ms, self._stalled_ms = self._stalled_ms + 1000 * seconds, 0.0
        done = [event._replace(at_ms=event.issued_ms + total_latency_ms) for event in self._events]
        self._totals["busy_ms"] += 1000 * seconds * bool(done)
        self._events, self._in_flight = [], 0
        return self._served(done, scale=1)
