"""Points and spans of time. They come from the input's timestamps, never from the system clock."""

from __future__ import annotations

import math
from typing import NamedTuple

# Anything that begins within this time counts as already in progress at launch. The screen's first interval (0.25 s) is
# so short that a problem may only show in the second interval, so this covers the start of both.
LAUNCH_S = 0.5


class Instant(NamedTuple):
    clock_s: float  # seconds since the first sample; unlike wall time, it never jumps
    wall_s: float | None

    @property
    def at_launch(self) -> bool:
        """Return True if something that began at this instant was probably in progress before the input started."""
        return self.clock_s < LAUNCH_S

    def earlier_by(self, seconds: float) -> Instant:
        """Return the instant `seconds` earlier, but no earlier than the first sample."""
        seconds = min(seconds, self.clock_s)
        return Instant(self.clock_s - seconds, None if self.wall_s is None else self.wall_s - seconds)


class Span(NamedTuple):
    """A range of wall time."""

    since_s: float = -math.inf
    until_s: float = math.inf

    def overlaps(self, began_s: float, ended_s: float) -> bool:
        return began_s <= self.until_s and ended_s >= self.since_s

    def overlaps_strictly(self, began_s: float, ended_s: float) -> bool:
        """Return whether some of the interval lies inside the span. One that only touches it does not."""
        return began_s < self.until_s and ended_s > self.since_s


class Period(NamedTuple):
    """The time that one interval covers."""

    began: Instant
    ended: Instant
    elapsed_s: float

    @classmethod
    def after(cls, clock_s: float, elapsed_s: float, wall_s: float | None) -> Period:
        """Return the period that begins at `clock_s` and lasts `elapsed_s`. `wall_s` is the wall time at its end."""
        began = Instant(clock_s, None if wall_s is None else wall_s - elapsed_s)
        return cls(began, Instant(clock_s + elapsed_s, wall_s), elapsed_s)
