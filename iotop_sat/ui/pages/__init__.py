"""The pages, one to a file. The overview has no key or title: it is what shows while none of these is open."""

from iotop_sat.ui.pages import curve, explain, help, summary, timeline, who

# In the order in which the help page lists their keys.
PAGES = (explain.PAGE, who.PAGE, curve.PAGE, timeline.PAGE, summary.PAGE, help.PAGE)
TABS = tuple(page for page in PAGES if page.is_tab)
