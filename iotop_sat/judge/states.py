"""The states of a device and of the headline, and the findings that lead to them."""

from __future__ import annotations

import enum


class State(enum.Enum):
    """The state of a device or of the headline. `rank` is only for ordering, and `is_alarm` marks a problem state."""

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
    """What one interval shows about a device, and the state that follows if the finding lasts."""

    NOTHING_DONE = ("nothing-done", State.IDLE)
    OUTSTANDING = ("outstanding", State.OK)  # requests have just been issued, and none has completed yet
    NEAR_BASELINE = ("near-baseline", State.OK)
    WITHIN_LIMITS = ("within-limits", State.OK)
    HEAVIER_REQUESTS = ("heavier-requests", State.OK)  # larger requests or flushes explain the higher latency
    RISEN = ("risen", State.OK)  # healthy, but far above the device's own normal latency
    LITTLE_WAITING = ("little-waiting", State.OK)  # not known to be healthy, but has almost no impact
    BURST = ("burst", State.OK)  # high latency, but so far too briefly to matter
    QUEUEING = ("queueing", State.BUSY)
    BUSY_UNDECIDED = ("busy-undecided", State.BUSY)  # normal for a hard disk, and programs are waiting
    SATURATION = ("saturation", State.SATURATED)
    SLOWNESS = ("slowness", State.SLOW)
    STALL = ("stall", State.STALLED)
    PARTIAL_STALL = ("partial-stall", State.STALLED)  # many requests hang while others complete
    STALL_ENDED = ("stall-ended", State.OK)  # latency is ignored, as it includes the stall that just ended
    UNDECIDED = ("undecided", State.UNKNOWN)  # no reference finds the latency either healthy or too high
    BACKLOG = ("backlog", State.UNKNOWN)  # far more is outstanding than the completed requests account for
    SILENTLY_BUSY = ("silently-busy", State.UNKNOWN)  # looks stalled, but no program appears to be waiting
    DISCARDING = ("discarding", State.UNKNOWN)  # most of the time goes to discards, which have no reference
    NO_TIMES = ("no-times", State.UNKNOWN)
    NOT_ACCOUNTED = ("not-accounted", State.UNKNOWN)
    RESET = ("reset", State.UNKNOWN)

    def __init__(self, word: str, state: State) -> None:
        self.word = word
        self.state = state


# Findings for a device with no usable figures. These set UNKNOWN at once, without a confirmation delay.
UNMEASURED = (Finding.NO_TIMES, Finding.NOT_ACCOUNTED, Finding.RESET)
