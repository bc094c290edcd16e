"""Compare the IOPS of the built-in load engine with fio's, on the filesystem of a given directory. Needs fio."""

import argparse
import json
import os
import subprocess

from benchmarks.measuring import IOSAT, print_table, spread_row

ROUNDS = 5


def sweep(directory, engine):
    words = ["--depths", "64", "--seconds", "4", "--file-size", "256M", "--size", "16k", "--engine", engine]
    command = [IOSAT, "sweep", directory, *words, "--force", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def iops_of(process):
    return json.loads(process.communicate()[0])["steps"][0]["iops"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", default=os.curdir)
    directory = parser.parse_args().directory
    rounds = [(iops_of(sweep(directory, "builtin")), iops_of(sweep(directory, "fio"))) for _ in range(ROUNDS)]
    rows = [
        spread_row("fio's IOPS at queue depth 64", [fio for _, fio in rounds], 0),
        spread_row("IOPS, built-in engine / fio", [builtin / fio for builtin, fio in rounds]),
    ]
    print_table(["", "median", "min", "max"], rows)


if __name__ == "__main__":
    main()
