"""The pages, one per tab and module."""

from __future__ import annotations

from iotop_sat.ui.page import Page
from iotop_sat.ui.pages import curve, details, events, overview, processes
from iotop_sat.ui.view import View

PAGES = (overview.PAGE, processes.PAGE, details.PAGE, curve.PAGE, events.PAGE)


def page_of(view: View) -> Page:
    return next(page for page in PAGES if page.name == view.page)
