"""Collects the NFS calls other than reads and writes, and detects servers that have stopped replying."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.collect import nfs
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import NFS_CALLS, NfsCalls


class _Backlog(NamedTuple):
    """The calls queued on one group of RPC transports. They can come from any mount in any container."""

    calls: int
    addresses: frozenset[str]
    last_used: tuple[int | None, ...]  # one value per transport, which changes whenever a call completes


def _backlogs(roots: Roots) -> dict[str, _Backlog] | None:
    """Return the backlog of each transport group that has calls queued, or None if sysfs lists no groups.

    The files exist from Linux 5.14. Reading them cannot hang, because an RPC call holds no lock on them while it waits
    for its server.
    """
    switches_dir, found = f"{roots.sys}/kernel/sunrpc/xprt-switches", {}
    switches = [f"{switches_dir}/{name}" for name in list_directory(switches_dir)]
    for switch in switches:
        if calls := number_after("queue_len=", read_text(f"{switch}/xprt_switch_info") or ""):
            transport_dirs = [f"{switch}/{name}" for name in list_directory(switch)]
            addresses = frozenset(filter(None, (read_text(f"{each}/dstaddr") for each in transport_dirs)))
            last_used = tuple(
                number_after("last_used=", read_text(f"{each}/xprt_info") or "") for each in transport_dirs
            )
            found[switch] = _Backlog(calls, addresses, last_used)
    return found if switches else None


@dataclasses.dataclass
class _ServerSilence:
    """Tracks the period since the last reply from one server. The counts are from the start of that period."""

    receives: int
    sends: int
    waiting_since_s: float | None = None

    def silence(self, waiting: int, then_s: float, now_s: float) -> tuple[int, float]:
        """Return the number of unanswered calls, and for how many seconds there have been any.

        `waiting` is the number of calls that have been unanswered since the previous sample, taken at `then_s`.
        """
        self.waiting_since_s = (self.waiting_since_s or then_s) if waiting > 0 else None
        return (0, 0.0) if self.waiting_since_s is None else (waiting, round(now_s - self.waiting_since_s, 1))


class CallReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._last: ReadContext | None = None
        self._backlogs: dict[str, _Backlog] | None = None
        self._quiet: dict[str, _ServerSilence] = {}

    def read(self, sample: ReadContext) -> tuple[NfsCalls, ...] | None:
        before, self._last = self._last or sample, sample
        if not sample.nfs:
            return None
        mounts = {each.devices[0]: each.mount for each in self._topology.filesystems if each.devices}
        servers = {name: nfs.address_of(mounts[name]) or name for name in sample.nfs if name in mounts}
        silences, found = self._silences(servers, before, sample), []
        for name, server in servers.items():
            now, last = sample.nfs[name], before.nfs.get(name, sample.nfs[name])
            calls, calls_ms = now.metadata_calls - last.metadata_calls, now.metadata_calls_ms - last.metadata_calls_ms
            record = NfsCalls(name, server, max(0, calls), max(0, calls_ms), *silences[server])
            if record.calls or record.unanswered:
                found.append(record)
        return tuple(found) or None

    def _silences(
        self, servers: Mapping[str, str], before: ReadContext, now: ReadContext
    ) -> dict[str, tuple[int, float]]:
        """Return (unanswered calls, seconds of silence) for each server."""
        unanswered = self._unanswered_calls()
        was_quiet, self._quiet, silences = self._quiet, {}, {}
        for server in set(servers.values()):
            names = [name for name in servers if servers[name] == server]
            receives, sends = sum(now.nfs[name].receives for name in names), _sends(names, now)
            is_still_quiet = server in was_quiet and was_quiet[server].receives == receives
            self._quiet[server] = quiet = was_quiet[server] if is_still_quiet else _ServerSilence(receives, sends)
            waiting = _sends(names, before) - quiet.sends if unanswered is None else unanswered[server]
            silences[server] = quiet.silence(waiting if is_still_quiet else 0, before.now_s, now.now_s)
        return silences

    def _unanswered_calls(self) -> Counter[str] | None:
        """Count the stalled calls by server address, or return None if sysfs has no data on transports.

        Calls are stalled if their transport group also had calls at the previous sample, and has completed none since.
        """
        before, self._backlogs = self._backlogs or {}, _backlogs(self._topology.roots)
        found = Counter[str]()
        for switch, backlog in (self._backlogs or {}).items():
            if switch in before and before[switch].last_used == backlog.last_used:
                found.update(dict.fromkeys(backlog.addresses, backlog.calls))
        return None if self._backlogs is None else found


def _sends(names: list[str], sample: ReadContext) -> int:
    return max((sample.nfs[name].sends for name in names if name in sample.nfs), default=0)


COLLECTOR = Collector(NFS_CALLS, CallReader)
