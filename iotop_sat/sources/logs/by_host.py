"""Splits the text of several hosts by host in one pass, so that reading every host takes linear time.

A host's part may have a few lines too many, as `LogReader` selects the host's own lines from it again.
"""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator

from iotop_sat.sources.logs.hosts import Hosts, ansible_host, prefix_host
from iotop_sat.sources.logs.reports import BANNER
from iotop_sat.sources.logs.rows import count_fractions
from iotop_sat.sources.logs.stamps import Clock
from iotop_sat.sources.logs.text import CHUNK_BYTES
from iotop_sat.sources.spool import Spool

_DOCUMENT = re.compile(r'"sysstat"\s*:|<sysstat\b')
_NODENAME = re.compile(r'nodename"?\s*[:=]\s*"([^"]*)"')
_FIRST_FIELD = re.compile(r'\s*"?([^\s;,"]+)')  # sadf starts each row with the host


class HostParts:
    """Each host's lines of one file, kept in a temporary file."""

    def __init__(self, lines: Iterable[str], hosts: Hosts) -> None:
        """`lines` must have had their markup removed. `hosts` is from a first reading of them."""
        self._spool, self._names = Spool(), set(hosts.names)
        self._extents: dict[str | None, array[int]] = defaultdict(lambda: array("q"))  # offset, size, offset...
        self._host: str | None = None
        self._pending: list[str] = []
        (self._split_by_prefix if hosts.uses_line_prefixes else self._split_by_run)(lines)
        self._switch_to(None)

    def has(self, host: str) -> bool:
        return bool(self._extents[host])

    def chunks(self, host: str) -> Iterator[bytes]:
        extents = self._extents[host]
        for offset, size in zip(extents[::2], extents[1::2]):
            yield self._spool.read(offset, size)

    def _split_by_prefix(self, lines: Iterable[str]) -> None:
        for line in lines:
            if (host := ansible_host(line) or prefix_host(line)) in self._names:
                self._switch_to(host)
            self._add(line)

    def _split_by_run(self, lines: Iterable[str]) -> None:
        header = before = ""
        for line in lines:
            if "Linux" in line and (banner := BANNER.search(line)):
                self._switch_to(banner["host"])
                if Clock().read(before.strip()) and not count_fractions(before.split()):
                    self._add(before)  # a cron job's `date`
            elif "sysstat" in line and _DOCUMENT.search(line):
                self._switch_to(None)
                self._extents.pop(None, None)
            elif "hostname" in line and "interval" in line:
                header = line
            elif (field := _FIRST_FIELD.match(line)) and field[1] in self._names and field[1] != self._host:
                self._switch_to(field[1])
                self._add(header)
            if "nodename" in line and (named := _NODENAME.search(line)):  # it may come at the end of its document
                self._extents[named[1]] += self._extents.pop(None, array("q"))
                self._host = named[1]
            self._add(line)
            before = before if line.isspace() else line

    def _add(self, line: str) -> None:
        self._pending.append(line)
        if len(self._pending) * len(line) > CHUNK_BYTES:
            self._store()

    def _switch_to(self, host: str | None) -> None:
        if host != self._host or host is None:
            self._store()
            self._host = host

    def _store(self) -> None:
        if data := "".join(self._pending).encode():
            self._extents[self._host].extend((self._spool.append(data), len(data)))
        self._pending = []
