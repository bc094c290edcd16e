"""The Overview tab: the disks, the selected disk's charts and figures, its processes, and whatever else fits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from iotop_sat.judge.reading import Reading
from iotop_sat.render import detail, figures
from iotop_sat.render.text import FAINT
from iotop_sat.ui.frame import BORDER, Drawing, Panel, Row
from iotop_sat.ui.heights import Claim, divide
from iotop_sat.ui.page import DrawContext, Page, no_disk
from iotop_sat.ui.pages import events
from iotop_sat.ui.panels import disks, earlier, lesson
from iotop_sat.ui.panels.charts import Charts
from iotop_sat.ui.panels.loads import load_row
from iotop_sat.ui.panels.processes import Processes
from iotop_sat.ui.view import OVERVIEW

TWO_PANELS_WIDTH, THREE_PANELS_WIDTH = 100, 170  # from these terminal widths, that many panels fit side by side
TABLE = disks.OVERHEAD  # a table's border and column titles
MIN_CHARTS, READABLE_CHARTS = BORDER + figures.MIN_ROWS, BORDER + figures.MAX_ROWS
MIN_CARDS = MIN_CHARTS + 1
MIN_PICTURE, READABLE_PICTURE = 4, 6


class _Wanted(NamedTuple):
    """How much each row has to show: a number of items, or for the last four a height."""

    disks: int
    idle_disks: int
    processes: int
    least_processes: int
    events: int
    incidents: int
    load: int
    results: int
    picture: int
    cards: int


def _claims(context: DrawContext, wanted: _Wanted) -> Iterator[Claim]:
    """Yield the claims on the page's height, the most important first."""
    height, is_experiment = context.height, bool(context.slide and context.slide.experiment)

    def table(row: str, items: float) -> Claim:
        return Claim(row, TABLE + items, least=TABLE + 1)

    load, picture = Claim("load", wanted.load, BORDER + 1), Claim("picture", wanted.picture, MIN_PICTURE)
    if context.view.pane:
        yield from (table("disks", 1), load)
    yield Claim("results", wanted.results, BORDER + 1)
    if is_experiment:
        yield picture._replace(height=min(wanted.picture, MIN_PICTURE + 1))
    yield from (
        table("disks", 1),
        Claim("charts", MIN_CHARTS, MIN_CHARTS),
        table("processes", wanted.least_processes),
    )
    alerting = sum(bool(reading.problems) for reading in context.devices.rows)
    yield from (table("disks", max(alerting, min(wanted.disks, 3))), Claim("charts", MIN_CHARTS + 1, MIN_CHARTS))
    is_calm = not any(problem.kind.propagates_up for problem in context.assessment.problems)
    yield Claim("earlier", BORDER + min(wanted.incidents, is_calm), BORDER + 1)
    yield from (table("processes", min(wanted.processes, 4)), picture, load)
    if context.view.scope.show_all:
        yield table("disks", wanted.disks)
    yield table("disks", min(wanted.disks, 0.25 * height))
    yield from (Claim("charts", READABLE_CHARTS, MIN_CHARTS), Claim("cards", min(wanted.cards, MIN_CARDS), MIN_CARDS))
    yield table("processes", min(wanted.processes, 0.2 * height))
    yield Claim("earlier", BORDER + min(wanted.incidents, 3), BORDER + 1)
    yield Claim("events", BORDER + min(wanted.events, 3), BORDER + 1)
    yield from (Claim("cards", wanted.cards, MIN_CARDS), table("disks", wanted.disks))
    yield from (Claim("charts", 0.3 * height, MIN_CHARTS), table("processes", wanted.processes))


def _spare_claims(height: int, wanted: _Wanted, groups_height: int) -> Iterator[Claim]:
    yield Claim("groups", min(groups_height, TABLE + 4), TABLE + 1)
    yield Claim("disks", TABLE + min(wanted.disks + wanted.idle_disks, 0.15 * height), TABLE + 1)
    yield Claim("events", BORDER + min(wanted.events, 0.15 * height), BORDER + 1)
    yield Claim("charts", 0.4 * height, MIN_CHARTS)
    # Whatever is left goes to the first of these that can use it.
    yield from (Claim("processes", height, TABLE + 1), Claim("charts", height, MIN_CHARTS))
    yield Claim("picture", height if wanted.picture else 0, MIN_PICTURE)
    yield from (Claim("load", height if wanted.load else 0, BORDER + 1), Claim("disks", height))


def _cards(context: DrawContext, device: Reading, charts: Charts) -> list[Panel]:
    def facts(width: int, height: int) -> Drawing:
        return Drawing(detail.fact_lines(device, context.snapshot, width))

    def distribution(width: int, height: int) -> Drawing:
        return Drawing(detail.distribution_lines(device, width) or [[(" No request has completed.", FAINT)]])

    cards = [charts.figures("figures"), Panel("facts", facts, f"About {device.name}")]
    if context.width >= THREE_PANELS_WIDTH:
        note = "requests by latency, log scale" if device.is_traced else "an estimate: tracing measures it"
        cards.insert(1, Panel("distribution", distribution, f"{device.name} latency percentiles, last 10 s", note))
    return cards


def _chart_panels(context: DrawContext, charts: Charts, heights: Counter[str]) -> list[Panel]:
    if heights["cards"]:
        return [charts.latency(), charts.throughput()]
    has_throughput = context.width >= THREE_PANELS_WIDTH
    return [charts.latency(), *([charts.throughput()] if has_throughput else []), charts.figures("small-figures")]


def _rows(context: DrawContext) -> list[Row]:
    device, slide, width = context.selected, context.slide, context.width
    if device is None:
        return no_disk(context)
    processes, charts = Processes(context, device), Charts(context, device)
    timeline = context.timeline(until_tick=context.snapshot.tick)
    load, results = load_row(context), lesson.results_row(slide, width) if slide else None
    incidents = earlier.incidents_of(context)
    are_events_beside = width >= THREE_PANELS_WIDTH
    wanted = _Wanted(
        disks=len(context.devices.rows),
        idle_disks=0 if slide else len(context.devices.spare_rows),
        processes=processes.rows,
        least_processes=processes.least_rows,
        events=0 if are_events_beside else len(timeline),
        incidents=len(incidents),
        load=load.height if load else 0,
        results=results.height if results else 0,
        picture=READABLE_PICTURE if slide and slide.queue else 0,
        cards=READABLE_CHARTS if width >= TWO_PANELS_WIDTH else 0,
    )
    claims = list(_claims(context, wanted))
    has_room_for_groups = (
        width >= TWO_PANELS_WIDTH and context.height - sum(divide(context.height, claims).values()) > TABLE
    )
    groups_height, groups = processes.groups() if has_room_for_groups else (0, [])
    heights = divide(context.height, [*claims, *_spare_claims(context.height, wanted, groups_height)])
    beside = [events.latest("events-beside", context, timeline)] if are_events_beside else []
    panels: dict[str, Callable[[], Sequence[Panel]]] = {
        "disks": lambda: [disks.disks(context, heights["disks"])],
        "picture": lambda: [lesson.picture(slide.queue)] if slide and slide.queue else [],
        "results": lambda: results.panels if results else [],
        "load": lambda: load.panels if load else [],
        "charts": lambda: _chart_panels(context, charts, heights),
        "cards": lambda: _cards(context, device, charts),
        "processes": lambda: [processes.table(heights["processes"], is_selectable=False), *beside],
        "groups": lambda: groups,
        "earlier": lambda: [earlier.latest(context, incidents)],
        "events": lambda: [events.latest("events", context, timeline)],
    }
    return [Row(heights[row], panels_of()) for row, panels_of in panels.items() if heights[row]]


PAGE = Page(OVERVIEW, _rows, arrows="disk", processes="list")
