"""Parses kernel log messages about block devices. The format is in Documentation/ABI/testing/dev-kmsg."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple


class MessageKind(enum.Enum):
    FAILURE = enum.auto()
    TIMEOUT = enum.auto()
    REMARK = enum.auto()  # worth quoting, but no problem by itself
    RESET_HISTORY = enum.auto()  # attached, detached or mounted: earlier messages under this name no longer apply


class Message(NamedTuple):
    subject: str  # a device's name or `major:minor`, an NVMe controller, or an NFS server
    kind: MessageKind
    text: str
    stamp_s: float  # since boot, by a clock that drifts from the monotonic one


# A device may reject discards and the like by design, so only reads, writes and flushes count.
_REQUEST = r"error, dev (?P<subject>[^\s,]+), sector \d+(?: op 0x[012]:| flags |$)"
# The first matching pattern applies. None means that the message is ignored.
_PATTERNS = {
    r"(?:operation not supported|nonblocking retry) error, dev (?P<subject>)": None,
    rf"timeout {_REQUEST}": MessageKind.TIMEOUT,
    _REQUEST: MessageKind.FAILURE,
    r"Buffer I/O error on dev(?:ice)? (?P<subject>[^\s,]+),": MessageKind.FAILURE,
    r"EXT4-fs warning \(device (?P<subject>[^\s)]+)\): ext4_end_bio": MessageKind.FAILURE,
    r"^nvme (?P<subject>nvme\d+): I/O .*QID [1-9]\d* timeout, (?!completion polled)": MessageKind.TIMEOUT,
    r"\[(?P<subject>sd[a-z]+)\] .*timing out command": MessageKind.TIMEOUT,
    r"^(?P<subject>\S+): detected capacity change from (?:0 to \d+|\d+ to 0)$": MessageKind.RESET_HISTORY,
    r"\[(?P<subject>sd[a-z]+)\] Attached SCSI": MessageKind.RESET_HISTORY,
    r"^(?:EXT4-fs|XFS) \((?P<subject>[^\s)]+)\): (?:mounted filesystem|Ending clean mount)": MessageKind.RESET_HISTORY,
    r"^nvme (?P<subject>nvme\d+): .*(?:controller is down|resetting|not ready|Removing|Disabling|Reconnecting)": (
        MessageKind.REMARK
    ),
    r"^md/raid\w*:(?P<subject>md\w+): Disk failure on": MessageKind.REMARK,
    r"^device-mapper: (?:multipath|thin): (?P<subject>\d+:\d+): (?:Failing path|switching pool)": MessageKind.REMARK,
    r"^Aborting journal on device (?P<subject>\S+)-\d+\.": MessageKind.REMARK,
    r"^(?:EXT4-fs|BTRFS) (?:error|critical) \(device (?P<subject>[^\s):]+)": MessageKind.REMARK,
    r"^(?:EXT4-fs|XFS|F2FS-fs|BTRFS \w+) \((?:device )?(?P<subject>[^\s):]+).*"
    r"(?:read-?only|[Ss]hut(?:ting)? ?down|I/O [Ee]rror|Corruption|is missing)": MessageKind.REMARK,
    r"^nfs: server (?P<subject>\S+) not responding": MessageKind.REMARK,
}
_COMPILED_PATTERNS = [(re.compile(pattern), kind) for pattern, kind in _PATTERNS.items()]
_RECORD = re.compile(r"(?P<priority>\d{1,4}),\d+,(?P<stamp_us>\d{1,20}),[^;]*;(?P<text>.*)")
_MIN_USER_PRIORITY = 8  # priority is facility * 8 + level, and only the kernel logs with facility 0
_MAX_TEXT_CHARS = 200


def parse_record(line: str) -> Message | None:
    """Parse a /dev/kmsg line. Return None if it is not about a device, or was not written by the kernel."""
    record = _RECORD.match(line)
    if record is None or int(record["priority"]) >= _MIN_USER_PRIORITY:
        return None
    text = record["text"][:_MAX_TEXT_CHARS]
    for pattern, kind in _COMPILED_PATTERNS:
        if found := pattern.search(text):
            return Message(found["subject"], kind, text, int(record["stamp_us"]) / 1e6) if kind else None
    return None
