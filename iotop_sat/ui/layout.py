"""Assembles one frame of the screen."""

from __future__ import annotations

import functools

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.text import FAINT
from iotop_sat.sources.source import Source
from iotop_sat.ui import devices, header, hidden_verdict, messages
from iotop_sat.ui.dialogs import dialog_of
from iotop_sat.ui.footer import footer
from iotop_sat.ui.frame import Frame, Panel, Row, fixed
from iotop_sat.ui.host import Host
from iotop_sat.ui.page import DrawContext, only_a_message
from iotop_sat.ui.pages import page_of
from iotop_sat.ui.pages.projector import projector_rows
from iotop_sat.ui.panels.lesson import caption_row
from iotop_sat.ui.view import OVERVIEW, View

BARS = 2  # the row of the tabs, and the row of the keys


def frame_of(source: Source, view: View, host: Host, snapshot: Snapshot | None, width: int, height: int) -> Frame:
    keys, dialog = footer(source, view, width), dialog_of(source, view, width, height)
    height, view.incidents = max(0, height - BARS), ()
    if snapshot is None:
        waiting = Panel("verdict", fixed([[(" Waiting for the first sample…", FAINT)]]))
        return Frame([header.NAME], fixed([]), [Row(height, [waiting])], keys, dialog)
    slide = source.controls.slide() if source.controls else None
    if slide and slide.is_question:
        snapshot = hidden_verdict.without_verdict(snapshot)
    listed, assessment = devices.listed(view, snapshot), assess(snapshot, view.scope)
    selected = devices.resolve_selection(view, listed, assessment)
    listed = listed.with_row_for(selected) if selected else listed
    context = DrawContext(source, view, host, snapshot, assessment, listed, selected, slide, width, height)
    return Frame(header.brand(context), functools.partial(header.status, context), _rows(context), keys, dialog)


def _rows(context: DrawContext) -> list[Row]:
    view, slide, page = context.view, context.slide, page_of(context.view)
    is_projector = view.is_projector and page.name == OVERVIEW
    lines = messages.message_lines(context)[-context.height :] if context.height else []
    bottom, top, left = Row(len(lines), [Panel("message", fixed(lines))]), [], context.height - len(lines)
    wanted = [caption_row(slide, context.width)] if slide else []
    # The projector layout keeps the verdict only when it explains an incident.
    if not (is_projector and slide and (slide.experiment or slide.is_question)):
        wanted.append(header.verdict_row(context._replace(height=context.height - sum(row.height for row in wanted))))
    for row in wanted:
        top.append(row._replace(height=min(row.height, left)))
        left -= top[-1].height
    context = context._replace(height=left)
    if slide and is_projector:
        middle = projector_rows(context, slide)
    elif page.shows_verdict and context.hides_verdict:
        middle = only_a_message(context, page.name.capitalize(), hidden_verdict.NOTICE)
    else:
        middle = page.rows(context)
    return [row for row in (*top, *middle, bottom) if row.height]
