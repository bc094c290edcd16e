"""What the kernel's log says of block devices. Documentation/ABI/testing/dev-kmsg has the format."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple


class Tidings(enum.Enum):
    FAILURE = enum.auto()
    TIMEOUT = enum.auto()
    REMARK = enum.auto()  # worth quoting, but no problem by itself
    FRESH_START = enum.auto()  # what was said before was of an earlier device with this name


class Message(NamedTuple):
    subject: str  # a device's name or `major:minor`, an NVMe controller, or an NFS server
    tidings: Tidings
    text: str
    stamp_s: float  # since boot, by a clock that drifts from the monotonic one


# A device may refuse discards and the like by design, so only reads, writes and flushes count.
_REQUEST = r"error, dev (?P<subject>[^\s,]+), sector \d+(?: op 0x[012]:| flags |$)"
# The first that matches decides.
_PATTERNS = {
    r"(?:operation not supported|nonblocking retry) error, dev (?P<subject>)": None,
    rf"timeout {_REQUEST}": Tidings.TIMEOUT,
    _REQUEST: Tidings.FAILURE,
    r"Buffer I/O error on dev(?:ice)? (?P<subject>[^\s,]+),": Tidings.FAILURE,
    r"EXT4-fs warning \(device (?P<subject>[^\s)]+)\): ext4_end_bio": Tidings.FAILURE,
    r"^nvme (?P<subject>nvme\d+): I/O .*QID [1-9]\d* timeout, (?!completion polled)": Tidings.TIMEOUT,
    r"\[(?P<subject>sd[a-z]+)\] .*timing out command": Tidings.TIMEOUT,
    r"^(?P<subject>\S+): detected capacity change from (?:0 to \d+|\d+ to 0)$": Tidings.FRESH_START,
    r"\[(?P<subject>sd[a-z]+)\] Attached SCSI": Tidings.FRESH_START,
    r"^(?:EXT4-fs|XFS) \((?P<subject>[^\s)]+)\): (?:mounted filesystem|Ending clean mount)": Tidings.FRESH_START,
    r"^nvme (?P<subject>nvme\d+): .*(?:controller is down|resetting|not ready|Removing|Disabling|Reconnecting)": (
        Tidings.REMARK
    ),
    r"^md/raid\w*:(?P<subject>md\w+): Disk failure on": Tidings.REMARK,
    r"^device-mapper: (?:multipath|thin): (?P<subject>\d+:\d+): (?:Failing path|switching pool)": Tidings.REMARK,
    r"^Aborting journal on device (?P<subject>\S+)-\d+\.": Tidings.REMARK,
    r"^(?:EXT4-fs|BTRFS) (?:error|critical) \(device (?P<subject>[^\s):]+)": Tidings.REMARK,
    r"^(?:EXT4-fs|XFS|F2FS-fs|BTRFS \w+) \((?:device )?(?P<subject>[^\s):]+).*"
    r"(?:read-?only|[Ss]hut(?:ting)? ?down|I/O [Ee]rror|Corruption|is missing)": Tidings.REMARK,
    r"^nfs: server (?P<subject>\S+) not responding": Tidings.REMARK,
}
_RULES = [(re.compile(pattern), tidings) for pattern, tidings in _PATTERNS.items()]
_RECORD = re.compile(r"(?P<priority>\d{1,4}),\d+,(?P<stamp_us>\d{1,20}),[^;]*;(?P<text>.*)")
_LEAST_USER_PRIORITY = 8  # the facility is above the level's three bits, and only the kernel's is 0
_MAX_TEXT = 200


def parse_record(line: str) -> Message | None:
    """None for a line that is about no device, or is not the kernel's own."""
    record = _RECORD.match(line)
    if record is None or int(record["priority"]) >= _LEAST_USER_PRIORITY:
        return None
    text = record["text"][:_MAX_TEXT]
    for pattern, tidings in _RULES:
        if found := pattern.search(text):
            return Message(found["subject"], tidings, text, int(record["stamp_us"]) / 1e6) if tidings else None
    return None
