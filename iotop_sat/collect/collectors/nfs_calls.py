"""What NFS mounts do besides reading and writing, and the servers that have stopped answering."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping

from iotop_sat.collect import nfs
from iotop_sat.collect.collector import Collector, Sample
from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.survey import Survey
from iotop_sat.data.health import NfsCalls


def _outstanding_calls(roots: Roots) -> Counter[str] | None:
    """By the server's address, from Linux 5.14. These files take no lock that a call can hold.

    A transport's own count is hidden while it is closed, so this is its switch's.
    """
    top, calls = f"{roots.sys}/kernel/sunrpc/xprt-switches", Counter[str]()
    switches = [f"{top}/{name}" for name in names_in(top)]
    for switch in switches:
        if count := number_after("queue_len=", read_text(f"{switch}/xprt_switch_info") or ""):
            addresses = {read_text(f"{switch}/{transport}/dstaddr") for transport in names_in(switch)}
            calls.update(dict.fromkeys(filter(None, addresses), count))
    return calls if switches else None


@dataclasses.dataclass
class _Quiet:
    """The time since a server's last reply was counted."""

    receives: int
    sends: int
    waiting_since_s: float | None = None

    def silence(self, waiting: int, now_s: float) -> tuple[int, float]:
        """The calls that wait, and for how long. It takes two sightings of them, with no reply between."""
        self.waiting_since_s = since_s = (self.waiting_since_s or now_s) if waiting > 0 else None
        return (waiting, round(now_s - since_s, 1)) if since_s is not None and now_s > since_s else (0, 0.0)


class CallReader:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._last: Mapping[str, nfs.NfsStats] = {}
        self._quiet: dict[str, _Quiet] = {}

    def read(self, sample: Sample) -> tuple[NfsCalls, ...] | None:
        before, self._last = self._last, sample.nfs
        if not sample.nfs:
            return None
        mounts = {each.devices[0]: each.mount for each in self._survey.filesystems if each.devices}
        servers = {name: nfs.address_of(mounts[name]) or name for name in sample.nfs if name in mounts}
        silences, found = self._silences(servers, sample), []
        for name, server in servers.items():
            now, last = sample.nfs[name], before.get(name, sample.nfs[name])
            calls, calls_ms = now.name_calls - last.name_calls, now.name_calls_ms - last.name_calls_ms
            record = NfsCalls(name, server, max(0, calls), max(0, calls_ms), *silences[server])
            if record.calls or record.unanswered:
                found.append(record)
        return tuple(found) or None

    def _silences(self, servers: Mapping[str, str], sample: Sample) -> dict[str, tuple[int, float]]:
        outstanding = _outstanding_calls(self._survey.roots)
        before, self._quiet, silences = self._quiet, {}, {}
        for server in set(servers.values()):
            mounts = [sample.nfs[name] for name in servers if servers[name] == server]
            receives, sends = sum(each.receives for each in mounts), max(each.sends for each in mounts)
            is_still_quiet = server in before and before[server].receives == receives
            self._quiet[server] = quiet = before[server] if is_still_quiet else _Quiet(receives, sends)
            waiting = sends - quiet.sends if outstanding is None else outstanding[server]
            silences[server] = quiet.silence(waiting, sample.now_s)
        return silences


COLLECTOR = Collector(key="nfs_calls", record_type=tuple[NfsCalls, ...], reader=CallReader)
