"""The results of a probe or a sweep."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.bench.probe import text as probe
from iotop_sat.bench.sweep import text as sweep
from iotop_sat.ui.frame import BORDER, Panel, Row, fixed
from iotop_sat.ui.page import DrawContext


def load_row(context: DrawContext) -> Row | None:
    """Return the full results while their panel is open, and otherwise a summary of the last probe, if any."""
    snapshot, width, update = context.snapshot, context.width - BORDER, context.snapshot.probe
    if context.view.pane == "sweep" and (run := snapshot.sweep):
        title = f"Sweep of {units.size(run.size_bytes)} random {run.operation}s in {run.directory}"
        lines, note = sweep.sweep_page(run, width), ""
    elif update:
        title = f"fsync probe in {update.directory}"
        note = f"{sum(result.calls for result in update.results)} calls" if update.done else "running"
        if context.view.pane == "probe":
            lines = [*probe.probe_page(update, width), *probe.earlier_probe_lines(update, snapshot.last_healthy_probe)]
        else:
            lines = probe.probe_panel(update, snapshot.last_healthy_probe, width)
        lines += probe.other_programs_fsyncs(update, snapshot)
    else:
        return None
    return Row(BORDER + max(1, len(lines)), [Panel("load", fixed(lines), title, note)])
