"""Why the screen has its own driver and Line API widgets: each beside Textual's usual way, all at once on 120x40 ptys.

Every way of painting is given the same ready-made frames, one a second, so only the painting is counted.
"""

import argparse
import contextlib
import sys

import pyte

from benchmarks.cost import SIZE, drain
from benchmarks.measuring import cpu_ms, print_table
from benchmarks.screen_apps import DRIVERS, PAINTERS
from tests.support.terminal import Terminal

APART_S = 1.17  # out of step, so that none warms the caches for another
WARM_UP_S = 3


class RunningApp(Terminal):
    """Keeps the output as it came, to be emulated once the measuring is over."""

    def __init__(self, name):
        self.bursts = []
        super().__init__([sys.executable, "-m", "benchmarks.screen_apps", name], SIZE, emulate=False)

    def feed(self, data):
        self.bursts.append(data)


def screens_shown(terminal):
    """By the time of day in the first row, each as it stood when the next frame began."""
    screen, shown = pyte.Screen(*SIZE), {}
    stream = pyte.ByteStream(screen)
    for burst in terminal.bursts:
        stream.feed(burst)
        rows = screen.display
        if words := rows[0].split():
            shown[words[2]] = rows
    return shown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, choices=range(1, 61), metavar="1..60")
    seconds = parser.parse_args().seconds
    with contextlib.ExitStack() as stack:
        running = {}
        for name in (*DRIVERS, *PAINTERS):
            terminal = running[name] = stack.enter_context(RunningApp(name))
            while b"avgqu-sz" not in terminal.output:
                assert terminal.process.poll() is None, terminal.output.decode(errors="replace")
                drain(running.values(), APART_S)
        drain(running.values(), WARM_UP_S)
        before = {name: (cpu_ms(each.process.pid), len(each.output)) for name, each in running.items()}
        drain(running.values(), seconds)
        cpu = {name: (cpu_ms(each.process.pid) - before[name][0]) / seconds for name, each in running.items()}
        sent = {name: (len(each.output) - before[name][1]) / seconds / 1000 for name, each in running.items()}

    ours = screens_shown(running["Line API"])
    for name in PAINTERS:
        theirs = screens_shown(running[name])
        moment = sorted(ours.keys() & theirs.keys())[-2]  # the last may be half painted
        assert theirs[moment] == ours[moment], f"{name} does not show what iosat's widgets do"

    rows = [[name, f"{cpu[name]:.2f}", f"{cpu[name] / cpu['Line API']:.2f}"] for name in DRIVERS]
    print_table(["idle", "CPU ms/s", "over iosat painting a frame a second"], rows)
    rows = [
        [name, f"{cpu[name]:.2f}", f"{cpu[name] / cpu['Line API']:.1f}", f"{sent[name] / sent['Line API']:.1f}"]
        for name in PAINTERS
    ]
    print_table(["a frame", "CPU ms", "over iosat's", "bytes over iosat's"], rows)


if __name__ == "__main__":
    main()
