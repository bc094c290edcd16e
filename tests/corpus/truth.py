"""The ground truth of a recording: what was staged while it was made. It never comes from iosat's output."""

from __future__ import annotations

import json
from typing import NamedTuple

# Runs iosat with its process scans always on. Normally they start only when a problem is suspected, so a
# recording would lack the scans that a future, more sensitive rule needs.
IOSAT_WITH_SCANS = (
    "import iotop_sat.sources.live.attention as attention; attention.needs_process_scans = lambda *_: True; "
    "from iotop_sat.cli.main import run; run()"
)


class Phase(NamedTuple):
    """A period in which the staging did not change. Times are seconds since the first sample."""

    from_s: float  # negative if it began before iosat started
    until_s: float
    kinds: tuple = ()  # the kinds of problem that are right; empty if the disks were healthy
    devices: tuple = ()  # where the problem may be reported; empty for anywhere
    culprits: tuple = ()  # the program names that are accepted as the culprit
    causes: tuple = ()
    provable: bool = True  # False: the recording cannot prove it, so "unknown" is right too
    needs_root: bool = False  # only root can see it
    grace_s: float = 5  # the time allowed for the verdict to become right
    lead: str = ""  # for a healthy phase, the kind of lead to something other than the disks


class Truth(NamedTuple):
    story: str
    phases: tuple
    victims: tuple = ()  # must never be named as the cause

    @classmethod
    def load(cls, path):
        stored = json.loads(path.read_text())
        phases = tuple(Phase(**_with_tuples(phase)) for phase in stored.pop("phases"))
        return cls(phases=phases, **_with_tuples(stored))

    def save(self, path):
        phases = [
            {key: value for key, value in phase._asdict().items() if value != Phase._field_defaults.get(key)}
            for phase in self.phases
        ]
        path.write_text(json.dumps({**self._asdict(), "phases": phases}, indent=1) + "\n")

    def starting_at(self, start_s):
        """Return the same truth, with its times counted from `start_s`."""
        phases = (
            phase._replace(from_s=round(phase.from_s - start_s, 1), until_s=round(phase.until_s - start_s, 1))
            for phase in self.phases
        )
        return self._replace(phases=tuple(phase for phase in phases if phase.until_s > 0))


def _with_tuples(stored):
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
