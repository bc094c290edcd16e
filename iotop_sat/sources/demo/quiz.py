"""The demo's quiz. Each round shows a healthy disk, then an incident with the verdict hidden, then the answer."""

from __future__ import annotations

import random
from collections.abc import Iterator

from iotop_sat.sources.demo.hardware import CLOUD, NVME, SATA_SSD, Fault, Hardware
from iotop_sat.sources.demo.scenarios import BACKUP, COMMITTER, FAILURE, HIDDEN, STALL, Step, readers

QUESTION = "Users complain. Is the disk the problem? If so, what is wrong, and who causes it? Keys w and v show more."
_WRITERS = ("backup_job", "rsync", "reindex", "log_shipper", "video_import")


def _incidents(rng: random.Random) -> list[tuple[Step, Step]]:
    """Return a (healthy step, incident step) pair for each kind of incident."""

    def reading(*choices: Hardware) -> Step:
        return Step("", rng.choice(choices), readers(1))

    name = rng.choice(_WRITERS)
    writer, hidden = (each._replace(name=name, unit=f"{name}.service", file=f"{name}.out") for each in (BACKUP, HIDDEN))
    database = Step("", SATA_SSD, (COMMITTER,), traced=True)
    fast, capped = reading(NVME), reading(CLOUD)
    slow, hung, failing = reading(CLOUD, SATA_SSD), reading(CLOUD, SATA_SSD, NVME), reading(CLOUD, SATA_SSD)
    return [
        (
            fast,
            fast.then("The disk is healthy. Util is 100%, but latency is still at its baseline.", tenants=readers(3)),
        ),
        (
            database,
            database.then(
                f"Saturated by {name}: throughput, queue depth and latency all rose together.",
                tenants=(COMMITTER, writer),
            ),
        ),
        (
            database,
            database.then(
                f"Saturated by {name}, through the page cache. Only tracing can find this writer.",
                tenants=(COMMITTER, hidden),
            ),
        ),
        (
            capped,
            capped.then(
                "Saturated at a quota: IOPS stopped at a round number, and the queue grew.", tenants=readers(64)
            ),
        ),
        (
            slow,
            slow.then(
                "The device is slow: latency rose with no queue, and throughput fell. No program is at fault.",
                fault=Fault(slowdown_multiple=rng.choice((60, 100, 150))),
            ),
        ),
        (
            hung,
            hung.then(
                "Stalled: requests are in flight, and none completes. So latency cannot be measured.", fault=STALL
            ),
        ),
        (
            failing,
            failing.then(
                "Failing: latency looks better than ever, but the kernel log shows I/O errors.", fault=FAILURE
            ),
        ),
    ]


def rounds(seed: int | None) -> Iterator[list[Step]]:
    """Yield the 3 steps of each round, forever. Every kind of incident appears once before any is repeated."""
    rng = random.Random(seed)
    while True:
        incidents = _incidents(rng)
        rng.shuffle(incidents)
        for calm, incident in incidents:
            steps = (
                calm.then(
                    "The disk is healthy so far. Note its latency and throughput, and then press Enter.", seconds=20
                ),
                incident.asking(QUESTION),
                incident.then(f"{incident.narration} Press Enter for the next case.", seconds=3),
            )
            yield [step._replace(is_quiz=True) for step in steps]
