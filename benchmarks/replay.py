"""A day and ten days of ten busy devices: a recording's size, converting it to JSON, and opening it on the screen."""

import argparse
import os
import random
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

from benchmarks.measuring import IOSAT, print_table
from iotop_sat.data.frames import Counters, Frame, SystemCounters
from iotop_sat.storage.recording.encoder import Encoder
from iotop_sat.storage.recording.format import HEADER
from tests.support.terminal import Terminal

DAY_S = 86_400
# Every counter moves, by about this much and with noise, which is the hard case for compression.
USUAL_CHANGES = Counters(3000, 40, 190_000, 600, 1500, 700, 90_000, 450, 0, 700, 1100, 3, 0, 4000, 2, 90, 60)


def write_recording(path, seconds):
    """As the recorder writes it, with a flush after each frame."""
    chance, encoder, packer = random.Random(1), Encoder(), zlib.compressobj(9, wbits=31)
    totals = {f"nvme{number}n1": [0] * len(USUAL_CHANGES) for number in range(10)}
    with open(path, "wb") as file:
        file.write(packer.compress(HEADER))
        for second in range(seconds + 1):
            for name, old in totals.items():
                totals[name] = [
                    total + int(usual * (0.8 + 0.4 * chance.random())) for total, usual in zip(old, USUAL_CHANGES)
                ]
            at_s = round(second + chance.random() / 1000, 6)
            system = SystemCounters(
                second * 90_000 + chance.randrange(9000), 800 * second, 70 * second, 1, 4096 * chance.randrange(9000), 0
            )
            counters = {name: Counters._make(each) for name, each in totals.items()}
            file.write(packer.compress(encoder.line(Frame(at_s, round(1.7e9 + at_s, 3), counters, system))))
            file.write(packer.flush(zlib.Z_SYNC_FLUSH))


def convert(path):
    """CPU seconds and peak MiB."""
    process = subprocess.Popen([IOSAT, "replay", path, "--json"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def open_s(path):
    with Terminal([IOSAT, "replay", path], emulate=False) as terminal:
        while b"avgqu-sz" not in terminal.output:
            terminal.read_once(1)
        return time.monotonic() - terminal.started_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("days", nargs="*", type=int, default=[1, 10])
    rows = []
    for days in parser.parse_args().days:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "recording.iosat")
            write_recording(path, days * DAY_S)
            cpu_s, peak_mib = convert(path)
            rows.append(
                [days, f"{path.stat().st_size / 1e6:.1f}", f"{cpu_s:.0f}", f"{peak_mib:.0f}", f"{open_s(path):.2f}"]
            )
            print(rows[-1], flush=True)
    print_table(["days", "MB on disk", "CPU s to JSON", "peak MiB", "s to open on screen"], rows)


if __name__ == "__main__":
    main()
