"""The overview's panes. Each function returns a title and lines, most important first, or [] if the pane is empty."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.bench.probe import text as probe
from iotop_sat.bench.sweep import text as sweep
from iotop_sat.judge.timeline import Entry
from iotop_sat.render import demo_diagrams
from iotop_sat.render.text import PLAIN, Line, rule
from iotop_sat.render.who import blame_lines
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.pages.timeline import latest_first

# The overview shows only this many processes and events. The who page and the timeline page show the rest.
MAX_PROCESSES = 3
MAX_EVENTS = 8


def load(context: DrawContext) -> list[Line]:
    """Return the full probe or sweep results while their pane is open, and otherwise a summary of the last probe."""
    snapshot, width = context.snapshot, context.width
    if context.view.pane == "sweep" and (run := snapshot.sweep):
        title = f"sweep of {units.size(run.size_bytes)} random {run.operation}s in {run.directory}"
        return [rule(title, width), *sweep.sweep_page(run, width)]
    update = snapshot.probe
    if update is None:
        return []
    calls = sum(result.calls for result in update.results)
    heading = rule(f"fsync probe in {update.directory}", width, f"{calls} calls" if update.done else "running")
    beside = probe.other_programs_fsyncs(update, snapshot)
    if context.view.pane == "probe":
        return [
            heading,
            *probe.probe_page(update, width),
            *probe.earlier_probe_lines(update, snapshot.last_healthy_probe),
            *beside,
        ]
    return [heading, *probe.probe_panel(update, snapshot.last_healthy_probe, width), *beside]


def who(context: DrawContext) -> list[Line]:
    """Return the culprits and victims of the problem in the headline."""
    reading, blame = context.assessment.reading, context.assessment.blame
    if blame is None or context.hides_verdict:
        return []
    return [
        rule(f"who, on {reading.name}" if reading else "who", context.width),
        *blame_lines(blame, MAX_PROCESSES, context.width),
    ]


def events(timeline: list[Entry], context: DrawContext) -> list[Line]:
    entries = sorted(timeline[-MAX_EVENTS:], key=lambda entry: entry.onset.clock_s)
    return [rule("events", context.width), *latest_first(entries, context, rows_each=1)] if entries else []


def results(context: DrawContext) -> list[Line]:
    """Return the demo's table of results so far or, in the quiz, the last line of the kernel log."""
    slide = context.slide
    if slide and slide.kernel_log:
        return [rule("the kernel's log (dmesg)", context.width), [(f" {slide.kernel_log}", PLAIN)]]
    return (
        demo_diagrams.results_table(slide.experiment, slide.results, context.width)
        if slide and slide.experiment
        else []
    )
