"""The Textual screens: the monitor, and the modal screen for dialogs. iosat.tcss has their layout and borders."""

from __future__ import annotations

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Region
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Tabs

from iotop_sat.render import text
from iotop_sat.ui.frame import Dialog, Drawing, Frame, Row, fixed
from iotop_sat.ui.pages import PAGES
from iotop_sat.ui.widgets import Lines, PanelView, StillTab

# Every panel of every page, in rows from top to bottom. A frame says which of them are shown, and how high.
PANELS = (
    ("caption",),
    ("verdict",),
    ("disks",),
    ("picture",),
    ("results",),
    ("load",),
    ("latency", "throughput", "small-figures"),
    ("figures", "distribution", "facts"),
    ("processes", "events-beside"),
    ("process",),
    ("files", "units"),
    ("fsyncs",),
    ("earlier",),
    ("text",),
    ("curve",),
    ("heat-map",),
    ("events",),
    ("message",),
)
WITH_COMMANDS = ("text", "process")  # a command must be copied without the sides of a border


class _RowView:
    """The widgets of one row of panels."""

    def __init__(self, names: Sequence[str]) -> None:
        self.panels = {name: PanelView(name, has_sides=name not in WITH_COMMANDS) for name in names}
        first, *others = self.panels.values()
        self.widget: Widget = Horizontal(first, *others, classes="row") if others else first
        self.widget.display = False
        self._shape: tuple[int, ...] | None = None

    def show(self, row: Row | None, width: int) -> list[Region]:
        if row is None and self._shape is None:
            return []
        shown = {panel.name: panel for panel in row.panels} if row else {}
        shape = (width, row.height, *(name in shown for name in self.panels)) if row else None
        if shape != self._shape:
            self._shape = shape
            for name, view in self.panels.items():
                view.expect_new_size()
                view.display = name in shown
            self.widget.display = row is not None
            if row:
                self.widget.styles.height = row.height
        return [region for name, panel in shown.items() for region in self.panels[name].show_panel(panel)]


class Canvas(Widget):
    """Holds all of the monitor's widgets, so that their changed rows can be refreshed together.

    The screen cannot do that job: refreshing a part of it drops any refresh that another widget has asked for.
    """

    BLANK = True  # it is covered, and so need not be rendered


class MonitorScreen(Screen[None], inherit_bindings=False):
    BLANK = True

    def __init__(self) -> None:
        super().__init__()
        self._brand, self._status, self._keys = Lines("brand"), Lines("status"), Lines("keys")
        self._tabs = Tabs(*(StillTab(page.name.capitalize(), id=page.name) for page in PAGES))
        self._tabs.can_focus = False
        self._brand_line: text.Line = []
        self._rows = [_RowView(names) for names in PANELS]
        top = Horizontal(self._brand, self._tabs, self._status, id="top")
        self._canvas = Canvas(top, *(row.widget for row in self._rows), self._keys)

    def compose(self) -> ComposeResult:
        yield self._canvas

    def show(self, frame: Frame, page: str, width: int) -> None:
        """Update every widget, and refresh their changed rows in one call, which is cheaper than one for each."""
        if frame.brand != self._brand_line:
            self._brand_line, self._brand.styles.width = frame.brand, text.line_width(frame.brand)
        changed = self._brand.show(fixed([frame.brand])) + self._status.show(frame.status)
        changed += self._keys.show(lambda *_: frame.keys)
        if self._tabs.active not in ("", page):
            with self._tabs.prevent(Tabs.TabActivated):
                self._tabs.active = page
        by_panel = {row.panels[0].name: row for row in frame.rows}
        for view in self._rows:
            changed += view.show(next((by_panel[name] for name in view.panels if name in by_panel), None), width)
        if changed:
            self._canvas.refresh(*changed)


class DialogScreen(ModalScreen[None], inherit_bindings=False):
    """Shows one dialog over the monitor, which goes on updating behind it."""

    def __init__(self) -> None:
        super().__init__()
        self._panel, self._keys = PanelView("dialog"), Lines("keys")

    def compose(self) -> ComposeResult:
        yield self._panel
        yield self._keys

    def show(self, dialog: Dialog, keys: Drawing) -> None:
        self._panel.styles.width, self._panel.styles.height = dialog.width, dialog.height
        if self._panel.show_panel(dialog.panel):
            self._panel.refresh()
        if self._keys.show(lambda *_: keys):
            self._keys.refresh()
