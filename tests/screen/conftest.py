import contextlib

import pytest

from iotop_sat.history.store import History
from iotop_sat.judge.scope import Scope
from iotop_sat.render.text import as_text, fitted
from iotop_sat.sources.demo.hardware import NVME
from iotop_sat.sources.demo.lesson import Lesson
from iotop_sat.sources.demo.scenarios import SCENARIOS, Step, readers
from iotop_sat.sources.demo.source import DemoSource
from iotop_sat.sources.source import Source
from iotop_sat.ui.app import IosatApp
from iotop_sat.ui.frame import BORDER
from iotop_sat.ui.screens import WITH_COMMANDS


class WithoutThread:
    """A demo source without its sampling thread. Simulated time advances only when a test calls `run`."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, started_s=1.7e9, **options)
        self.sample()

    def run(self, seconds):
        for _ in range(seconds):
            self.sample()
        self.on_change()
        return self

    def at_step(self, number, seconds):
        for _ in range(number - 1):
            self.next_step()
        return self.run(seconds)

    def as_monitor(self):
        """Remove the demo's caption and controls, so that the screen and keys are those of a live monitor."""
        self.controls, self.workload_moves = None, False
        return self


class Stepped(WithoutThread, DemoSource):
    pass


class SteppedLesson(WithoutThread, Lesson):
    pass


def incident():
    """Return a source in which a backup has saturated a database's disk for 20 s."""
    return Stepped(SCENARIOS["neighbour"]).at_step(3, 2).as_monitor()


@pytest.fixture
def demo():
    return Stepped([Step("", NVME, readers(1))]).run(5)


def source_of(rig):
    source = Source(Scope(), History())
    for snapshot in rig.snapshots:
        source.history.add(snapshot)
    return source


def lines_of(controller, width=80, height=24):
    """Return a frame's lines without Textual. Panels that would be side by side follow each other."""
    frame = controller.frame(width, height)
    lines = [[*frame.brand, *frame.status(max(0, width - 52), 1).lines[0]]] if controller.source.history.latest else []
    rows = [(row.height, row.panels, width // len(row.panels)) for row in frame.rows]
    rows += [(frame.dialog.height, [frame.dialog.panel], frame.dialog.width)] if frame.dialog else []
    for rows_high, panels, panel_width in rows:
        for panel in panels:
            border = BORDER if panel.title else 0
            size = panel_width - (0 if panel.name in WITH_COMMANDS else border), rows_high - border
            drawn = panel.draw(*size).lines[: size[1]] if min(size) > 0 else []
            labels = [[[(f"[{label}]", "")]] if label else [] for label in (panel.title, panel.note)]
            lines += [*labels[0], *(fitted(line, size[0]) for line in drawn), *labels[1]]
    return lines + frame.keys.lines


def text_of(controller, width=80, height=24):
    return as_text(lines_of(controller, width, height))


class Screen:
    """The real app, under Textual's pilot."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def rows(self):
        """Return the rows that Textual composes for the topmost screen. Behind a dialog, they are blank."""
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    async def after(self, *keys):
        """Press the keys, and return the text on the screen."""
        for key in keys:
            await self.pilot.press(key)
            await self.app.workers.wait_for_complete()
        await self.pilot.pause()
        await self.pilot.pause()
        return "\n".join(row.rstrip() for row in self.rows) + "\n"

    async def click(self, words):
        y, x = next((y, row.index(words)) for y, row in enumerate(self.rows) if words in row)
        await self.pilot.click(offset=(x + len(words) - 1, y))
        return await self.after()


@contextlib.asynccontextmanager
async def shown(source, size=(80, 24), **options):
    async with IosatApp(source, **options).run_test(size=size) as pilot:
        await pilot.pause()
        yield Screen(pilot)
