"""Time as the input tells it."""

from __future__ import annotations

from typing import NamedTuple

LAUNCH_S = 0.5  # the screen's first interval is shorter, and what begins in its second may have been missed in it


class Instant(NamedTuple):
    clock_s: float  # since the first frame; unlike wall time, it never steps
    wall_s: float | None

    @property
    def at_launch(self) -> bool:
        """What began this early was already under way."""
        return self.clock_s < LAUNCH_S

    def earlier_by(self, seconds: float) -> Instant:
        """But no earlier than the first frame."""
        seconds = min(seconds, self.clock_s)
        return Instant(self.clock_s - seconds, None if self.wall_s is None else self.wall_s - seconds)


class Period(NamedTuple):
    """The time that one interval covers."""

    began: Instant
    ended: Instant
    elapsed_s: float

    @classmethod
    def after(cls, clock_s: float, elapsed_s: float, wall_s: float | None) -> Period:
        """`wall_s` is the time at its end."""
        began = Instant(clock_s, None if wall_s is None else wall_s - elapsed_s)
        return cls(began, Instant(clock_s + elapsed_s, wall_s), elapsed_s)
