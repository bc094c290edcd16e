"""Keeping hosts apart. One input may hold several, and one is read at a time."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator

MAX_HOSTS = 2000  # that are remembered by name

_NAME = r"[A-Za-z0-9][\w.@-]{0,252}"
# As pdsh, clush, docker compose, and tools with brackets write it.
_PREFIX = re.compile(rf"\s*(?:\[({_NAME})\]:?|({_NAME})(?::| +\|))(?: |\t|$)")
_FILE_PREFIX = re.compile(r"([\w./-]{1,200}\.[a-z]\w{0,7}):")  # as grep writes it for several files
_ANSIBLE = re.compile(rf"\s*({_NAME}) \| [A-Z]+ \| rc=\d+ >>")
_LABELS = frozenset({"Device", "avg-cpu", "Time", "Average", "Filesystem"})  # sysstat's own words before a colon


class Hosts:
    """Owns the names met so far, and the one that is read: the user's choice, or else the first."""

    def __init__(self, wanted: str | None, in_turn: bool = False) -> None:
        """With `in_turn` and no choice, hosts whose logs were put end to end are all read, one after another."""
        self.wanted, self.in_turn = wanted, in_turn and wanted is None
        self.chosen: str | None = None
        self.are_in_prefixes = False  # the lines are then sorted out already, whatever their banners say
        self._seen: dict[str, None] = {}

    @property
    def names(self) -> list[str]:
        return list(self._seen)

    def admits_report(self, host: str | None) -> bool:
        return self.are_in_prefixes or self.in_turn or self.admits(host)

    def admits(self, host: str | None) -> bool:
        if host is None:
            return self.wanted is None
        if len(self._seen) < MAX_HOSTS:
            self._seen[host] = None
        if self.chosen is None and self.wanted in (None, host, host.partition(".")[0]):
            self.chosen = host
        return host == self.chosen


def _split(line: str) -> tuple[str | None, str]:
    prefix = _PREFIX.match(line) or _FILE_PREFIX.match(line)
    host = prefix and prefix[prefix.lastindex or 0]
    return (host, line[prefix.end() :] or "\n") if prefix and host not in _LABELS else (None, line)


def of_one_host(lines: Iterator[str], hosts: Hosts, is_sysstats: Callable[[str], bool]) -> Iterator[str]:
    """Less their prefixes. The first line that is plainly a log's tells whether there are any."""
    for line in lines:
        host, rest = _split(line)
        if _ANSIBLE.match(line):
            yield from _in_blocks(itertools.chain([line], lines), hosts)
        elif host and not rest.isspace() and is_sysstats(rest):
            yield from _by_prefix(itertools.chain([line], lines), hosts)
        else:
            yield line
            if is_sysstats(line):
                yield from lines


def _by_prefix(lines: Iterator[str], hosts: Hosts) -> Iterator[str]:
    hosts.are_in_prefixes = True
    for line in lines:
        host, rest = _split(line)
        if host is None or hosts.admits(host):
            yield rest


def _in_blocks(lines: Iterator[str], hosts: Hosts) -> Iterator[str]:
    hosts.are_in_prefixes, is_admitted = True, False
    for line in lines:
        if heading := _ANSIBLE.match(line):
            is_admitted = hosts.admits(heading[1])
        elif is_admitted or not line:
            yield line
