"""The demo's layout for a projector: below the caption, only the picture that it is about."""

from __future__ import annotations

from iotop_sat.data.slides import Slide
from iotop_sat.ui.frame import Row
from iotop_sat.ui.heights import Claim, divide
from iotop_sat.ui.page import DrawContext, no_disk
from iotop_sat.ui.pages.overview import MIN_CHARTS, MIN_PICTURE
from iotop_sat.ui.panels import lesson
from iotop_sat.ui.panels.charts import Charts


def projector_rows(context: DrawContext, slide: Slide) -> list[Row]:
    """An experiment's picture is the queue and its results. An incident's is its verdict, queue and latency."""
    if context.selected is None:
        return no_disk(context)
    results, height = lesson.results_row(slide, context.width), context.height
    picture = 0 if slide.queue is None else height if slide.experiment else 0.4 * height
    claims = [
        Claim("results", results.height if results else 0),
        Claim("charts", 0 if slide.experiment else MIN_CHARTS),
        Claim("picture", picture, MIN_PICTURE),
        Claim("charts", height),
    ]
    heights, charts = divide(height, claims), Charts(context, context.selected)
    rows = [
        Row(heights["picture"], [lesson.picture(slide.queue)] if slide.queue else []),
        Row(heights["results"], results.panels if results else []),
        Row(heights["charts"], [charts.latency(), charts.figures("small-figures")]),
    ]
    return [row for row in rows if row.height]
