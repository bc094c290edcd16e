"""What each key does. It knows nothing of Textual."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial

from iotop_sat.measure.capture import CaptureStatus
from iotop_sat.render.device_notes import describe_baseline
from iotop_sat.render.device_reason import SUBJECTS
from iotop_sat.render.summary import summary
from iotop_sat.render.text import Line
from iotop_sat.sources.source import LoadKind, Source
from iotop_sat.ui import proposals
from iotop_sat.ui.layout import screen_lines
from iotop_sat.ui.playback import Playback
from iotop_sat.ui.view import ZOOMS, Field, Page, Proposal, View

NOTICE_S = 12.0
PAGE_STEPS = 60
PAGE_LINES = 15


class Controller:
    def __init__(self, source: Source, copy: Callable[[str], None]) -> None:
        self.source, self.view = source, View(source.scope)
        self.playback = playback = Playback(source, self.view)
        self._copy = copy
        self._notice: tuple[str, float] = ("", 0.0)
        self._seen_capture: CaptureStatus | None = None
        self._actions: dict[str, Callable[[], None]] = {
            **dict.fromkeys(("down", "j"), partial(self._move, 1)),
            **dict.fromkeys(("up", "k"), partial(self._move, -1)),
            **dict.fromkeys(("+", "="), partial(self._more, 1)),
            **dict.fromkeys(("?", "h", "f1"), partial(self._open, "help")),
            "-": partial(self._more, -1),
            "/": partial(self._ask, "filter"),
            "g": partial(self._ask, "time"),
            "w": partial(self._open, "who"),
            "e": partial(self._open, "explain"),
            "l": partial(self._open, "events"),
            "c": self._hand_over,
            "a": self._toggle_all,
            "z": self._zoom,
            "b": self._take_baseline,
            "f": partial(self._propose, "probe"),
            "s": partial(self._propose, "sweep"),
            "t": source.toggle_trace,
            "d": source.controls.next_device if source.controls else lambda: None,
            " ": playback.toggle,
            "left": partial(playback.step, -1),
            "right": partial(playback.step, 1),
            "pageup": partial(self._turn_page, -1),
            "pagedown": partial(self._turn_page, 1),
            "home": partial(playback.go_to, 0),
            "end": playback.to_end,
            "n": partial(playback.to_event, True),
            "p": partial(playback.to_event, False),
            "enter": self._enter,
            "escape": self._escape,
        }

    def press(self, key: str) -> bool:
        """`key` is a character, or a name such as "enter". False means quit."""
        view = self.view
        if key == "ctrl+c" or (key == "q" and not view.typing):
            return False
        view.notice = ""
        if view.typing:
            self._type(view.typing, key)
        elif view.proposal:
            proposals.answer(self.source, view, view.proposal, key)
        elif key in self._actions:
            self._actions[key]()
        return True

    def lines(self, width: int, height: int) -> list[Line]:
        self._collect_news()
        lines = screen_lines(self.source, self.view, self.playback.snapshot(), width, height)
        self.source.attend(self.view.selected, self.view.page == "who")
        return lines

    def _collect_news(self) -> None:
        view, source = self.view, self.source
        while source.notices:
            view.notice = source.notices.popleft()
        latest = source.history.latest
        capture = latest.capture if latest and source.loads else None
        if capture and capture.done and capture is not self._seen_capture:
            self._seen_capture = capture
            self._report_capture(capture)
        if view.notice != self._notice[0]:
            self._notice = (view.notice, time.monotonic())
        elif time.monotonic() - self._notice[1] > NOTICE_S:
            view.notice = ""

    def _report_capture(self, capture: CaptureStatus) -> None:
        view = self.view
        if capture.too_thin and self.source.controls is None and not (view.typing or view.proposal):
            preface = f"There is {capture.refusal}. iosat can make the requests itself:"
            proposals.propose(self.source, view, Proposal("baseline", capture.device, preface=preface))
        else:
            found = "; ".join(
                f"{SUBJECTS[each.direction]} {describe_baseline(each, None)}" for each in capture.baselines
            )
            view.notice = (
                f"There is {capture.refusal}." if capture.refusal else f"Baseline of {capture.device}: {found}."
            )

    def _move(self, steps: int) -> None:
        view, snapshot = self.view, self.playback.snapshot()
        if view.page and view.page != "explain":
            view.scroll += steps
        elif snapshot:
            names = [reading.name for group in view.devices(snapshot) for reading in group]
            at = names.index(view.selected) + steps if view.selected in names else 0
            if names:
                view.selected, view.pinned = names[max(0, min(at, len(names) - 1))], True

    def _turn_page(self, pages: int) -> None:
        if self.view.page:
            self.view.scroll += PAGE_LINES * pages
        else:
            self.playback.step(PAGE_STEPS * pages)

    def _more(self, steps: int) -> None:
        if self.source.controls:
            self.source.controls.change_threads(steps)
        else:
            self.playback.change_speed(steps)

    def _open(self, page: Page) -> None:
        self.view.page, self.view.scroll = None if self.view.page == page else page, 0

    def _hand_over(self) -> None:
        if snapshot := self.playback.snapshot():
            entries = self.source.history.entries(until_tick=snapshot.tick)
            self.view.summary = summary(snapshot, self.view.scope, entries)
            self.view.page, self.view.scroll = "summary", 0
            self._copy(self.view.summary)

    def _toggle_all(self) -> None:
        view, usual = self.view, self.source.scope
        view.scope = (
            usual._replace(show_all=False) if view.scope.show_all else usual._replace(named=None, show_all=True)
        )

    def _zoom(self) -> None:
        self.view.zoom = ZOOMS[(ZOOMS.index(self.view.zoom) + 1) % len(ZOOMS)]

    def _take_baseline(self) -> None:
        view, snapshot = self.view, self.playback.snapshot()
        if snapshot and view.selected:
            view.pinned, view.page = True, None
            view.notice = f"Capturing a baseline for {view.selected}; Esc cancels."
            self.source.take_baseline(view.selected, snapshot)
            view.held = None

    def _propose(self, kind: LoadKind) -> None:
        if self.view.selected:
            self.view.pinned = self.source.controls is None
            proposals.propose(self.source, self.view, Proposal(kind, self.view.selected))

    def _ask(self, field: Field) -> None:
        self.view.typing, self.view.typed, self.view.page = (field, self.view.filter * (field == "filter"), None)

    def _type(self, field: Field, key: str) -> None:
        view = self.view
        if key in ("enter", "escape"):
            view.typing, view.typed = None, view.typed * (key == "enter")
        else:
            view.typed = view.typed[:-1] if key == "backspace" else view.typed + key * (len(key) == 1)
        if field == "filter":
            view.filter = view.typed
        elif key == "enter" and field == "time":
            self.playback.to_time(view.typed)
        elif key == "enter" and view.proposal and view.typed:
            directory = os.path.abspath(os.path.expanduser(view.typed))
            proposals.propose(self.source, view, Proposal(view.proposal.kind, directory, view.proposal.modes))

    def _enter(self) -> None:
        source = self.source
        if self.view.pane == "sweep" and source.loads and source.loads.keepable:
            source.loads.keep()
            self.view.pane = None
        elif source.controls:
            source.controls.next_step()

    def _escape(self) -> None:
        """Stopping a load comes before anything else."""
        view, source, latest = self.view, self.source, self.source.history.latest
        if source.loads and source.loads.running:
            source.loads.stop()
        elif view.page or view.pane:
            view.pane, view.page = view.pane if view.page else None, None
        elif latest and latest.capture and not latest.capture.done:
            source.cancel_baseline()
        else:
            view.filter = ""
            if not source.plays:
                self.playback.to_end()
