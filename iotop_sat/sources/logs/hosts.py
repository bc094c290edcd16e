"""Selects the lines of one host from input that may contain several, such as the output of pdsh or Ansible."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator

MAX_HOSTS = 2000  # limits the memory used for host names

_NAME = r"[A-Za-z0-9][\w.@-]{0,252}"
# The host prefix of pdsh and clush ("web1: "), docker compose ("web1 | ") and other tools ("[web1] ").
_PREFIX = re.compile(rf"\s*(?:\[({_NAME})\]:?|({_NAME})(?::| +\|))(?: |\t|$)")
# The file name that grep adds when it searches several files.
_FILE_PREFIX = re.compile(r"([\w./-]{1,200}\.[a-z]\w{0,7}):")
_ANSIBLE = re.compile(rf"\s*({_NAME}) \| [A-Z]+ \| rc=\d+ >>")
# Labels in sysstat's output that look like host prefixes.
_LABELS = frozenset({"Device", "avg-cpu", "Time", "Average", "Filesystem"})


class Hosts:
    """Tracks the host names seen so far, and which host is read: the user's choice, or else the first one."""

    def __init__(self, wanted: str | None, in_turn: bool = False) -> None:
        """Read only the `wanted` host. With `in_turn` and no `wanted`, read all hosts of concatenated logs in order."""
        self.wanted, self.in_turn = wanted, in_turn and wanted is None
        self.chosen: str | None = None
        self.uses_line_prefixes = False  # if True, lines are already filtered by host prefix, and banners do not matter
        self._seen_names: dict[str, None] = {}

    @property
    def names(self) -> list[str]:
        return list(self._seen_names)

    def accepts_report(self, host: str | None) -> bool:
        return self.uses_line_prefixes or self.in_turn or self.accepts(host)

    def accepts(self, host: str | None) -> bool:
        """Record the host's name, and return whether its data should be read."""
        if host is None:
            return self.wanted is None
        if len(self._seen_names) < MAX_HOSTS:
            self._seen_names[host] = None
        if self.chosen is None and self.wanted in (None, host, host.partition(".")[0]):
            self.chosen = host
        return host == self.chosen


def _split_prefix(line: str) -> tuple[str | None, str]:
    prefix = _PREFIX.match(line) or _FILE_PREFIX.match(line)
    host = prefix and prefix[prefix.lastindex or 0]
    return (host, line[prefix.end() :] or "\n") if prefix and host not in _LABELS else (None, line)


def prefix_host(line: str) -> str | None:
    return _split_prefix(line)[0]


def ansible_host(line: str) -> str | None:
    heading = _ANSIBLE.match(line)
    return heading[1] if heading else None


def select_host_lines(lines: Iterator[str], hosts: Hosts, is_log_line: Callable[[str], bool]) -> Iterator[str]:
    """Yield the selected host's lines without their prefixes.

    The first line that clearly belongs to a log decides whether the input has host prefixes at all.
    """
    for line in lines:
        host, rest = _split_prefix(line)
        if _ANSIBLE.match(line):
            yield from _filter_ansible_blocks(itertools.chain([line], lines), hosts)
        elif host and not rest.isspace() and is_log_line(rest):
            yield from _filter_by_prefix(itertools.chain([line], lines), hosts)
        else:
            yield line
            if is_log_line(line):
                yield from lines


def _filter_by_prefix(lines: Iterator[str], hosts: Hosts) -> Iterator[str]:
    hosts.uses_line_prefixes = True
    for line in lines:
        host, rest = _split_prefix(line)
        if host is None or hosts.accepts(host):
            yield rest


def _filter_ansible_blocks(lines: Iterator[str], hosts: Hosts) -> Iterator[str]:
    hosts.uses_line_prefixes, is_selected = True, False
    for line in lines:
        if host := ansible_host(line):
            is_selected = hosts.accepts(host)
        elif is_selected or not line:
            yield line
