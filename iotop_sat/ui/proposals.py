"""Asks the user for confirmation before putting load on a disk."""

from __future__ import annotations

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.bench.probe.findings import MODE_TITLES
from iotop_sat.data.bench_results import DEFAULT_PROBE_MODES
from iotop_sat.sources.source import Source
from iotop_sat.ui.host import Host
from iotop_sat.ui.view import OVERVIEW, Proposal, View

_MODE_CHOICES = [DEFAULT_PROBE_MODES, *((mode,) for mode in MODE_TITLES), tuple(MODE_TITLES)]


def changeable_modes(source: Source, view: View) -> tuple[str, ...] | None:
    """Return the proposed probe's modes, or None if no probe is proposed or the source has no choice of mode."""
    proposal = view.proposal
    return proposal.modes if proposal and proposal.kind == "probe" and source.can_choose_probe_mode else None


class Proposals:
    """Opens, changes and closes the view's proposal."""

    def __init__(self, source: Source, view: View, host: Host) -> None:
        self._source, self._view, self._host = source, view, host

    def propose(self, proposal: Proposal) -> None:
        view, loads = self._view, self._source.loads
        if loads is None:
            view.notice = "This is not a live disk, so iosat cannot run a test on it."
            return
        if loads.running:
            view.notice = f"A {loads.running} is running; Esc stops it."
            return

        def fetch_offer() -> None:
            try:
                proposal.offer = loads.offer(proposal.kind, proposal.target, proposal.modes)
            except (IosatError, OSError) as error:
                proposal.error = str(error)

        view.proposal, view.page, view.dialog, view.is_projector = proposal, OVERVIEW, None, False
        try:
            self._host.in_background(fetch_offer)
        except OutOfResourcesError as error:
            proposal.error = str(error)

    def accept(self) -> None:
        view, proposal = self._view, self._view.proposal
        if proposal and not (proposal.is_ready or proposal.error):
            view.notice = "Nothing was started. Read the plan, and then press Enter by itself."
        elif proposal and proposal.offer:
            proposal.offer.start()
            view.proposal = view.cursor = None
            view.pane = None if proposal.kind == "baseline" else proposal.kind

    def decline(self) -> None:
        self._view.proposal = None

    def next_mode(self) -> None:
        modes = changeable_modes(self._source, self._view)
        if modes and (proposal := self._view.proposal):
            modes = _MODE_CHOICES[(_MODE_CHOICES.index(modes) + 1) % len(_MODE_CHOICES)]
            self.propose(Proposal("probe", proposal.target, modes))

    def change_directory(self, typed: str) -> None:
        if typed and (proposal := self._view.proposal):
            # The "./" keeps a relative path from being read as a device name.
            directory = typed if typed.startswith(("/", "~")) else f"./{typed}"
            self.propose(Proposal(proposal.kind, directory, proposal.modes))
