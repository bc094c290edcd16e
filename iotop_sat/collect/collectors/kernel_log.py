"""The kernel's last complaint about each device. Most hosts let only root read its log."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.files import Roots
from iotop_sat.collect.kmsg import Message, MessageKind, parse_record
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import KERNEL_LOG, KernelLine

MAX_SUBJECTS = 32
MAX_RECORDS = 2000  # in one look, once the backlog is read: a firewall can log without end
_RECORD_BYTES = 8192
_WITHOUT_MEDIUM = re.compile(r"(sr|fd)\d+")  # an empty drive fails every read


class _Complaint(NamedTuple):
    """The times are monotonic."""

    text: str
    at_s: float
    failure_s: float | None = None
    timeout_s: float | None = None


def _open(roots: Roots) -> int | None:
    try:
        return os.open(f"{roots.dev}/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None


def is_readable(roots: Roots) -> bool:
    if (log := _open(roots)) is not None:
        os.close(log)
    return log is not None


def _new_messages(log: int, most: float) -> Iterator[Message]:
    count = 0
    while (count := count + 1) <= most:
        try:
            record = os.read(log, _RECORD_BYTES)
        except BrokenPipeError:  # some were overwritten before they were read
            continue
        except BlockingIOError:
            return
        if not record:
            return
        yield from filter(None, map(parse_record, record.decode(errors="replace").split("\n")))


def _note(complaints: dict[str, _Complaint], message: Message, at_s: float) -> None:
    last = complaints.pop(message.subject, _Complaint("", 0))
    if message.kind is MessageKind.FRESH_START or _WITHOUT_MEDIUM.fullmatch(message.subject):
        return
    complaints[message.subject] = _Complaint(
        message.text,
        at_s,
        failure_s=at_s if message.kind is MessageKind.FAILURE else last.failure_s,
        timeout_s=at_s if message.kind is MessageKind.TIMEOUT else last.timeout_s,
    )
    if len(complaints) > MAX_SUBJECTS:
        del complaints[next(iter(complaints))]


def follow_log(roots: Roots) -> Iterator[dict[str, _Complaint]]:
    if (log := _open(roots)) is None:
        return
    complaints: dict[str, _Complaint] = {}
    with open(log, "rb", buffering=0):
        backlog = list(_new_messages(log, most=float("inf")))
        # The log's clock drifts, by minutes in a year. Where it is ahead, that at least can be seen.
        ahead_s = max(0.0, backlog[-1].stamp_s - time.monotonic()) if backlog else 0.0
        for message in backlog:
            _note(complaints, message, message.stamp_s - ahead_s)
        del backlog
        while True:
            yield dict(complaints)
            for message in _new_messages(log, MAX_RECORDS):
                _note(complaints, message, time.monotonic())


class KernelLogReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._poll_task = PollTask(follow_log, (topology.roots,))

    def read(self, sample: ReadContext) -> tuple[KernelLine, ...] | None:
        def age_s(at_s: float | None) -> float | None:
            return None if at_s is None else max(0.0, round(sample.now_s - at_s, 1))

        lines = (
            KernelLine(device, each.text, age_s(each.at_s) or 0, age_s(each.failure_s), age_s(each.timeout_s))
            for subject, each in (sample.ask(self._poll_task) or {}).items()
            for device in self._devices_meant_by(subject)
        )
        return tuple(lines) or None

    def _devices_meant_by(self, subject: str) -> list[str]:
        topology = self._topology
        if subject in topology.metadata:
            return [subject]
        if subject in topology.numbers:
            return [topology.numbers[subject]]
        if controller := re.fullmatch(r"nvme(\d+)", subject):
            disks = [name for name, metadata in topology.metadata.items() if metadata.kind in ("disk", "path")]
            paths = [name for name in disks if re.fullmatch(rf"nvme\d+c{controller[1]}n\d+", name)]
            return paths or [name for name in disks if name.startswith(f"{subject}n")]
        return [name for name in set(topology.nfs_points.values()) if name.startswith(f"{subject}:")] or [subject]


COLLECTOR = Collector(KERNEL_LOG, KernelLogReader)
