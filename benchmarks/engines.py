"""On the filesystem of a given folder: the built-in engine beside fio. Needs fio."""

import argparse
import json
import os
import subprocess

from benchmarks.measuring import IOSAT, print_table, spread_row

ROUNDS = 5


def sweep(folder, engine):
    words = ["--depths", "64", "--seconds", "4", "--file-size", "256M", "--size", "16k", "--engine", engine]
    command = [IOSAT, "sweep", folder, *words, "--force", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def iops_of(process):
    return json.loads(process.communicate()[0])["steps"][0]["iops"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=os.curdir)
    folder = parser.parse_args().folder
    rounds = [(iops_of(sweep(folder, "builtin")), iops_of(sweep(folder, "fio"))) for _ in range(ROUNDS)]
    rows = [
        spread_row("fio's IOPS at depth 64", [fio for _, fio in rounds], 0),
        spread_row("built-in engine's IOPS over fio's", [builtin / fio for builtin, fio in rounds]),
    ]
    print_table(["", "median", "least", "most"], rows)


if __name__ == "__main__":
    main()
