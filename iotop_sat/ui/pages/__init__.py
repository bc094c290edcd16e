"""The pages, one per module. The overview has no key of its own: it is shown whenever no other page is open."""

from __future__ import annotations

from iotop_sat.ui.page import Page
from iotop_sat.ui.pages import curve, explain, help, summary, timeline, who
from iotop_sat.ui.view import View

# In the order in which the help page lists their keys.
PAGES = (explain.PAGE, who.PAGE, curve.PAGE, timeline.PAGE, summary.PAGE, help.PAGE)
TABS = tuple(page for page in PAGES if page.is_tab)


def page_of(view: View) -> Page | None:
    """Return the page that is open, or None for the overview."""
    return next((page for page in PAGES if page.key == view.page_key), None)
