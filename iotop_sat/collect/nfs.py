"""NFS mounts as devices, from /proc/PID/mountstats. Reading that sends nothing to a server."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.mounts import Mount, unescaped
from iotop_sat.data.samples import SECTOR_BYTES, Counters

NFS_TYPES = ("nfs", "nfs4")

# Each operation's line has: calls, transmissions, timeouts, bytes sent and received, and then ms queued, in the round
# trip, and in all. That last is what a program waits, and so is the await. See net/sunrpc/stats.c.
_CALLS, _TOTAL_MS = 0, 7
_SERVER_READ, _SERVER_WRITTEN = 4, 5  # on the line of bytes
_SENDS_AT = {"udp": 2}  # on a transport's line; receives come next
_SENDS_AT_IF_CONNECTED = 5
# These should be quick on any server. Locks, copies and the like may fairly take long.
_ABOUT_NAMES = (
    *("GETATTR", "SETATTR", "LOOKUP", "ACCESS", "READLINK", "READDIR", "READDIRPLUS"),
    *("OPEN", "OPEN_NOATTR", "CLOSE", "CREATE", "MKDIR", "RENAME"),
)


class NfsStats(NamedTuple):
    """Since the mount was made. All is booked at completion, so a server that hangs looks idle."""

    counters: Counters  # COMMIT is the flush
    name_calls: int
    name_calls_ms: int
    sends: int  # on its transports, which all the mounts of a server share
    receives: int


def device_names(mounts: Iterable[Mount]) -> dict[str, str]:
    """By `major:minor`. Mounts of one number share their counters, and so are one device."""
    names: dict[str, str] = {}
    for mount in mounts:
        if mount.filesystem in NFS_TYPES and mount.number not in names:
            is_taken = mount.source in names.values()
            names[mount.number] = f"{mount.source}@{mount.point}" if is_taken else mount.source
    return names


def address_of(mount: Mount) -> str | None:
    options = dict(option.partition("=")[::2] for option in mount.options.split(","))
    return options.get("addr")


def _rows(lines: list[str]) -> Iterator[tuple[str, list[int]]]:
    """A transport's row is under the name "xprt", and begins with its sends."""
    for line in lines:
        name, _, rest = line.strip().partition(":")
        words = rest.split()
        if name == "xprt" and words:
            words = words[1 + _SENDS_AT.get(words[0], _SENDS_AT_IF_CONNECTED) :][:2]
        if words and all(word.isascii() and word.isdecimal() and len(word) <= 20 for word in words):
            yield name, list(map(int, words))


def _stats_of(lines: list[str]) -> NfsStats | None:
    rows = list(_rows(lines))
    operations = {name: row for name, row in rows if name.isupper() and len(row) > _TOTAL_MS}
    moved = next((row for name, row in rows if name == "bytes" and len(row) > _SERVER_WRITTEN), None)
    transports = [row for name, row in rows if name == "xprt" and len(row) == 2]
    if moved is None or not operations:
        return None

    def total(names: Iterable[str], field: int) -> int:
        return sum(operations[name][field] for name in names if name in operations)

    reads, writes, commits = ("READ", "READ_PLUS"), ("WRITE",), ("COMMIT",)
    counters = Counters(
        reads=total(reads, _CALLS),
        reads_merged=None,
        read_sectors=moved[_SERVER_READ] // SECTOR_BYTES,
        read_ms=total(reads, _TOTAL_MS),
        writes=total(writes, _CALLS),
        writes_merged=None,
        write_sectors=moved[_SERVER_WRITTEN] // SECTOR_BYTES,
        write_ms=total(writes, _TOTAL_MS),
        weighted_ms=total(reads + writes + commits, _TOTAL_MS),
        flushes=total(commits, _CALLS),
        flush_ms=total(commits, _TOTAL_MS),
    )
    return NfsStats(
        counters,
        name_calls=total(_ABOUT_NAMES, _CALLS),
        name_calls_ms=total(_ABOUT_NAMES, _TOTAL_MS),
        sends=sum(sends for sends, _ in transports),
        receives=sum(receives for _, receives in transports),
    )


def parse_mountstats(text: str, wanted: Mapping[str, str]) -> dict[str, NfsStats]:
    """By device. `wanted` gives the device of each mount point."""
    found = {}
    for block in f"\n{text}".split("\ndevice "):
        heading, _, body = block.partition("\n")
        point, _, kind = heading.partition(" mounted on ")[2].partition(" with fstype ")
        device = wanted.get(unescaped(point))
        if device and kind.startswith("nfs") and (stats := _stats_of(body.split("\n"))):
            found[device] = stats
    return found


def read_mountstats(roots: Roots, wanted: Mapping[str, str]) -> dict[str, NfsStats]:
    return parse_mountstats(read_text(f"{roots.proc}/self/mountstats") or "", wanted) if wanted else {}


def read_counters(roots: Roots, mounts: list[Mount]) -> dict[str, Counters]:
    names = device_names(mounts)
    wanted = {mount.point: names[mount.number] for mount in mounts if mount.number in names}
    return {device: stats.counters for device, stats in read_mountstats(roots, wanted).items()}
