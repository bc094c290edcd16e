"""The states of a device and of the headline, and the findings that lead to them."""

from __future__ import annotations

import enum


class State(enum.Enum):
    """Each has a rank, which says only which of two is shown first, and is an alarm or is not."""

    IDLE = (0, False)
    OK = (1, False)
    UNKNOWN = (2, False)
    BUSY = (3, False)
    SLOW = (4, True)
    THROTTLED = (5, True)
    SATURATED = (6, True)
    FAILING = (7, True)
    STALLED = (8, True)

    def __init__(self, rank: int, is_alarm: bool) -> None:
        self.rank = rank
        self.is_alarm = is_alarm
        self.word = self.name.lower()


class Finding(enum.Enum):
    """What one sample shows of a device, and the state that it leads to if it lasts."""

    NOTHING_DONE = ("nothing-done", State.IDLE)
    OUTSTANDING = ("outstanding", State.OK)  # requests have just been made, and none has ended yet
    NEAR_BASELINE = ("near-baseline", State.OK)
    WITHIN_LIMITS = ("within-limits", State.OK)
    HEAVIER_REQUESTS = ("heavier-requests", State.OK)  # they explain why latency is above the baseline
    RISEN = ("risen", State.OK)  # healthy, but well above its own normal
    LITTLE_WAITING = ("little-waiting", State.OK)  # not shown to be healthy, but almost nothing waits for it
    BURST = ("burst", State.OK)  # high latency, but so far too briefly to matter
    QUEUEING = ("queueing", State.BUSY)
    BOTTLENECK = ("bottleneck", State.BUSY)  # undecided, but ordinary for a hard disk, and programs wait for it
    SATURATION = ("saturation", State.SATURATED)
    SLOWNESS = ("slowness", State.SLOW)
    STALL = ("stall", State.STALLED)
    PARTIAL_STALL = ("partial-stall", State.STALLED)  # many requests hang while others complete
    STALL_ENDED = ("stall-ended", State.OK)  # the whole latency of a stall lands in this sample, so it says nothing
    UNDECIDED = ("undecided", State.UNKNOWN)  # no reference finds the latency either healthy or too high
    BACKLOG = ("backlog", State.UNKNOWN)  # far more is outstanding than the completed requests account for
    SILENTLY_BUSY = ("silently-busy", State.UNKNOWN)  # it looks stalled, but nothing is seen to wait for it
    DISCARDING = ("discarding", State.UNKNOWN)  # most of the waiting is for discards, which have no reference
    NO_TIMES = ("no-times", State.UNKNOWN)
    NOT_ACCOUNTED = ("not-accounted", State.UNKNOWN)
    RESET = ("reset", State.UNKNOWN)

    def __init__(self, word: str, state: State) -> None:
        self.word = word
        self.state = state


# The device has no usable figures. It is unknown at once, where any other finding has to last.
UNMEASURED = (Finding.NO_TIMES, Finding.NOT_ACCOUNTED, Finding.RESET)
