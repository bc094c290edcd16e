"""A suite's results: `result.json` in its output folder. docs/formats.md describes it."""

from __future__ import annotations

import json
import os
from typing import NamedTuple, Optional

from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import Histogram
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.storage import codec
from iotop_sat.storage.atomic import write_atomically

FORMAT = "iosat-suite"
VERSION = 1
RESULT_FILE = "result.json"
RECORDING_FILE = "recording.iosat"
MAX_BYTES = 64 << 20

# Hailey's latency classes; one more holds all beyond.
CLASS_EDGES_MS = (0.05, 1, 4, 10, 20, 50, 100, 1000, 2000)


class Run(NamedTuple):
    """One cell of a suite's matrix."""

    test: str
    size_bytes: int
    jobs: int = 1
    depth: int = 1
    rate_iops: Optional[int] = None  # for each job

    @property
    def name(self) -> str:
        size = f"{self.size_bytes // 1024}k"
        rate = f"-rate{self.rate_iops}" if self.rate_iops else ""
        return f"{self.test}-{size}-jobs{self.jobs}-depth{self.depth}{rate}"


class Outcome(NamedTuple):
    run: Run
    iops: float
    bytes_s: float
    mean_ms: float
    min_ms: float
    max_ms: float
    stdev_ms: float
    p95_ms: float
    p99_ms: float
    class_shares_pct: tuple[float, ...]
    histogram: Histogram
    iops_over_time: tuple[tuple[float, float], ...] = ()  # (seconds, IOPS)
    latency_over_time: tuple[tuple[float, float], ...] = ()  # (seconds, mean ms)


class Machine(NamedTuple):
    host: str
    kernel: str
    cpus: Optional[int]
    memory_bytes: int
    fio_version: str
    directory: str
    filesystem: str
    full_pct: Optional[float]
    disks: tuple[DeviceFacts, ...] = ()


class SuiteResult(NamedTuple):
    suite: str
    started_s: float
    seconds: float  # of each run
    file_bytes: int
    planned_runs: int
    machine: Machine
    outcomes: tuple[Outcome, ...] = ()
    failures: tuple[tuple[str, str], ...] = ()  # (run, why)


def write_result(folder: str, result: SuiteResult) -> None:
    document = {"format": FORMAT, "version": VERSION, **codec.encode(result)}
    write_atomically(os.path.join(folder, RESULT_FILE), json.dumps(document).encode() + b"\n", durable=True)


def read_result(folder: str) -> SuiteResult:
    path = os.path.join(folder, RESULT_FILE)
    try:
        with open(path, "rb") as file:
            document = json.loads(file.read(MAX_BYTES))
        if document["format"] == FORMAT and document["version"] > VERSION:
            raise IosatError(f"{path} is from a newer iosat (version {document['version']}); upgrade to read it")
        return codec.decode(SuiteResult, document)
    except OSError as error:
        raise IosatError(f"cannot read {path}: {error.strerror}; name a folder that `iosat bench` wrote") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise IosatError(f"{path} is damaged; fio's own results are beside it, or run the suite again") from None
