"""The guided scenarios. A step sets the workload and says where to look; the numbers are the simulation's."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base.units import KIB
from iotop_sat.sources.demo.hardware import CLOUD, NVME, SATA_SSD, SPINNING, Hardware, Tenant


class Step(NamedTuple):
    narration: str
    hardware: Hardware
    tenants: tuple[Tenant, ...]
    seconds: float = 12.0
    stalled: bool = False
    probe: bool = False
    traced: bool = False


def readers(threads: int) -> tuple[Tenant, ...]:
    return (Tenant("app", threads, unit="app.service"),)


_COMMITTER = Tenant("walwriter", threads=1, operation="commit", size_bytes=8 * KIB, unit="postgresql.service")
_BACKUP = Tenant("backup_job", threads=64, operation="write", size_bytes=256 * KIB, unit="backup.service")

FREE_PLAY = Step("Add threads and watch util, then sat. Which of them tells you that it is full?", NVME, readers(1))

SCENARIOS: dict[str, tuple[Step, ...]] = {
    "util": (
        Step("One thread reads an NVMe SSD. Util is already near 100%. Is the disk full?", NVME, readers(1)),
        Step("Four threads. Util cannot rise, but look at IOPS, and at how little the wait moved.", NVME, readers(4)),
        Step("Sixty-four threads, and the same util. Only the multiple shows saturation.", NVME, readers(64)),
    ),
    "knee": (
        Step("One request at a time. This wait is the baseline.", NVME, readers(1)),
        Step("Four at a time: throughput grows almost in step, for almost nothing.", NVME, readers(4)),
        Step("Sixteen: requests begin to meet. Still more throughput, at a price.", NVME, readers(16)),
        Step("Sixty-four: throughput is levelling off, and the wait is not. This is the knee.", NVME, readers(64)),
        Step("Past the knee, more threads buy only waiting.", NVME, readers(256)),
    ),
    "tail": (
        Step("With no queue, p95 sits just above the mean. Here it is measured.", NVME, readers(1), traced=True),
        Step(
            "Some requests now land behind others. Compare p95 with r_await.",
            NVME,
            readers(16),
            seconds=14,
            traced=True,
        ),
        Step(
            "The unlucky wait far longer than the mean, and users notice them.",
            NVME,
            readers(64),
            seconds=14,
            traced=True,
        ),
    ),
    "neighbour": (
        Step("A database commits, one small write and a flush at a time.", SATA_SSD, (_COMMITTER,)),
        Step(
            "A backup starts on the same disk. See who causes, and who waits.",
            SATA_SSD,
            (_COMMITTER, _BACKUP),
            seconds=16,
        ),
        Step("The backup ends. The timeline keeps when it happened.", SATA_SSD, (_COMMITTER,)),
    ),
    "stall": (
        Step("A cloud volume serves two threads.", CLOUD, readers(2)),
        Step(
            "Its network hangs. iostat would now print an await of 0.00.", CLOUD, readers(2), seconds=10, stalled=True
        ),
        Step("It is back, and the whole wait lands in a single interval.", CLOUD, readers(2)),
    ),
    "fsync": (
        Step("A commit waits for the platter. The probe times write and fsync.", SPINNING, (), probe=True),
        Step("A consumer SSD is quick to write, but slow to make it durable.", SATA_SSD, (), probe=True),
        Step("With a protected cache, the flush costs almost nothing.", NVME, (), probe=True),
    ),
}
