"""The Processes tab: every process that uses the selected disk, and what to do about the selected process."""

from __future__ import annotations

from iotop_sat.render import process_details, who
from iotop_sat.ui.frame import BORDER, Panel, Row, fixed
from iotop_sat.ui.heights import Claim, divide
from iotop_sat.ui.page import DrawContext, Page, no_disk
from iotop_sat.ui.panels.processes import OVERHEAD, Processes

SIDE_BY_SIDE_WIDTH = 100  # on a narrower terminal, the files and the units cannot both be shown
MAX_GROUPS = 6


def _rows(context: DrawContext) -> list[Row]:
    device, snapshot, view = context.selected, context.snapshot, context.view
    if device is None:
        return no_disk(context)
    processes = Processes(context, device)
    selected, (groups_height, groups) = processes.selected, processes.groups()
    lines = process_details.process_lines(selected, processes.problems, snapshot, context.width) if selected else []
    fsyncs = process_details.slowest_fsync_lines(device, snapshot)
    claims = [
        Claim("processes", OVERHEAD + processes.least_rows),
        Claim("process", BORDER + view.steady("process", len(lines), device.name) if lines else 0, BORDER + 1),
        Claim("processes", OVERHEAD + min(processes.rows, 0.4 * context.height)),
        Claim("groups", min(groups_height, OVERHEAD + MAX_GROUPS), OVERHEAD + 1),
        Claim("fsyncs", BORDER + min(len(fsyncs), 1 + MAX_GROUPS), OVERHEAD + 1),
        Claim("processes", context.height),
    ]
    heights, title = divide(context.height, claims), who.program_name(selected.program) if selected else ""
    rows = [
        Row(heights["processes"], [processes.table(heights["processes"], is_selectable=True)]),
        Row(heights["process"], [Panel("process", fixed(lines), f"Selected: {title}")]),
        Row(heights["groups"], groups if context.width >= SIDE_BY_SIDE_WIDTH else groups[:1]),
        Row(heights["fsyncs"], [Panel("fsyncs", fixed(fsyncs), "Slowest fsyncs since tracing began")]),
    ]
    return [row for row in rows if row.height]


PAGE = Page("processes", _rows, "w", "Processes: who uses the selected disk", arrows="process", processes="full")
