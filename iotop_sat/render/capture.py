"""Why a baseline could not be captured, and what to do about it."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.judge.capture import CaptureRefusal, CaptureStatus
from iotop_sat.policy import MIN_REQUESTS, MIN_TOTAL_MS

_REMEDIES = {
    CaptureRefusal.RESET: "try again",
    CaptureRefusal.OWN_LOAD: "try again when that has ended",
    CaptureRefusal.NO_TIMES: "capture the disks below it instead",
    CaptureRefusal.STALLED: "try again when it is healthy",
    CaptureRefusal.LOADED: "try again when it is quiet",
}


def describe_refusal(status: CaptureStatus, remedy: str | None = None) -> str:
    """Say why the capture failed. If `remedy` is given, it replaces the usual advice."""
    assert status.refusal is not None
    why = {
        CaptureRefusal.RESET: "it was reset or removed during the capture",
        CaptureRefusal.OWN_LOAD: "iosat itself is loading it",
        CaptureRefusal.NO_TIMES: "it does not report latency",
        CaptureRefusal.STALLED: "it stalled during the capture",
        CaptureRefusal.LOADED: f"it is under load (queue depth up to {units.queue_depth(status.peak_depth)}, "
        "and a baseline needs about 1)",
        CaptureRefusal.TOO_FEW_REQUESTS: f"too little I/O ({status.requests:.0f} requests taking "
        f"{status.total_latency_ms:.0f} ms in total, and it needs {MIN_REQUESTS} requests and {MIN_TOTAL_MS} ms)",
    }[status.refusal]
    remedy = remedy or _REMEDIES.get(status.refusal)
    return f"no baseline for {status.device}: {why}" + (f"; {remedy}" if remedy else "")
