"""The simulated server, which produces the counters, process scans, traces and kernel log of its disks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from iotop_sat.base.histogram import Histogram
from iotop_sat.base.units import GIB
from iotop_sat.data.events import Event
from iotop_sat.data.health import KERNEL_LOG, KernelLine
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.data.samples import Sample, SystemCounters, Traced
from iotop_sat.data.slides import QueueState
from iotop_sat.data.traced_io import IoTraced, Stages, TracedIo
from iotop_sat.measure.knee import NEAR_PEAK
from iotop_sat.sources.demo.hardware import HARDWARE, Fault, Hardware, Tenant
from iotop_sat.sources.demo.scenarios import Step, readers
from iotop_sat.sources.demo.simulated_bench import NAME, SimulatedBench
from iotop_sat.sources.demo.simulation import MAX_REQUESTS, Served, SimulatedDisk

SEED = 750
FIRST_PID, FLUSHER_PID = 4100, 212
FAST_FORWARD_REQUESTS = 1200  # requests simulated per interval while fast-forwarding; fewer than usual, for speed


def _histogram(latencies_ms: list[float], requests: float) -> Histogram:
    """Return a histogram of the individually simulated latencies, scaled up to a total count of `requests`."""
    sample = Histogram.of(round(latency_ms * 1e6) for latency_ms in latencies_ms)
    scale = requests / len(latencies_ms) if latencies_ms else 0
    buckets = tuple((bucket, round(scale * count)) for bucket, count in sample.buckets)
    return Histogram(buckets, round(scale * sample.total_ns))


def _traced_io(tenant: Tenant, pid: int, result: Served, hardware: Hardware) -> Iterator[TracedIo]:
    latencies = _histogram(result.latencies_ms, result.requests)
    in_device_ns = min(latencies.total_ns, round(result.service_ms * 1e6))
    record = TracedIo(
        device=hardware.name,
        operation="read" if tenant.operation == "read" else "write",
        latencies=latencies,
        moved_bytes=round(result.requests * tenant.size_bytes),
        stages=Stages(latencies.requests, 0, latencies.total_ns - in_device_ns, in_device_ns),
        name=tenant.name,
        pid=None if tenant.is_hidden else pid,
        parent="cron" if tenant.is_hidden else None,
        unit=tenant.unit or None,
        file=f"{hardware.mount}/{tenant.file}" if tenant.file else None,
        writeback=tenant.is_hidden,
        failed=round(result.failed),
    )
    yield record
    if tenant.operation == "commit":
        yield record._replace(operation="sync", moved_bytes=0, stages=Stages(), failed=0)


def _traced(io_records: Sequence[TracedIo], served: dict[str, Served]) -> Traced:
    def latencies_of(operation: str) -> Histogram:
        return Histogram.merged([record.latencies for record in io_records if record.operation == operation])

    flushes = [_histogram(result.flush_latencies_ms, result.requests) for result in served.values()]
    return Traced(latencies_of("read"), latencies_of("write"), Histogram.merged(flushes), latencies_of("sync"))


def _process(tenant: Tenant, pid: int, bytes_per_s: float, device: str) -> ProcessIo:
    if tenant.is_hidden:
        return ProcessIo(
            FLUSHER_PID, "kworker/u8:2+flush", "root", blocked_threads=1, kernel_thread=True, devices=(device,)
        )
    is_reader = tenant.operation == "read"
    return ProcessIo(
        pid=pid,
        name=tenant.name,
        user="demo",
        command=tenant.name,
        unit=tenant.unit or None,
        read_bytes_per_s=bytes_per_s if is_reader else 0.0,
        write_bytes_per_s=0.0 if is_reader else bytes_per_s,
        blocked_threads=tenant.threads,
        devices=(device,),
        inferred=False,
    )


def _queue(disk: SimulatedDisk, served: dict[str, Served], seconds: float) -> QueueState:
    slots, all_served = disk.hardware.channels, served.values()
    if disk.fault.is_stalled:
        stuck = disk.counters.in_flight or 0
        return QueueState(waiting=max(0, stuck - slots), busy=min(stuck, slots), slots=slots, done_per_s=0)
    service_ms = sum(result.service_ms for result in all_served)
    busy, quota = min(slots, service_ms / seconds / 1000), disk.hardware.iops_quota
    done_per_s = sum(result.requests for result in all_served) / seconds
    return QueueState(
        waiting=max(0, disk.threads - busy),
        busy=busy,
        slots=slots,
        done_per_s=done_per_s,
        failed_per_s=sum(result.failed for result in all_served) / seconds,
        is_at_quota=quota is not None and done_per_s >= NEAR_PEAK * quota,
    )


class SimulatedHost:
    """Holds the simulated disks and their clock, and produces a sample for each interval of a step's workload."""

    def __init__(self, started_s: float, post: Callable[[Event], None]) -> None:
        self.loads = SimulatedBench(post)
        self.queue: QueueState | None = None  # the queue of the disk that the current step uses
        self.kernel_line: KernelLine | None = None
        self._disks = {hardware: SimulatedDisk(hardware, SEED) for hardware in HARDWARE}
        self._started_s, self._clock_s = started_s, 0.0
        for disk in self._disks.values():  # run a light load first, so that each disk has an average latency since boot
            disk.set_tenants(readers(1))
            disk.advance(3, FAST_FORWARD_REQUESTS)
            disk.set_tenants(())
            disk.advance(0.1)

    def sample(self) -> Sample:
        counters = {hardware.name: disk.counters for hardware, disk in self._disks.items()}
        return Sample(monotonic_s=self._clock_s, wall_s=self._started_s + self._clock_s, counters=counters)

    def sample_after(self, seconds: float, step: Step, is_traced: bool, is_fast_forward: bool) -> Sample:
        self._clock_s += seconds
        traced, io_records, processes = {}, list[TracedIo](), []
        for hardware, disk in self._disks.items():
            tenants = self._tenants_on(hardware, step)
            disk.fault = step.fault if hardware is step.hardware else Fault()
            disk.set_tenants(tenants)
            served = disk.advance(seconds, FAST_FORWARD_REQUESTS if is_fast_forward else MAX_REQUESTS)
            disk_records = list[TracedIo]()
            for pid, tenant in enumerate((each for each in tenants if each.threads), FIRST_PID):
                result = served.get(tenant.name, Served.nothing())
                processes.append(_process(tenant, pid, result.requests * tenant.size_bytes / seconds, hardware.name))
                if is_traced and result.requests:
                    disk_records += _traced_io(tenant, pid, result, hardware)
            if is_traced:
                traced[hardware.name] = _traced(disk_records, served)
                io_records += disk_records
            if hardware is step.hardware:
                self.queue = _queue(disk, served, seconds)
                self._log_failures(hardware, seconds)
            if self.loads.tenant in tenants:
                self.loads.advance(served.get(NAME), seconds)
        return self.sample()._replace(
            system=SystemCounters(dirty_bytes=2 * GIB if any(each.is_hidden for each in step.tenants) else None),
            events=(ProcessScan(tuple(processes)), *([IoTraced(tuple(io_records))] if is_traced else [])),
            traced=traced,
            records={KERNEL_LOG.key: (self.kernel_line,)} if self.kernel_line else {},
        )

    def _tenants_on(self, hardware: Hardware, step: Step) -> tuple[Tenant, ...]:
        """Return the programs that use `hardware`. The step's own programs pause while a sweep runs on that disk."""
        loads = self.loads
        bench_tenants = (loads.tenant,) if loads.tenant and hardware is loads.hardware else ()
        is_in_use = hardware is step.hardware and not (bench_tenants and loads.running == "sweep")
        return (step.tenants if is_in_use else ()) + bench_tenants

    def _log_failures(self, hardware: Hardware, seconds: float) -> None:
        if self.queue and self.queue.failed_per_s:
            text = f"I/O error, dev {hardware.name}, sector {round(self._clock_s * 7919) * 8}"
            self.kernel_line = KernelLine(hardware.name, text, age_s=0, failure_age_s=0)
        elif line := self.kernel_line:
            self.kernel_line = line._replace(age_s=line.age_s + seconds, failure_age_s=line.age_s + seconds)
