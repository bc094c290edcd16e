"""Collects the latest kernel log error for each device. On most hosts only root may read the log."""

from __future__ import annotations

import functools
import os
import re
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.files import Roots, list_directory
from iotop_sat.collect.kmsg import Message, MessageKind, parse_record
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import KERNEL_LOG, KernelLine

MAX_SUBJECTS = 32  # limits the devices that are remembered; the one with the oldest message is dropped first
MAX_RECORDS = 2000  # limits each poll after the first, because a firewall, for example, can log without pause
_RECORD_BYTES = 8192
_ADDRESS = re.compile(r"\d+:\d+:[\d:]+|ata[\d.]+")
_REMOVABLE_DRIVE = re.compile(r"(sr|fd)\d+")  # ignored, because an empty CD or floppy drive fails every read


class _LastError(NamedTuple):
    """The latest error message about a device, and the monotonic time of the last message of each kind."""

    text: str
    at_s: float
    failure_s: float | None = None
    timeout_s: float | None = None
    corruption_s: float | None = None


def _open(roots: Roots) -> int | None:
    try:
        return os.open(f"{roots.dev}/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None


def is_readable(roots: Roots) -> bool:
    if (log := _open(roots)) is not None:
        os.close(log)
    return log is not None


def _disks_at(address: str, roots: Roots) -> list[str]:
    """Return the disks at a SCSI address such as 2:0:1:0, or on an ATA port such as ata3.00.

    qla2xxx leaves the channel, which is always 0, out of the address. A disk's path in sysfs contains both.
    """
    if address.count(":") == 2:
        address = address.replace(":", ":0:", 1)
    directory = f"/{address.partition('.')[0]}/"
    disks = (name for name in list_directory(f"{roots.sys}/block") if name.startswith("sd"))
    return [name for name in disks if directory in os.path.realpath(roots.block(name))]


def _by_disk(messages: Iterable[Message], roots: Roots) -> Iterator[Message]:
    """Replace each subject that is a SCSI address or an ATA port with the name of its disk.

    If several disks share the port, it is not known which had the trouble, so the message is only a remark.
    """
    disks_at = functools.cache(lambda address: _disks_at(address, roots))
    for message in messages:
        if _ADDRESS.fullmatch(message.subject):
            disks = disks_at(message.subject)
            kind = message.kind if len(disks) == 1 else MessageKind.REMARK
            yield from (message._replace(subject=name, kind=kind) for name in disks)
        else:
            yield message


def _new_messages(log: int, max_records: float) -> Iterator[Message]:
    count = 0
    while (count := count + 1) <= max_records:
        try:
            record = os.read(log, _RECORD_BYTES)
        except BrokenPipeError:  # the kernel overwrote some records before they were read
            continue
        except BlockingIOError:
            return
        if not record:
            return
        yield from filter(None, map(parse_record, record.decode(errors="replace").split("\n")))


def _record_message(last_errors: dict[str, _LastError], message: Message, at_s: float) -> None:
    """Store the message as its subject's latest error. A RESET_HISTORY message clears the subject's entry instead."""
    last = last_errors.pop(message.subject, _LastError("", 0))
    if message.kind is MessageKind.RESET_HISTORY or _REMOVABLE_DRIVE.fullmatch(message.subject):
        return
    last_errors[message.subject] = _LastError(
        message.text,
        at_s,
        failure_s=at_s if message.kind is MessageKind.FAILURE else last.failure_s,
        timeout_s=at_s if message.kind is MessageKind.TIMEOUT else last.timeout_s,
        corruption_s=at_s if message.kind is MessageKind.CORRUPTION else last.corruption_s,
    )
    if len(last_errors) > MAX_SUBJECTS:
        del last_errors[next(iter(last_errors))]


def follow_log(roots: Roots) -> Iterator[dict[str, _LastError]]:
    """Read the existing log and then follow it, yielding the latest error for each subject at every step."""
    if (log := _open(roots)) is None:
        return
    last_errors: dict[str, _LastError] = {}
    with open(log, "rb", buffering=0):
        backlog = list(_by_disk(_new_messages(log, max_records=float("inf")), roots))
        # The log's clock drifts from the monotonic clock, by minutes in a year. Drift can only be detected, and
        # corrected, when it puts the newest message in the future.
        ahead_s = max(0.0, backlog[-1].stamp_s - time.monotonic()) if backlog else 0.0
        for message in backlog:
            _record_message(last_errors, message, message.stamp_s - ahead_s)
        del backlog
        while True:
            yield dict(last_errors)
            for message in _by_disk(_new_messages(log, MAX_RECORDS), roots):
                _record_message(last_errors, message, time.monotonic())


class KernelLogReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._poll_task = PollTask(follow_log, (topology.roots,))

    def read(self, sample: ReadContext) -> tuple[KernelLine, ...] | None:
        def age_s(at_s: float | None) -> float | None:
            return None if at_s is None else max(0.0, round(sample.now_s - at_s, 1))

        lines = (
            KernelLine(
                device,
                each.text,
                age_s(each.at_s) or 0,
                *map(age_s, (each.failure_s, each.timeout_s, each.corruption_s)),
            )
            for subject, each in (sample.ask(self._poll_task) or {}).items()
            for device in self._devices_for_subject(subject)
        )
        return tuple(lines) or None

    def _devices_for_subject(self, subject: str) -> list[str]:
        """Return the devices for a message's subject: a name, label, major:minor, NVMe controller or NFS server."""
        topology = self._topology
        if not subject or subject in topology.metadata:
            return [subject]
        if subject in topology.numbers:
            return [topology.numbers[subject]]
        if controller := re.fullmatch(r"nvme(\d+)", subject):
            disks = [name for name, metadata in topology.metadata.items() if metadata.kind in ("disk", "path")]
            paths = [name for name in disks if re.fullmatch(rf"nvme\d+c{controller[1]}n\d+", name)]
            return paths or [name for name in disks if name.startswith(f"{subject}n")]
        labelled = [name for name, metadata in topology.metadata.items() if metadata.label == subject]
        nfs_mounts = [name for name in set(topology.nfs_points.values()) if name.startswith(f"{subject}:")]
        return labelled or nfs_mounts or [subject]


COLLECTOR = Collector(KERNEL_LOG, KernelLogReader)
