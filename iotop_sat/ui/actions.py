"""The actions that keys, mouse clicks and the palette's commands trigger."""

from __future__ import annotations

import contextlib
import threading

from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.data.events import ClassDeclared
from iotop_sat.data.history import Incident
from iotop_sat.data.targets import Targets
from iotop_sat.judge.reading import Reading
from iotop_sat.render.verdict import CLASS_CHOICES
from iotop_sat.sources.source import LoadKind, Source
from iotop_sat.summary import summary
from iotop_sat.ui import devices, hidden_verdict
from iotop_sat.ui.frame import ColumnTarget, DeviceTarget, IncidentTarget, ProcessTarget, TimeTarget
from iotop_sat.ui.host import Host
from iotop_sat.ui.moments import Moments
from iotop_sat.ui.pages import PAGES, details, page_of, processes
from iotop_sat.ui.playback import Playback
from iotop_sat.ui.prompt import Prompt
from iotop_sat.ui.proposals import Proposals
from iotop_sat.ui.view import OVERVIEW, ZOOMS, DialogName, Proposal, View

PAGE_STEPS = 60  # steps through history for each PgUp or PgDn: 1 minute at the default 1 s interval
PAGE_PROCESSES = 10
WHEEL_LINES = 3


class Actions:
    """Updates the view and sends commands to the source, without drawing anything."""

    def __init__(self, source: Source, view: View, host: Host) -> None:
        self.source, self.view, self.host = source, view, host
        self.playback = Playback(source, view)
        self.proposals = Proposals(source, view, host)
        self.moments = Moments(source, view, host)
        self.prompt = Prompt(view, self.playback, self.proposals, self.moments)
        self.has_quit = self.has_gone_back = False
        self._saving_theme = threading.Lock()

    def quit(self) -> None:
        self.has_quit = True

    def paste(self, pasted: str) -> None:
        if self.view.typing:
            self.prompt.paste(pasted)
        else:
            self.view.notice = "Pasted text is ignored here."

    # Moving around.

    @property
    def _scrolls(self) -> bool:
        view = self.view
        return view.dialog != "chapters" if view.dialog else page_of(view).arrows == "scroll"

    def move(self, steps: int) -> None:
        """Scroll or move the selection, as the up and down arrows do."""
        view = self.view
        if view.incidents and not view.dialog:
            view.incident += steps
        elif self._scrolls:
            view.scroll += steps
        elif view.dialog and self.source.controls:
            view.chapter = (view.chapter + steps) % len(self.source.controls.chapters)
        elif page_of(view).arrows == "disk":
            self._select_disk(steps)
        elif view.processes:
            index = view.processes.index(view.process) if view.process in view.processes else 0
            view.process = view.processes[max(0, min(index + steps, len(view.processes) - 1))]

    def move_by_page(self, pages: int) -> None:
        if self._scrolls:
            self.view.scroll += max(1, self.view.scroll_rows - 1) * pages
        elif page_of(self.view).arrows == "process":
            self.move(PAGE_PROCESSES * pages)
        elif not self.view.dialog:
            self.playback.step(PAGE_STEPS * pages)

    def scroll(self, steps: int) -> None:
        self.move(WHEEL_LINES * steps if self._scrolls and (self.view.dialog or not self.view.incidents) else steps)

    def _select_disk(self, steps: int, wraps: bool = False) -> None:
        if snapshot := self.playback.snapshot():
            devices.move_selection(self.view, devices.listed(self.view, snapshot), steps, wraps)

    def show_page(self, name: str) -> None:
        self.view.page, self.view.scroll = name, 0

    def toggle_page(self, name: str) -> None:
        self.show_page(OVERVIEW if self.view.page == name else name)

    def turn_page(self, steps: int) -> None:
        self.show_page(PAGES[(PAGES.index(page_of(self.view)) + steps) % len(PAGES)].name)

    def toggle_dialog(self, name: DialogName | None) -> None:
        self.view.dialog, self.view.scroll = None if self.view.dialog == name else name, 0

    def click_on(self, target: DeviceTarget | ProcessTarget | ColumnTarget | TimeTarget | IncidentTarget) -> None:
        """Handle a click. Clicking a device that the user has already selected opens its details."""
        view = self.view
        if isinstance(target, ProcessTarget):
            view.process = target.key
            self.show_page(processes.PAGE.name)
        elif isinstance(target, ColumnTarget) and target.is_of_processes:
            view.process_sort = view.process_sort.by(target.title)
        elif isinstance(target, ColumnTarget):
            view.sort = view.sort.by(target.title)
        elif isinstance(target, TimeTarget):
            self.playback.go_to(target.tick)
        elif isinstance(target, IncidentTarget):
            self._open_incident(target.incident)
        elif view.pinned and view.selected == target.name:
            self.show_page(details.PAGE.name)
        else:
            view.selected, view.pinned = target.name, True

    def _open_incident(self, incident: Incident) -> None:
        self.moments.open(incident.worst_s, next(iter(incident.devices), None))

    def change_sort(self, steps: int) -> None:
        """Sort the page's table by the column that is `steps` to the right. With 0, reverse the order."""
        view = self.view
        if page_of(view).arrows == "process":
            sort = view.process_sort
            view.process_sort = sort.moved(view.titles, steps) if steps else sort.by(sort.title)
        elif view.page == OVERVIEW:
            view.sort = view.sort.moved(view.titles, steps) if steps else view.sort.by(view.sort.title)

    # What is shown.

    def toggle_measure(self) -> None:
        self.view.measure = "iops" if self.view.measure_shown == "bytes" else "bytes"

    def toggle_all(self) -> None:
        devices.toggle_all(self.view, self.source.scope)

    def zoom(self) -> None:
        self.view.zoom = ZOOMS[(ZOOMS.index(self.view.zoom) + 1) % len(ZOOMS)]

    def next_theme(self) -> None:
        themes = self.host.themes
        if len(themes) == 1:
            self.view.notice = "Themes need 256 colours: set TERM=xterm-256color, and unset NO_COLOR."
        else:
            self.set_theme(themes[(themes.index(self.view.theme) + 1) % len(themes)])

    def set_theme(self, theme: str) -> None:
        view, save_theme = self.view, self.host.save_theme
        view.theme, view.notice = theme, f"The theme is now {theme}."

        def save() -> None:
            with self._saving_theme:  # each job saves the latest theme, so their order does not matter
                latest = view.theme
                try:
                    where = f"and is saved in {save_theme(latest)}" if save_theme else "for this run"
                except (IosatError, OSError) as error:
                    where = f"but could not be saved: {error}"
                self.source.notices.append(f"The theme is now {latest}, {where}.")

        with contextlib.suppress(OutOfResourcesError):
            self.host.in_background(save)

    def copy_summary(self) -> None:
        view, source = self.view, self.source
        if source.controls and source.controls.slide().is_question:
            view.notice = hidden_verdict.NOTICE
        elif snapshot := self.playback.snapshot():
            view.copied = summary(snapshot, view.scope, source.history.entries(until_tick=snapshot.tick))
            view.dialog, view.scroll = "summary", 0
            self.host.copy(view.copied)

    # Commands to the source.

    def declare_class(self, device: str, choice: str) -> None:
        name, title = CLASS_CHOICES[choice]
        self.source.declare_class(ClassDeclared(name, Targets((device,))))
        keep = f'To keep that, put {device} = "{name}" under [classes] in the configuration file.'
        self.view.notice = (
            f"{device} is now judged as: {title}. Ctrl-P can change it. {keep if self.source.loads else ''}"
        )

    def take_baseline(self) -> None:
        view, snapshot = self.view, self.playback.snapshot()
        reading = snapshot.readings.get(view.selected or "") if snapshot else None
        if reading and self._needs_load_for_baseline(reading):
            preface = f"{reading.name} is idle, so there is nothing to measure. iosat can generate the I/O itself:"
            self.proposals.propose(Proposal("baseline", reading.name, preface=preface))
        elif snapshot and view.selected:
            view.pinned, view.page = True, OVERVIEW
            view.notice = f"Capturing a baseline for {view.selected}; Esc cancels."
            self.source.take_baseline(view.selected, snapshot)
            view.held = None

    def _needs_load_for_baseline(self, reading: Reading) -> bool:
        can_load = self.source.loads is not None and self.source.can_load_for_baseline and bool(reading.metadata.mounts)
        return can_load and reading.is_idle and not reading.has_recent_requests

    def propose(self, kind: LoadKind) -> None:
        if self.view.selected:
            self.view.pinned = not self.source.workload_moves
            self.proposals.propose(Proposal(kind, self.view.selected))

    def ask_for_directory(self) -> None:
        if self.source.can_choose_directory:
            self.prompt.ask("directory")

    # Keys whose meaning depends on the source.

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
        else:
            self._select_disk(1, wraps=True)

    def choose(self, digit: str) -> None:
        """Handle a digit: open that chapter, answer the quiz, or say what kind of disk this is."""
        view, controls, index = self.view, self.source.controls, (int(digit) - 1) % 10
        if view.dialog == "chapters":
            self.open_chapter(index)
        elif view.dialog:
            return
        elif controls:
            controls.answer(index)
        elif view.device_needing_class and digit in CLASS_CHOICES:
            self.declare_class(view.device_needing_class, digit)

    def enter(self) -> None:
        """Handle Enter: leave a dialog, keep a sweep's result, advance the demo, or open an incident or the details."""
        source, view = self.source, self.view
        if view.dialog == "chapters":
            self.open_chapter(view.chapter)
        elif view.dialog:
            self.toggle_dialog(None)
        elif source.loads and can_keep_sweep(source, view):
            source.loads.keep()
            view.pane = None
        elif source.controls:
            source.controls.next_step()
            self._reset_view()
        elif view.incidents:
            self._open_incident(view.incidents[max(0, min(view.incident, len(view.incidents) - 1))])
        elif view.page == OVERVIEW:
            self.show_page(details.PAGE.name)

    def back_out(self) -> None:
        """Handle Esc: stop, close or clear one thing for each key press. A running load is stopped first."""
        view, source, latest = self.view, self.source, self.source.history.latest
        if source.loads and source.loads.running:
            source.loads.stop()
        elif view.dialog:
            self.toggle_dialog(None)
        elif view.page != OVERVIEW:
            view.page = OVERVIEW
        elif view.pane:
            view.pane = None
        elif latest and latest.capture and not latest.capture.done:
            source.cancel_baseline()
        elif view.can_go_back and not view.filter:
            self.has_gone_back = True
        else:
            view.filter = ""
            if not source.plays:
                self.playback.to_end()

    # The lesson.

    def open_menu(self) -> None:
        if (controls := self.source.controls) and controls.chapters:
            self.view.chapter = controls.chapter
            self.toggle_dialog("chapters")

    def open_chapter(self, index: int) -> None:
        if controls := self.source.controls:
            controls.open_chapter(index)
            self._reset_view()
            self.view.dialog, self.view.page = None, OVERVIEW

    def previous_step(self) -> None:
        if self.source.controls:
            self.source.controls.previous_step()
            self._reset_view()

    def toggle_projector(self) -> None:
        if self.source.controls:
            self.view.is_projector, self.view.page = not self.view.is_projector, OVERVIEW

    def _reset_view(self) -> None:
        view = self.view
        view.cursor = view.held = view.pane = view.selected = None
        view.pinned = False


def can_keep_sweep(source: Source, view: View) -> bool:
    return view.pane == "sweep" and source.loads is not None and source.loads.keepable_result is not None
