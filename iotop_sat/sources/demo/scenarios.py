"""The guided scenarios. Each step sets a workload and a caption, and the simulation produces the measurements."""

from __future__ import annotations

from typing import Any, NamedTuple

from iotop_sat.base.units import KIB
from iotop_sat.data.slides import Experiment
from iotop_sat.sources.demo.hardware import CLOUD, NVME, SATA_SSD, SPINNING, Fault, Hardware, Tenant


class Step(NamedTuple):
    narration: str
    hardware: Hardware
    tenants: tuple[Tenant, ...]
    # Simulated time that the step needs to show its effect. If the user continues sooner, the rest is fast-forwarded.
    seconds: float = 12.0
    fault: Fault = Fault()
    traced: bool = False
    is_question: bool = False
    experiment: Experiment | None = None
    is_quiz: bool = False  # hides the queue picture and results, showing only what a real server would
    answer: str | None = None  # in the quiz, the right choice

    def then(self, narration: str, **changes: Any) -> Step:
        """Return a copy of this step with a new caption and any `changes`, and with the verdict shown."""
        return self._replace(narration=narration, is_question=False, **changes)

    def asking(self, question: str, **changes: Any) -> Step:
        """Return a copy of this step that asks `question` and hides the verdict."""
        return self.then(question, **changes)._replace(is_question=True)


def readers(threads: int) -> tuple[Tenant, ...]:
    return (Tenant("app", threads, unit="app.service", file="app.db"),)


COMMITTER = Tenant("walwriter", 1, "commit", size_bytes=8 * KIB, unit="postgresql.service", file="pg/wal")
BACKUP = Tenant("backup_job", 64, "write", size_bytes=256 * KIB, unit="backup.service", file="backup.tar")
HIDDEN = Tenant("export", 64, "write", size_bytes=256 * KIB, unit="cron.service", file="export.csv", is_hidden=True)
STALL, FAILURE = Fault(is_stalled=True), Fault(failing_share=0.6)

_ONE_THREAD = Step("", NVME, readers(1), experiment="threads")
_DATABASE = Step("A database commits: one small write and one flush at a time.", SATA_SSD, (COMMITTER,))
FREE_PLAY = _ONE_THREAD.then(
    "Add threads with +, and change the disk with d. Watch util, and then latency. Which one shows the limit?"
)


def _util() -> list[Step]:
    return [
        _ONE_THREAD.asking("One thread reads an NVMe SSD, and util is 99%. How much more work can this disk do?"),
        _ONE_THREAD.then("4 threads get 4 times the IOPS, at the same latency.", tenants=readers(4)),
        _ONE_THREAD.then(
            "64 threads get 18 times the IOPS, at the same util. Only latency shows saturation.", tenants=readers(64)
        ),
    ]


def _knee() -> list[Step]:
    return [
        _ONE_THREAD.asking("One request at a time: this latency is the baseline. How many threads would you use?"),
        _ONE_THREAD.then("4 threads: 4 times the throughput, at the same latency.", tenants=readers(4)),
        _ONE_THREAD.then("18 threads: every slot is busy, but no request has to wait yet.", tenants=readers(18)),
        _ONE_THREAD.then(
            "64 threads: no slot is free, so the others wait. Throughput stays the same.", tenants=readers(64)
        ),
        _ONE_THREAD.then(
            "256 threads get no more throughput. Past the knee, at 18, latency grows and throughput does not.",
            tenants=readers(256),
        ),
    ]


def _tail() -> list[Step]:
    calm = Step("", NVME, readers(1), seconds=14, traced=True, experiment="tail")
    return [
        calm.asking("With no queue, p95 is just above the mean. If the mean triples, what will p95 do?"),
        calm.then("Some requests now wait behind others. p95 has grown more than the mean.", tenants=readers(27)),
        calm.then(
            "The slowest 5% of requests now take far longer than the mean, and users notice them.", tenants=readers(54)
        ),
    ]


def _neighbour() -> list[Step]:
    loaded = _DATABASE._replace(tenants=(COMMITTER, BACKUP))
    return [
        _DATABASE,
        loaded.asking("Commits have become slow. Is that the database's fault?"),
        loaded.then("No. A backup shares the disk: it causes the queue, and the database waits.", seconds=6),
        _DATABASE.then("The backup ends. The chart and the events still show when it ran."),
    ]


def _hidden() -> list[Step]:
    loaded = _DATABASE._replace(tenants=(COMMITTER, HIDDEN))
    return [
        _DATABASE,
        loaded.asking("The disk is busy with writes, but no process writes much. Who is writing?"),
        loaded.then(
            "Programs write to memory, and the kernel writes to the disk later. By then the writer has exited.",
            seconds=6,
        ),
        loaded.then("As root, iosat traces each page back to the program that wrote it.", traced=True, seconds=8),
    ]


def _stall() -> list[Step]:
    calm = Step("A cloud volume serves two threads.", CLOUD, readers(2))
    return [
        calm,
        calm.asking(
            "Its network hangs, and nothing completes. What await does iostat print now?", fault=STALL, seconds=6
        ),
        calm.then(
            "iostat prints 0.00, as if the disk were healthy. iosat prints a dash, and counts the stuck requests.",
            fault=STALL,
            seconds=4,
        ),
        calm.then(
            "The volume is back. Latency is counted only when a request ends, so the stall shows as one tall spike."
        ),
    ]


def _failing() -> list[Step]:
    calm = Step("A program reads from an SSD.", SATA_SSD, readers(1))
    return [
        calm,
        calm.asking("Now IOPS have doubled, and latency has halved. Is that good news?", fault=FAILURE, seconds=8),
        calm.then(
            "No. Most requests fail, and failed requests return at once. The disk counters do not show failures.",
            fault=FAILURE,
            traced=True,
        ),
    ]


def _fsync() -> list[Step]:
    def committing(narration: str, hardware: Hardware) -> Step:
        return Step(narration, hardware, (COMMITTER,), traced=True, experiment="commits")

    question = "A commit waits until its data is safe on the disk. How many can one connection make in a second?"
    return [
        Step(question, SPINNING, (), seconds=2, is_question=True),
        committing("On a hard disk, each commit waits for the disk to turn.", SPINNING),
        committing("A consumer SSD is quick to write, but slow to make the write safe.", SATA_SSD),
        committing(
            "If the cache survives a power cut, a flush costs almost nothing. "
            "A disk that ignores flushes is just as fast, and loses data.",
            NVME,
        ),
    ]


SCENARIOS = {
    "util": _util(),
    "knee": _knee(),
    "tail": _tail(),
    "neighbour": _neighbour(),
    "stall": _stall(),
    "fsync": _fsync(),
    "hidden": _hidden(),
    "failing": _failing(),
}
