"""Compare the CPU that an idle Textual app uses with iosat's terminal driver, and with Textual's own."""

import argparse
import contextlib
import sys

from textual.app import App
from textual.widgets import Static

from benchmarks.cost import SIZE, drain
from benchmarks.measuring import cpu_ms, print_table
from iotop_sat.ui.terminal import TerminalDriver
from tests.support.terminal import Terminal

DRIVERS = {"iosat": TerminalDriver, "Textual": None}
WARM_UP_S = 3


class Idle(App):
    def compose(self):
        yield Static("idle")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--app", choices=DRIVERS, help="run one of the apps that are compared")
    options = parser.parse_args()
    if options.app:
        Idle(driver_class=DRIVERS[options.app]).run()
        return
    with contextlib.ExitStack() as stack:
        commands = {name: [sys.executable, "-m", "benchmarks.screen", "--app", name] for name in DRIVERS}
        running = {name: stack.enter_context(Terminal(each, SIZE, emulate=False)) for name, each in commands.items()}
        drain(running.values(), WARM_UP_S)
        before = {name: cpu_ms(each.process.pid) for name, each in running.items()}
        drain(running.values(), options.seconds)
        used = {name: (cpu_ms(each.process.pid) - before[name]) / options.seconds for name, each in running.items()}
    print_table(["driver", "CPU ms/s"], [[name, f"{ms:.2f}"] for name, ms in used.items()])


if __name__ == "__main__":
    main()
