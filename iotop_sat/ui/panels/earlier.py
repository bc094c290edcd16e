"""The panel of the incidents that the recorder saw before launch."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.history import Incident
from iotop_sat.render import earlier, text, times
from iotop_sat.render.history import detail_lines
from iotop_sat.render.problems import DATE_NEEDED_AFTER_S
from iotop_sat.render.text import FAINT, PLAIN, SELECTED, Line
from iotop_sat.ui.frame import Drawing, IncidentTarget, Panel, first_visible
from iotop_sat.ui.page import DrawContext

TITLE = "Earlier, from the recorder"
DETAIL_ROWS = 4  # below the list, for the selected incident


def incidents_of(context: DrawContext) -> list[Incident]:
    """A replay has only the incidents that were under way at its start, and shows those as problems."""
    return earlier.past_incidents(context.snapshot, context.view.scope) if not context.source.plays else []


def _line(incident: Incident, context: DrawContext, width: int, is_selected: bool) -> Line:
    snapshot = context.snapshot
    moment = times.moment_of(incident.began_s, snapshot.origin.utc_offset_s)
    form = "%H:%M:%S" if abs((snapshot.wall_s or 0) - incident.began_s) < DATE_NEEDED_AFTER_S else "%b %d %H:%M"
    when = f"{'>' if is_selected else ' '}{f'{moment:{form}}' if moment else ''} "
    sentence = text.shortened(earlier.one_line(incident), width - len(when))
    if is_selected:
        return [(text.left(when + sentence, width), SELECTED)]
    return [(when, FAINT), (sentence, PLAIN)]


def _drawing(lines: list[Line], shown: Sequence[Incident]) -> Drawing:
    return Drawing(lines, lambda x, y: IncidentTarget(shown[y]) if y < len(shown) else None)


def latest(context: DrawContext, incidents: Sequence[Incident]) -> Panel:
    def draw(width: int, height: int) -> Drawing:
        return _drawing([_line(each, context, width, False) for each in incidents[:height]], incidents[:height])

    return Panel("earlier", draw, TITLE, "press l to choose one, and Enter to go to it")


def selectable(context: DrawContext, incidents: Sequence[Incident]) -> Panel:
    view = context.view
    view.incident = index = max(0, min(view.incident, len(incidents) - 1))

    def draw(width: int, height: int) -> Drawing:
        rows = max(1, height - DETAIL_ROWS)
        first = first_visible(index, len(incidents), rows)
        shown = incidents[first : first + rows]
        lines = [_line(each, context, width, each is incidents[index]) for each in shown]
        details = (f"   {text.shortened(each, width - 3)}" for each in detail_lines(incidents[index]))
        return _drawing([*lines, [], *([(each, PLAIN)] for each in details)], shown)

    return Panel("earlier", draw, TITLE, f"{index + 1} of {len(incidents)}: Enter goes to it")
