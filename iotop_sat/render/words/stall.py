"""Text for `judge/rules/stall`, and for the NFS server that does not answer in `judge/rules/nfs`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.nfs import UnresponsiveServer
from iotop_sat.judge.rules.stall import STALLED, Stall
from iotop_sat.render.wording import Words

_DEVICE_NEXT_STEP = (
    "Check dmesg for timeouts and resets, then the path to the device: cable, controller, multipath, or the storage "
    "network. Killing the waiting processes will not help. Avoid starting more I/O on it."
)
_SERVER_NEXT_STEP = (
    "Check the NFS server and the network to it. On a hard mount, programs resume when the server is back. "
    "Do not run `df` or `ls` on the mount, because they hang too."
)


def _claim(stall: Stall | UnresponsiveServer) -> str:
    if isinstance(stall, UnresponsiveServer):
        return f"the NFS server {stall.server} is not answering, with {units.plural(stall.unanswered, 'call')} waiting"
    if stall.in_fits:
        return "requests complete only in bursts, with pauses of a second or more"
    if stall.iops:
        outstanding = units.count(stall.queue_depth if stall.in_flight is None else stall.in_flight)
        return f"about {outstanding} requests are stuck, while others complete at {units.count(stall.iops)} IOPS"
    if stall.in_flight is None and stall.queue_depth:
        return f"the queue depth is {units.queue_depth(stall.queue_depth)}, and no request completes"
    if stall.in_flight is None:
        return "it is busy and no request completes (inferred, because the log has no in-flight count)"
    if stall.in_flight == 1:
        return "1 request is in flight and does not complete"
    return f"{stall.in_flight} requests are in flight and none completes"


WORDS = [
    Words(
        STALLED,
        meaning="requests are in flight and do not complete",
        next_step=lambda stall: _SERVER_NEXT_STEP if isinstance(stall, UnresponsiveServer) else _DEVICE_NEXT_STEP,
        claim=_claim,
    )
]
