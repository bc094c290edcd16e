import pytest

from iotop_sat.sources.demo.hardware import NVME
from iotop_sat.sources.demo.scenarios import Step, readers
from iotop_sat.sources.demo.source import DemoSource


class Stepped(DemoSource):
    """The demo with no thread: a test says when a second passes."""

    def __init__(self, steps):
        super().__init__(steps, started_s=1.7e9)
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


@pytest.fixture
def demo():
    return Stepped([Step("", NVME, readers(1))]).run(5)
