"""The demo's quiz. Each case starts with a healthy disk, asks what has happened to it, and then explains."""

from __future__ import annotations

import random
from typing import Any

from iotop_sat.sources.demo.hardware import CLOUD, NVME, SATA_SSD, Fault, Hardware
from iotop_sat.sources.demo.scenarios import BACKUP, COMMITTER, FAILURE, HIDDEN, STALL, Step, readers

QUESTION = "Users say that the server is slow. What state is this disk in?"
CHOICES = HEALTHY, SATURATED, SLOW, STALLED, FAILING = ("healthy", "saturated", "slow", "stalled", "failing")
_WRITERS = ("backup_job", "rsync", "reindex", "log_shipper", "video_import")


def _incidents(rng: random.Random) -> list[tuple[Step, Step]]:
    """Return a (healthy step, incident step) pair for each kind of incident. Its caption explains the answer."""

    def reading(*choices: Hardware) -> Step:
        return Step("", rng.choice(choices), readers(1))

    def case(calm: Step, answer: str, explanation: str, **changes: Any) -> tuple[Step, Step]:
        return calm, calm.then(explanation, answer=answer, **changes)

    name = rng.choice(_WRITERS)
    writer, hidden = (each._replace(name=name, unit=f"{name}.service", file=f"{name}.out") for each in (BACKUP, HIDDEN))
    database = Step("", SATA_SSD, (COMMITTER,))
    return [
        case(reading(NVME), HEALTHY, "Util is 100%, but latency is still at its baseline.", tenants=readers(3)),
        case(
            database,
            SATURATED,
            f"Throughput, queue depth and latency all rose together, because of {name}.",
            tenants=(COMMITTER, writer),
        ),
        case(
            database,
            SATURATED,
            f"The queue is full of writes that short-lived {name} processes left in the page cache.",
            tenants=(COMMITTER, hidden),
        ),
        case(reading(CLOUD), SATURATED, "IOPS stopped at its quota, and the queue grew.", tenants=readers(64)),
        case(
            reading(CLOUD, SATA_SSD),
            SLOW,
            "Latency rose with no queue, and throughput fell. No program is at fault.",
            fault=Fault(slowdown_multiple=rng.choice((60, 100, 150))),
        ),
        case(
            reading(CLOUD, SATA_SSD, NVME),
            STALLED,
            "Requests are in flight, and none completes. So latency cannot be measured.",
            fault=STALL,
        ),
        case(
            reading(CLOUD, SATA_SSD),
            FAILING,
            "Latency looks better than ever, but the kernel log shows I/O errors.",
            fault=FAILURE,
        ),
    ]


def cases(seed: int | None) -> list[list[Step]]:
    """Return the 3 steps of each case. Every kind of incident appears once, and all are traced alike."""
    rng = random.Random(seed)
    incidents = _incidents(rng)
    rng.shuffle(incidents)
    return [
        [
            step._replace(is_quiz=True, traced=True)
            for step in (
                calm.then("The disk is healthy so far.", seconds=20),
                incident.asking(QUESTION),
                incident.then(f"The disk is {incident.answer}. {incident.narration}", seconds=3),
            )
        ]
        for calm, incident in incidents
    ]
