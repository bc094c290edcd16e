import contextlib

import pytest

from iotop_sat.history.store import History
from iotop_sat.judge.scope import Scope
from iotop_sat.render.text import as_text, fitted
from iotop_sat.sources.demo.hardware import NVME
from iotop_sat.sources.demo.scenarios import SCENARIOS, Step, readers
from iotop_sat.sources.demo.source import DemoSource
from iotop_sat.sources.source import Source
from iotop_sat.ui.app import IosatApp


class Stepped(DemoSource):
    """The demo source without its sampling thread. Simulated time advances only when a test calls `run`."""

    def __init__(self, steps, **options):
        super().__init__(steps, started_s=1.7e9, **options)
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


def text_of(controller, width=80, height=24):
    return as_text(fitted(line, width) for line in controller.lines(width, height))


class Screen:
    """The real app, under Textual's pilot."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def rows(self):
        return [row for widget in self.app.screen.widgets for row in widget.text_rows]

    async def after(self, *keys):
        """Press the keys, and return the text on the screen."""
        await self.pilot.press(*keys)
        await self.pilot.pause()
        return "\n".join(row.rstrip() for row in self.rows) + "\n"


@contextlib.asynccontextmanager
async def shown(source, size=(80, 24), **options):
    async with IosatApp(source, **options).run_test(size=size) as pilot:
        await pilot.pause()
        yield Screen(pilot)
