"""Presents NFS mounts as devices, using /proc/PID/mountstats. Reading that file sends nothing to a server."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.mounts import Mount, unescaped
from iotop_sat.data.samples import SECTOR_BYTES, Counters

NFS_TYPES = ("nfs", "nfs4")

# Each operation's line has: calls, transmissions, timeouts, bytes sent, bytes received, queued ms, round-trip ms and
# total ms. The total is how long a program waits, so it is used as the latency. See net/sunrpc/stats.c.
_CALLS, _TOTAL_MS = 0, 7
_SERVER_READ, _SERVER_WRITTEN = 4, 5  # indexes in the "bytes:" line
_SENDS_INDEX = {"udp": 2}  # index of the send count in an "xprt:" line; the receive count follows it
_DEFAULT_SENDS_INDEX = 5
# Metadata operations, which should be fast on any server. Locks and copies are left out: they can be slow by design.
_METADATA_OPERATIONS = (
    *("GETATTR", "SETATTR", "LOOKUP", "ACCESS", "READLINK", "READDIR", "READDIRPLUS"),
    *("OPEN", "OPEN_NOATTR", "CLOSE", "CREATE", "MKDIR", "RENAME"),
)


class NfsStats(NamedTuple):
    """Totals since the mount was made. Calls are accounted on completion, so a hung server appears idle."""

    counters: Counters  # NFS COMMIT calls are counted as flushes
    metadata_calls: int
    metadata_calls_ms: int
    sends: int  # summed over the mount's transports, which all mounts of a server share
    receives: int


def device_names(mounts: Iterable[Mount]) -> dict[str, str]:
    """Return NFS device names by `major:minor`. Mounts with the same number share counters, so they are one device."""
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
    """Yield (label, numbers) for each numeric line. A transport line yields ("xprt", [sends, receives])."""
    for line in lines:
        name, _, rest = line.strip().partition(":")
        words = rest.split()
        if name == "xprt" and words:
            words = words[1 + _SENDS_INDEX.get(words[0], _DEFAULT_SENDS_INDEX) :][:2]
        if words and all(word.isascii() and word.isdecimal() and len(word) <= 20 for word in words):
            yield name, list(map(int, words))


def _stats_of(lines: list[str]) -> NfsStats | None:
    rows = list(_rows(lines))
    operations = {name: row for name, row in rows if name.isupper() and len(row) > _TOTAL_MS}
    byte_counts = next((row for name, row in rows if name == "bytes" and len(row) > _SERVER_WRITTEN), None)
    transports = [row for name, row in rows if name == "xprt" and len(row) == 2]
    if byte_counts is None or not operations:
        return None

    def total(names: Iterable[str], field: int) -> int:
        return sum(operations[name][field] for name in names if name in operations)

    reads, writes, commits = ("READ", "READ_PLUS"), ("WRITE",), ("COMMIT",)
    counters = Counters(
        reads=total(reads, _CALLS),
        reads_merged=None,
        read_sectors=byte_counts[_SERVER_READ] // SECTOR_BYTES,
        read_ms=total(reads, _TOTAL_MS),
        writes=total(writes, _CALLS),
        writes_merged=None,
        write_sectors=byte_counts[_SERVER_WRITTEN] // SECTOR_BYTES,
        write_ms=total(writes, _TOTAL_MS),
        weighted_ms=total(reads + writes + commits, _TOTAL_MS),
        flushes=total(commits, _CALLS),
        flush_ms=total(commits, _TOTAL_MS),
    )
    return NfsStats(
        counters,
        metadata_calls=total(_METADATA_OPERATIONS, _CALLS),
        metadata_calls_ms=total(_METADATA_OPERATIONS, _TOTAL_MS),
        sends=sum(sends for sends, _ in transports),
        receives=sum(receives for _, receives in transports),
    )


def parse_mountstats(text: str, wanted: Mapping[str, str]) -> dict[str, NfsStats]:
    """Return the statistics by device name. `wanted` maps each mount point of interest to its device name."""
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
