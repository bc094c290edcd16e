"""Asks the user for confirmation before putting load on a disk."""

from __future__ import annotations

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.resource_limits import start_thread
from iotop_sat.bench.probe.text import MODE_TITLES
from iotop_sat.sources.source import Source
from iotop_sat.ui.view import Proposal, View

# How long the screen blocks while the plan is prepared. This is enough for a healthy disk, so the confirmation usually
# appears complete, with no placeholder first.
OFFER_WAIT_S = 0.3
_MODE_CHOICES = [*((mode,) for mode in MODE_TITLES), tuple(MODE_TITLES)]  # each mode alone, then all modes


def propose(source: Source, view: View, proposal: Proposal) -> None:
    loads = source.loads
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
        source.on_change()

    view.proposal, view.page_key = proposal, None
    try:
        start_thread(fetch_offer, "offer").join(OFFER_WAIT_S)
    except OutOfResourcesError as error:
        proposal.error = str(error)


def accept(view: View) -> None:
    proposal = view.proposal
    if proposal and proposal.offer and not proposal.is_ready:
        view.notice = "Nothing was started. Read the plan, and then press Enter by itself."
    elif proposal and proposal.offer:
        proposal.offer.start()
        view.proposal = view.cursor = None
        view.pane = None if proposal.kind == "baseline" else proposal.kind


def decline(view: View) -> None:
    view.proposal = None


def changeable_modes(source: Source, view: View) -> tuple[str, ...] | None:
    """Return the proposed probe's modes, or None if no probe is proposed or the source has no choice of mode."""
    proposal = view.proposal
    return proposal.modes if proposal and proposal.kind == "probe" and source.can_choose_probe_mode else None


def next_mode(source: Source, view: View) -> None:
    modes = changeable_modes(source, view)
    if modes and view.proposal:
        modes = _MODE_CHOICES[(_MODE_CHOICES.index(modes) + 1) % len(_MODE_CHOICES)]
        propose(source, view, Proposal("probe", view.proposal.target, modes))


def change_directory(source: Source, view: View, typed: str) -> None:
    if view.proposal and typed:
        # The "./" keeps a relative path from being read as a device name.
        directory = typed if typed.startswith(("/", "~")) else f"./{typed}"
        propose(source, view, Proposal(view.proposal.kind, directory, view.proposal.modes))
