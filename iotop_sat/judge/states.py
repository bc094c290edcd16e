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
    """What a single interval shows of a device, and the state that it leads to if it lasts."""

    NOTHING_DONE = ("nothing-done", State.IDLE)
    OUTSTANDING = ("outstanding", State.OK)  # requests have just been made, and none has ended yet
    NEAR_BASELINE = ("near-baseline", State.OK)
    WITHIN_LIMITS = ("within-limits", State.OK)
    SMALL_RISE = ("small-rise", State.OK)  # above the baseline, but by too little to matter
    HEAVIER_REQUESTS = ("heavier-requests", State.OK)
    LITTLE_WAITING = ("little-waiting", State.OK)  # the wait cannot be judged, and hardly anything has it
    BURST = ("burst", State.OK)
    HARMLESS = ("harmless", State.OK)  # a long wait, for too few requests to hold anybody up
    SLIGHT = ("slight", State.OK)  # many times the reference, but longer by very little
    SEEKING = ("seeking", State.OK)  # many times the reference, but only what a spinning disk takes to seek
    RISEN = ("risen", State.OK)  # well above sysstat's archive, where the rise shows too, but not enough for an alarm
    QUEUEING = ("queueing", State.BUSY)
    STUCK = ("stuck", State.BUSY)  # nothing has completed, but not yet for long enough to be a stall
    SATURATION = ("saturation", State.SATURATED)
    SLOWNESS = ("slowness", State.SLOW)
    STALL = ("stall", State.STALLED)
    PARTIAL_STALL = ("partial-stall", State.STALLED)  # a backlog that has lasted
    STALL_ENDED = ("stall-ended", State.UNKNOWN)
    BACKLOG = ("backlog", State.UNKNOWN)  # far more is outstanding than the completions account for
    SILENTLY_BUSY = ("silently-busy", State.UNKNOWN)  # in a log: full util and no completions, from the start
    UNDECIDED = ("undecided", State.UNKNOWN)  # no reference either clears the wait or finds it too long
    DISCARDING = ("discarding", State.UNKNOWN)  # most of the waiting is for discards, which have no reference
    NO_TIMES = ("no-times", State.UNKNOWN)
    NOT_ACCOUNTED = ("not-accounted", State.UNKNOWN)
    RESET = ("reset", State.UNKNOWN)

    def __init__(self, word: str, state: State) -> None:
        self.word = word
        self.state = state


EXCUSED = (Finding.BURST, Finding.HARMLESS, Finding.SLIGHT, Finding.SEEKING)  # too long a wait, and yet no alarm
