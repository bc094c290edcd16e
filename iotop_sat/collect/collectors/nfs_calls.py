"""What NFS mounts do besides reading and writing, and the servers that have stopped answering."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect import nfs
from iotop_sat.collect.collector import Collector, Sample
from iotop_sat.collect.errands import Errand
from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.survey import Survey
from iotop_sat.data.health import NfsCalls


class _Silence(NamedTuple):
    unanswered: int = 0
    seconds: float = 0.0


class _LastReply(NamedTuple):
    receives: int
    sends: int
    waiting_since_s: float | None


def _outstanding_calls(roots: Roots) -> Counter[str] | None:
    """By the server's address. Linux tells this from 5.14. A transport's own count is hidden while it is closed."""
    top, found = f"{roots.sys}/kernel/sunrpc/xprt-switches", Counter[str]()
    switches = [f"{top}/{name}" for name in names_in(top)]
    for switch in switches:
        if count := number_after("queue_len=", read_text(f"{switch}/xprt_switch_info") or ""):
            addresses = {read_text(f"{switch}/{transport}/dstaddr") for transport in names_in(switch)}
            found.update(dict.fromkeys(filter(None, addresses), count))
    return found if switches else None


def follow_servers(points: tuple[tuple[str, str], ...], roots: Roots) -> Iterator[dict[str, _Silence]]:
    """`points` are mount points with their servers' addresses. A server is silent while calls wait and none ends."""
    last: dict[str, _LastReply] = {}
    while True:
        outstanding, now_s, silences = _outstanding_calls(roots), time.monotonic(), {}
        stats = nfs.read_mountstats(roots, {point: point for point, _ in points}) if outstanding != Counter() else {}
        before, last = last, {}
        for address in {address for point, address in points if point in stats}:
            mounts = [stats[point] for point, server in points if server == address and point in stats]
            reply = _LastReply(sum(each.receives for each in mounts), max(each.sends for each in mounts), None)
            sends = reply.sends
            if address in before and before[address].receives == reply.receives:
                reply = before[address]
            waiting = sends - reply.sends if outstanding is None else outstanding[address]
            since_s = (reply.waiting_since_s or now_s) if waiting > 0 else None
            last[address] = reply._replace(waiting_since_s=since_s)
            if since_s is not None and now_s > since_s:
                silences[address] = _Silence(waiting, round(now_s - since_s, 1))
        yield silences


class CallReader:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._last: Mapping[str, nfs.NfsStats] = {}

    def read(self, sample: Sample) -> tuple[NfsCalls, ...] | None:
        before, self._last = self._last, sample.nfs
        if not sample.nfs:
            return None
        mounts = {each.devices[0]: each.mount for each in self._survey.filesystems if each.devices}
        servers = {name: nfs.address_of(mounts[name]) or name for name in sample.nfs if name in mounts}
        points = tuple((mounts[name].point, server) for name, server in servers.items())
        silences = sample.ask(Errand(follow_servers, (points, self._survey.roots), cpu_share=0.03)) or {}
        found = []
        for name, server in servers.items():
            now, last = sample.nfs[name], before.get(name, sample.nfs[name])
            calls, calls_ms = now.name_calls - last.name_calls, now.name_calls_ms - last.name_calls_ms
            silence = silences.get(server, _Silence()) if now.receives == last.receives else _Silence()
            if calls > 0 or silence.unanswered:
                found.append(NfsCalls(name, server, max(0, calls), max(0, calls_ms), *silence))
        return tuple(found) or None


COLLECTOR = Collector(key="nfs_calls", record_type=tuple[NfsCalls, ...], reader=CallReader)
