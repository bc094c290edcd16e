"""Incidents for a student to diagnose. Each begins with a calm period, hides its verdict, and then explains it."""

from __future__ import annotations

import random
from collections.abc import Iterator

from iotop_sat.sources.demo.hardware import CLOUD, NVME, SATA_SSD, Fault, Hardware
from iotop_sat.sources.demo.scenarios import BACKUP, COMMITTER, FAILURE, HIDDEN, STALL, Step, readers

QUESTION = "Users complain. Is the disk the problem? If so, what is wrong, and who causes it? Look at w and v too."
_WRITERS = ("backup_job", "rsync", "reindex", "log_shipper", "video_import")


def _incidents(chance: random.Random) -> list[tuple[Step, Step]]:
    """Each calm step, and what it turns into."""

    def reading(*choices: Hardware) -> Step:
        return Step("", chance.choice(choices), readers(1))

    name = chance.choice(_WRITERS)
    writer, hidden = (each._replace(name=name, unit=f"{name}.service", file=f"{name}.out") for each in (BACKUP, HIDDEN))
    database = Step("", SATA_SSD, (COMMITTER,), traced=True)
    fast, capped = reading(NVME), reading(CLOUD)
    slow, hung, failing = reading(CLOUD, SATA_SSD), reading(CLOUD, SATA_SSD, NVME), reading(CLOUD, SATA_SSD)
    return [
        (fast, fast.then("The disk is well. Util is 100%, but the wait is still at its baseline.", tenants=readers(3))),
        (
            database,
            database.then(
                f"Saturated by {name}: throughput, the queue and the wait all rose together.",
                tenants=(COMMITTER, writer),
            ),
        ),
        (
            database,
            database.then(
                f"Saturated by {name}, through the page cache. Only the trace can name it.",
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
                "The device has become slow: the wait rose with no queue, and throughput fell. No program is at fault.",
                fault=Fault(times_slower=chance.choice((60, 100, 150))),
            ),
        ),
        (
            hung,
            hung.then("Stalled: requests are in flight, and none completes. There is no await at all.", fault=STALL),
        ),
        (failing, failing.then("Failing: the wait looks better than ever, but see the kernel's log.", fault=FAILURE)),
    ]


def rounds(seed: int | None) -> Iterator[list[Step]]:
    """Without end. Each kind comes once before any comes again."""
    chance = random.Random(seed)
    while True:
        incidents = _incidents(chance)
        chance.shuffle(incidents)
        for calm, incident in incidents:
            steps = (
                calm.then("All is well so far. Note the wait and the throughput, and then press Enter.", seconds=20),
                incident.asking(QUESTION),
                incident.then(f"{incident.narration} Enter brings another.", seconds=3),
            )
            yield [step._replace(is_quiz=True) for step in steps]
