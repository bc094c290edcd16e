"""The actions that keys and mouse clicks trigger."""

from __future__ import annotations

from collections.abc import Callable

from iotop_sat.judge.reading import Reading
from iotop_sat.sources.source import LoadKind, Source
from iotop_sat.ui import devices, hidden_verdict, proposals
from iotop_sat.ui.page import Arrows, Page
from iotop_sat.ui.pages import TABS, explain, page_of
from iotop_sat.ui.playback import Playback
from iotop_sat.ui.prompt import Prompt
from iotop_sat.ui.screen_parts import ColumnTarget, DeviceTarget, OverviewTarget, TimeTarget
from iotop_sat.ui.view import ZOOMS, Proposal, View

PAGE_STEPS = 60  # steps through history for each PgUp or PgDn: 1 minute at the default 1 s interval
WHEEL_LINES = 3


class Actions:
    """Updates the view and sends commands to the source, without drawing anything.

    The key table in `keys` and the controller's mouse handling call these methods.
    """

    def __init__(self, source: Source, view: View, copy: Callable[[str], None]) -> None:
        self.source, self.view = source, view
        self.playback = Playback(source, view)
        self.prompt = Prompt(source, view, self.playback)
        self.has_quit = False
        self._copy = copy

    def quit(self) -> None:
        self.has_quit = True

    def paste(self, pasted: str) -> None:
        if self.view.typing:
            self.prompt.paste(pasted)
        else:
            self.view.notice = "Pasted text is ignored here."

    def move(self, steps: int) -> None:
        """Scroll the open page or move the device selection, as the up and down arrows do."""
        view = self.view
        if (page := page_of(view)) and page.arrows is Arrows.SCROLL:
            view.scroll += steps
        elif snapshot := self.playback.snapshot():
            devices.move_selection(view, devices.listed(view, snapshot), steps)

    def move_by_page(self, pages: int) -> None:
        """Scroll the open page by whole screens, or jump through history if no page is open."""
        if self.view.page_key:
            self.view.scroll += max(1, self.view.page_rows - 1) * pages
        else:
            self.playback.step(PAGE_STEPS * pages)

    def scroll(self, steps: int) -> None:
        if self.view.page_key:
            self.view.scroll += WHEEL_LINES * steps
        else:
            self.move(steps)

    def open_page(self, page: Page) -> None:
        """Open `page`, or close it if it is already open.

        A page that copies to the clipboard stays open instead, and copies up-to-date text each time.
        """
        view, controls = self.view, self.source.controls
        if page.to_copy is None:
            view.page_key, view.scroll = (None if view.page_key == page.key else page.key), 0
        elif controls and controls.slide().is_question:
            view.notice = hidden_verdict.NOTICE
        elif snapshot := self.playback.snapshot():
            view.page_key, view.scroll = page.key, 0
            view.copied = page.to_copy(self.source, view, snapshot)
            self._copy(view.copied)

    def turn_page(self, steps: int) -> None:
        view, tabs = self.view, [None, *(page.key for page in TABS)]
        index = tabs.index(view.page_key) if view.page_key in tabs else 0
        view.page_key, view.scroll = tabs[(index + steps) % len(tabs)], 0

    def click_on(self, target: DeviceTarget | ColumnTarget | TimeTarget | OverviewTarget) -> None:
        """Handle a click. Clicking a device that the user has already selected opens its explain page."""
        view = self.view
        if isinstance(target, OverviewTarget):
            view.page_key = None
        elif isinstance(target, ColumnTarget):
            devices.sort_by(view, target.text)
        elif isinstance(target, TimeTarget):
            self.playback.go_to(target.tick)
        elif view.pinned and view.selected == target.name:
            self.open_page(explain.PAGE)
        else:
            view.selected, view.pinned = target.name, True

    def change_sort(self, steps: int) -> None:
        devices.change_sort(self.view, steps)

    def reverse_sort(self) -> None:
        devices.sort_by(self.view, self.view.sort.title)

    def toggle_measure(self) -> None:
        self.view.measure = "iops" if self.view.measure_shown == "bytes" else "bytes"

    def toggle_all(self) -> None:
        devices.toggle_all(self.view, self.source.scope)

    def zoom(self) -> None:
        self.view.zoom = ZOOMS[(ZOOMS.index(self.view.zoom) + 1) % len(ZOOMS)]

    def take_baseline(self) -> None:
        view, snapshot = self.view, self.playback.snapshot()
        reading = snapshot.readings.get(view.selected or "") if snapshot else None
        if reading and self._needs_load_for_baseline(reading):
            preface = f"{reading.name} is idle, so there is nothing to measure. iosat can generate the I/O itself:"
            proposals.propose(self.source, view, Proposal("baseline", reading.name, preface=preface))
        elif snapshot and view.selected:
            view.pinned, view.page_key = True, None
            view.notice = f"Capturing a baseline for {view.selected}; Esc cancels."
            self.source.take_baseline(view.selected, snapshot)
            view.held = None

    def _needs_load_for_baseline(self, reading: Reading) -> bool:
        can_load = self.source.loads is not None and self.source.can_load_for_baseline and bool(reading.metadata.mounts)
        return can_load and reading.is_idle and not reading.has_recent_requests

    def propose(self, kind: LoadKind) -> None:
        if self.view.selected:
            self.view.pinned = not self.source.workload_moves
            proposals.propose(self.source, self.view, Proposal(kind, self.view.selected))

    def ask_for_directory(self) -> None:
        if self.source.can_choose_directory:
            self.prompt.ask("directory")

    def adjust(self, steps: int) -> None:
        """Handle + and -: change the demo's thread count, the sampling interval or the replay speed."""
        if self.source.controls:
            self.source.controls.change_threads(steps)
        elif self.source.can_change_interval:
            self.source.change_interval(steps)
        else:
            self.playback.change_speed(steps)

    def pause(self) -> None:
        if self.source.controls and self.view.cursor is None:
            self.source.controls.toggle_stop()
        else:
            self.playback.toggle()

    def next_device(self) -> None:
        if self.source.controls:
            self.view.pinned = False
            self.source.controls.next_device()

    def enter(self) -> None:
        """Handle Enter: keep a sweep's result, advance the demo, or open the explain page."""
        source = self.source
        if source.loads and can_keep_sweep(source, self.view):
            source.loads.keep()
            self.view.pane = None
        elif source.controls:
            source.controls.next_step()
            self._reset_view()
        elif self.view.page_key is None:
            self.open_page(explain.PAGE)

    def previous_step(self) -> None:
        if self.source.controls:
            self.source.controls.previous_step()
            self._reset_view()

    def _reset_view(self) -> None:
        view = self.view
        view.cursor = view.held = view.pane = view.selected = None
        view.pinned = False

    def back_out(self) -> None:
        """Handle Esc: stop, close or clear one thing for each key press. A running load is stopped first."""
        view, source, latest = self.view, self.source, self.source.history.latest
        if source.loads and source.loads.running:
            source.loads.stop()
        elif view.page_key:
            view.page_key = None
        elif view.pane:
            view.pane = None
        elif latest and latest.capture and not latest.capture.done:
            source.cancel_baseline()
        else:
            view.filter = ""
            if not source.plays:
                self.playback.to_end()


def can_keep_sweep(source: Source, view: View) -> bool:
    return view.pane == "sweep" and source.loads is not None and source.loads.keepable_result is not None
