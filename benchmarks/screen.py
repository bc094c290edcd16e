"""Compare iosat's terminal driver and Line API widgets with Textual's standard driver and widgets.

The results show why iosat has its own. All apps run at the same time on 120x40 ptys. Each is given the same prepared
frames, one per second, so only the cost of painting is measured.
"""

import argparse
import contextlib
import sys

import pyte

from benchmarks.cost import SIZE, drain
from benchmarks.measuring import cpu_ms, print_table
from benchmarks.screen_apps import DRIVERS, PAINTERS
from tests.support.terminal import Terminal

STAGGER_S = 1.17  # the apps paint at different moments, so that none warms the CPU caches for another
WARM_UP_S = 3


class RunningApp(Terminal):
    """One app under test. Its raw output is stored, and run through the terminal emulator after the measurement."""

    def __init__(self, name):
        self.chunks = []
        super().__init__([sys.executable, "-m", "benchmarks.screen_apps", name], SIZE, emulate=False)

    def feed(self, data):
        self.chunks.append(data)


def screens_shown(terminal):
    """Return the final text of each frame, keyed by the time of day in the frame's first row."""
    screen, shown = pyte.Screen(*SIZE), {}
    stream = pyte.ByteStream(screen)
    for chunk in terminal.chunks:
        stream.feed(chunk)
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
                drain(running.values(), STAGGER_S)
        drain(running.values(), WARM_UP_S)
        before = {name: (cpu_ms(each.process.pid), len(each.output)) for name, each in running.items()}
        drain(running.values(), seconds)
        cpu = {name: (cpu_ms(each.process.pid) - before[name][0]) / seconds for name, each in running.items()}
        sent = {name: (len(each.output) - before[name][1]) / seconds / 1000 for name, each in running.items()}

    ours = screens_shown(running["Line API"])
    for name in PAINTERS:
        theirs = screens_shown(running[name])
        moment = sorted(ours.keys() & theirs.keys())[-2]  # the last frame may be only partly painted
        assert theirs[moment] == ours[moment], f"{name} does not show the same text as iosat's widgets"

    rows = [[name, f"{cpu[name]:.2f}", f"{cpu[name] / cpu['Line API']:.2f}"] for name in DRIVERS]
    print_table(["idle", "CPU ms/s", "ratio to iosat painting 1 frame/s"], rows)
    rows = [
        [name, f"{cpu[name]:.2f}", f"{cpu[name] / cpu['Line API']:.1f}", f"{sent[name] / sent['Line API']:.1f}"]
        for name in PAINTERS
    ]
    print_table(["per frame", "CPU ms", "CPU ratio to iosat", "bytes ratio to iosat"], rows)


if __name__ == "__main__":
    main()
