"""One line for each thing that the host has run out of, however many parts of the monitor meet it."""

from __future__ import annotations

from collections.abc import Callable


class Shortages:
    """Owns which have been told."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._told: set[str] = set()

    def meet(self, shortage: str) -> None:
        if shortage not in self._told:
            self._told.add(shortage)
            self._tell(f"failures, full filesystems, culprits and saved baselines may go unseen: {shortage}")
