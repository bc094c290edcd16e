"""Parses kernel log messages about block devices. The format is in Documentation/ABI/testing/dev-kmsg."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple


class MessageKind(enum.Enum):
    FAILURE = enum.auto()
    TIMEOUT = enum.auto()
    CORRUPTION = enum.auto()  # a filesystem found that its own metadata is damaged
    REMARK = enum.auto()  # worth quoting, but no problem by itself
    RESET_HISTORY = enum.auto()  # attached, detached or mounted: earlier messages under this name no longer apply


class Message(NamedTuple):
    # A device's name or `major:minor`, a SCSI address, an ATA port, an NVMe controller or an NFS server. Empty if the
    # message is about the whole machine.
    subject: str
    kind: MessageKind
    text: str
    stamp_s: float  # since boot, by a clock that drifts from the monotonic one


FAILURE, TIMEOUT, CORRUPTION, REMARK, RESET_HISTORY = MessageKind
IGNORED = None

# A device may reject discards and the like by design, so only reads, writes and flushes count.
_REQUEST = r"error, dev (?P<subject>[^\s,]+), sector \d+(?: op 0x[012]:| flags |$)"
_NVME = r"^nvme (?P<subject>nvme\d+): "
_SCSI = r"^sd (?P<subject>\d+:\d+:\d+:\d+): "
_ATA = r"^(?P<subject>ata\d+(?:\.\d+)?): "
_XFS = r"^XFS \((?P<subject>[^\s)]+)\): "
_IO_QUEUE = r"[1-9]\d*"  # queue 0 is the admin queue, whose commands are not I/O

# Each row has the driver that prints the message, its kind and its pattern. The first row that matches applies.
PATTERNS: list[tuple[str, MessageKind | None, str]] = [
    # These requests were refused by design, or were wrong in themselves, as a misaligned direct read is.
    ("block", IGNORED, r"(?:not supported|nonblocking retry|invalid|duration limit exceeded) error, dev (?P<subject>)"),
    ("block", TIMEOUT, rf"timeout {_REQUEST}"),
    ("block", FAILURE, _REQUEST),
    ("block", RESET_HISTORY, r"^(?P<subject>\S+): detected capacity change from (?:0 to \d+|\d+ to 0)$"),
    ("buffer cache", FAILURE, r"Buffer I/O error on dev(?:ice)? (?P<subject>[^\s,]+),"),
    ("nvme, nvme-rdma, nvme-tcp", TIMEOUT, rf"{_NVME}I/O .*QID {_IO_QUEUE} timeout(?!, completion polled)"),
    ("nvme-tcp before 6.8", TIMEOUT, rf"{_NVME}queue {_IO_QUEUE}: timeout "),
    ("nvme-fc", TIMEOUT, rf"{_NVME}NVME-FC\{{\d+\.{_IO_QUEUE}\}}: io timeout"),
    ("nvme-core", REMARK, rf"{_NVME}.*(?:controller is down|resetting|not ready|Removing|Disabling|Reconnecting)"),
    ("sd", TIMEOUT, r"\[(?P<subject>sd[a-z]+)\] .*timing out command"),
    ("sd", RESET_HISTORY, r"\[(?P<subject>sd[a-z]+)\] Attached SCSI"),
    # The SCSI layer aborts a command when it times out. Before Linux 5.18, no counter shows that.
    ("mpt3sas, megaraid_sas", TIMEOUT, rf"{_SCSI}.*attempting task abort"),
    ("virtio_scsi", TIMEOUT, r"\[(?P<subject>sd[a-z]+)\] (?:tag#\d+ )?abort$"),
    ("vmw_pvscsi", TIMEOUT, r"\[(?P<subject>sd[a-z]+)\] (?:tag#\d+ )?task abort on host"),
    ("qla2xxx", TIMEOUT, r"^qla2xxx .*Abort command issued nexus=(?P<subject>\d+:\d+:\d+)"),
    ("libata", TIMEOUT, rf"{_ATA}cmd .*Emask 0x\w+ \(timeout\)"),
    ("libata", REMARK, rf"{_ATA}(?:exception Emask|(?:hard|soft) resetting link|disabled?\b)"),
    ("md", REMARK, r"^md/raid\w*:(?P<subject>md\w+): (?:Disk failure on|Cannot continue operation)"),
    ("dm-multipath", REMARK, r"^device-mapper: multipath: (?P<subject>\d+:\d+): Failing path"),
    ("dm-thin", REMARK, r"^device-mapper: thin: (?P<subject>\d+:\d+): switching pool"),
    ("ext4", FAILURE, r"EXT4-fs warning \(device (?P<subject>[^\s)]+)\): ext4_end_bio"),
    ("ext4", RESET_HISTORY, r"^EXT4-fs \((?P<subject>[^\s)]+)\): mounted filesystem"),
    ("jbd2", REMARK, r"^Aborting journal on device (?P<subject>\S+)-\d+\."),
    ("xfs", RESET_HISTORY, rf"{_XFS}Mounting V\d Filesystem"),
    ("xfs", CORRUPTION, rf"{_XFS}(?:Metadata (?:corruption|CRC error) detected|Corruption detected|Internal error)"),
    # Every btrfs message begins with the filesystem's first device, whichever member it is about.
    ("btrfs", REMARK, r"^BTRFS (?!info)\w+ \(device .*\b(?:bdev|on dev) /dev/(?:mapper/)?(?P<subject>[^\s,]+)"),
    ("ext4, btrfs", REMARK, r"^(?:EXT4-fs|BTRFS) (?:error|critical) \(device (?P<subject>[^\s):]+)"),
    (
        "ext4, xfs, f2fs, btrfs",
        REMARK,
        r"^(?:EXT4-fs|XFS|F2FS-fs|BTRFS \w+) \((?:device )?(?P<subject>[^\s):]+).*"
        r"(?:read-?only|[Ss]hut(?:ting)? ?down|I/O [Ee]rror|Corruption|is missing)",
    ),
    ("sunrpc", REMARK, r"^nfs: server (?P<subject>\S+) not responding"),
    ("hung task detector", REMARK, r"^INFO: task (?P<subject>).+:\d+ blocked (?:in I/O wait )?for more than"),
]
_COMPILED_PATTERNS = [(re.compile(pattern), kind) for _, kind, pattern in PATTERNS]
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
