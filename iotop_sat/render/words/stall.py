"""Words for `judge/rules/stall`, and for a silent server in `nfs`."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.rules.nfs import Silence
from iotop_sat.judge.rules.stall import STALLED, Stall
from iotop_sat.render.wording import Words

_DEVICE_NEXT_STEP = (
    "Check dmesg for timeouts and resets, then the path to the device: cable, controller, multipath, or the storage "
    "network. Killing the waiting processes will not help. Write nothing more to it."
)
_SERVER_NEXT_STEP = (
    "Check the NFS server and the network to it. On a hard mount, programs go on by themselves when it is back. "
    "Keep `df` and `ls` off the mount, as they hang too."
)


def _claim(stall: Stall | Silence) -> str:
    if isinstance(stall, Silence):
        return f"the NFS server {stall.server} does not answer, with {units.plural(stall.unanswered, 'call')} waiting"
    if stall.in_fits:
        return "requests complete only now and then, a second or more apart"
    if stall.iops:
        outstanding = units.count(stall.queue_depth if stall.in_flight is None else stall.in_flight)
        return f"about {outstanding} requests hang, while {units.count(stall.iops)} a second complete"
    if stall.in_flight is None and stall.queue_depth:
        return f"a queue of {units.queue_depth(stall.queue_depth)} stands, and nothing completes"
    if stall.in_flight is None:
        return "it is busy and nothing completes (inferred: the log has no in-flight figure)"
    return f"{units.plural(stall.in_flight, 'request')} in flight, none completing"


WORDS = [
    Words(
        STALLED,
        meaning="requests are in flight and do not complete",
        next_step=lambda stall: _SERVER_NEXT_STEP if isinstance(stall, Silence) else _DEVICE_NEXT_STEP,
        claim=_claim,
    )
]
