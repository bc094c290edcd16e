"""A seeded closed queueing network that keeps its counters as the kernel does."""

from __future__ import annotations

import heapq
import random
from typing import NamedTuple

from iotop_sat.base.units import KIB
from iotop_sat.data.samples import SECTOR_BYTES, Counters
from iotop_sat.sources.demo.hardware import Fault, Hardware, Tenant

THINK_MS = 0.002  # between a thread's requests
# A fast device does too much in a second to follow each request, so a stretch of
# this many stands for the whole interval, and its counts are scaled up.
MAX_REQUESTS = 5000
FAILING_MS = 0.03  # a refusal is quick


class Served(NamedTuple):
    """What one tenant got in one interval."""

    requests: float
    latencies_ms: list[float]  # of those that were followed
    flush_latencies_ms: list[float]
    service_ms: float = 0.0  # of all its requests, in a channel
    failed: float = 0.0

    @classmethod
    def nothing(cls) -> Served:
        return cls(requests=0, latencies_ms=[], flush_latencies_ms=[])


class _Thread(NamedTuple):
    """One of a tenant's threads. It stays the same thread when the tenant gains or loses others."""

    tenant_name: str
    number: int
    operation: str
    size_bytes: int


_RESTING = -1.0


class _Event(NamedTuple):
    """The next thing that happens to a thread: its request completes, or it makes a new one."""

    at_ms: float
    thread: _Thread
    issued_ms: float = _RESTING
    flush_ms: float = 0.0
    service_ms: float = 0.0
    fails: bool = False

    @property
    def is_in_flight(self) -> bool:
        return self.issued_ms != _RESTING


class SimulatedDisk:
    """Owns one device's clock, threads and counters. The `Machine` sets its tenants and advances it."""

    def __init__(self, hardware: Hardware, seed: int) -> None:
        self.hardware = hardware
        self.fault = Fault()
        self._random = random.Random(f"{seed} {hardware.name}")
        self._now_ms = 0.0
        self._quota_ms = 0.0  # when the quota let the last request start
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
        """A thread that is no longer wanted ends when its request does."""
        self._wanted = {
            _Thread(tenant.name, number, tenant.operation, tenant.size_bytes)
            for tenant in tenants
            for number in range(tenant.threads)
        }
        for thread in sorted(self._wanted - {event.thread for event in self._events}, key=repr):
            heapq.heappush(self._events, _Event(self._now_ms + self._random.random() * THINK_MS, thread))

    def advance(self, seconds: float, most_requests: int = MAX_REQUESTS) -> dict[str, Served]:
        """By tenant name."""
        if self.fault.is_stalled:
            self._in_flight += self._issue_all()
            if self._in_flight:
                self._totals["busy_ms"] += 1000 * seconds
            self._stalled_ms += 1000 * seconds
            return {}
        if self._stalled_ms:
            return self._end_stall(seconds)
        start_ms, end_ms = self._now_ms, self._now_ms + 1000 * seconds
        done, busy_ms = self._run_until(end_ms, most_requests)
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

    def _run_until(self, end_ms: float, most_requests: int) -> tuple[list[_Event], float]:
        """The requests that completed, and the time for which any was in flight."""
        events, busy_ms = self._events, 0.0
        done: list[_Event] = []
        while events and events[0].at_ms <= end_ms and len(done) < most_requests:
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
        if len(done) < most_requests:
            if self._in_flight:
                busy_ms += end_ms - self._now_ms
            self._now_ms = end_ms
        return done, busy_ms

    def _issue(self, thread: _Thread) -> _Event:
        hardware, chance = self.hardware, self._random
        service_ms = hardware.read_ms if thread.operation == "read" else hardware.write_ms
        service_ms += 1000 * max(0, thread.size_bytes - 16 * KIB) / hardware.channel_bytes_per_s
        fails = self.fault.failing_share > 0 and chance.random() < self.fault.failing_share
        service_ms = FAILING_MS if fails else service_ms * self.fault.times_slower
        luck = chance.lognormvariate(-(hardware.sigma**2) / 2, hardware.sigma)
        flush_ms = hardware.flush_ms * luck if thread.operation == "commit" else 0.0
        channel = chance.randrange(hardware.channels)
        start_ms = max(self._now_ms, self._free_ms[channel])
        if hardware.iops_quota:
            self._quota_ms = max(self._now_ms, self._quota_ms + 1000 / hardware.iops_quota)
            start_ms = max(start_ms, self._quota_ms)
        self._free_ms[channel] = start_ms + service_ms * luck
        return _Event(self._free_ms[channel] + flush_ms, thread, self._now_ms, flush_ms, service_ms * luck, fails)

    def _issue_all(self) -> int:
        """Every thread between requests makes its next one, and is stuck too."""
        resting = [event for event in self._events if not event.is_in_flight]
        issued = [self._issue(event.thread) for event in resting if event.thread in self._wanted]
        self._events = sorted([event for event in self._events if event.is_in_flight] + issued)
        return len(issued)

    def _account(self, event: _Event, scale: float) -> None:
        totals, latency_ms = self._totals, scale * (event.at_ms - event.issued_ms)
        side = "read" if event.thread.operation == "read" else "write"
        totals[f"{side}s"] += scale
        totals[f"{side}_sectors"] += scale * event.thread.size_bytes / SECTOR_BYTES
        totals[f"{side}_ms"] += latency_ms
        totals["weighted_ms"] += latency_ms + scale * event.flush_ms
        if event.flush_ms:
            totals["flushes"] += scale
            totals["flush_ms"] += scale * event.flush_ms

    def _end_stall(self, seconds: float) -> dict[str, Served]:
        """At the very end of the interval. The kernel books a wait only when it ends, so all of it lands here."""
        total_latency_ms, self._stalled_ms = self._stalled_ms + 1000 * seconds, 0.0
        done = [event._replace(at_ms=event.issued_ms + total_latency_ms) for event in self._events]
        self._totals["busy_ms"] += 1000 * seconds * bool(done)
        self._events, self._in_flight = [], 0
        return self._served(done, scale=1)
