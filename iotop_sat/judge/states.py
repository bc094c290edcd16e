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
    STALLED = (7, True)

    def __init__(self, rank: int, is_alarm: bool) -> None:
        self.rank = rank
        self.is_alarm = is_alarm
        self.word = self.name.lower()


class Finding(enum.Enum):
    """What a single interval shows of a device, and the state that it leads to if it lasts."""

    NOTHING_DONE = ("nothing-done", State.IDLE)
    OUTSTANDING = ("outstanding", State.UNKNOWN)  # requests have just been made, and none has ended yet
    NEAR_BASELINE = ("near-baseline", State.OK)
    SMALL_RISE = ("small-rise", State.OK)  # above the baseline, but by too little to matter
    BURST = ("burst", State.OK)
    HEAVIER_REQUESTS = ("heavier-requests", State.OK)
    QUEUEING = ("queueing", State.BUSY)
    SATURATION = ("saturation", State.SATURATED)
    SLOWNESS = ("slowness", State.SLOW)
    STALL = ("stall", State.STALLED)
    STALL_ENDED = ("stall-ended", State.UNKNOWN)
    BACKLOG = ("backlog", State.UNKNOWN)  # far more is outstanding than the completions account for
    SILENTLY_BUSY = ("silently-busy", State.UNKNOWN)  # in a log: full util and no completions, from the start
    NO_BASELINE = ("no-baseline", State.UNKNOWN)
    DOUBTFUL_BASELINE = ("doubtful-baseline", State.UNKNOWN)
    NO_TIMES = ("no-times", State.UNKNOWN)
    NOT_ACCOUNTED = ("not-accounted", State.UNKNOWN)
    RESET = ("reset", State.UNKNOWN)

    def __init__(self, word: str, state: State) -> None:
        self.word = word
        self.state = state
