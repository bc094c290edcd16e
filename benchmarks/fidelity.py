"""Count how often a replay of the recorder's files gives the verdict that was given live.

Each recording of the corpus goes through the recorder twice: as it is, and with a new file every few seconds, so that
files begin in the middle of incidents. A verdict is each problem's kind, place, start and culprits.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measuring import print_table
from tests.corpus import entries, simulated
from tests.support import flight

CUT_EVERY_S = 9


def compare(name, limits, counts, is_verbose):
    with tempfile.TemporaryDirectory() as folder:
        samples, _ = entries.load(name)
        live = {each.wall_s: flight.verdict_of(each) for each in flight.record(folder, samples, limits=limits)}
        alone = [each for path in flight.files_in(Path(folder)) for each in flight.replay_file(path)]
        for how, replayed in (("the folder", flight.replay_folder(folder)), ("each file alone", alone)):
            different = [each for each in replayed if flight.verdict_of(each) != live[each.wall_s]]
            counts[how, "all"] += len(replayed)
            counts[how, "different"] += len(different)
            for each in different[:1] if is_verbose else ():
                print(name, how, len(different), each.tick, live[each.wall_s], flight.verdict_of(each))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbose", action="store_true", help="print the first difference in each recording")
    is_verbose, rows = parser.parse_args().verbose, []
    short = flight.LIMITS._replace(longest_file_s=CUT_EVERY_S)
    for files, limits in (("as recorded", flight.LIMITS), (f"cut every {CUT_EVERY_S} s", short)):
        counts = Counter()
        for name in entries.names():
            if limits is flight.LIMITS or name not in simulated.STORIES:  # those last for days
                compare(name, limits, counts, is_verbose)
        rows += [
            [files, how, counts[how, "all"], counts[how, "different"]] for how in ("the folder", "each file alone")
        ]
    print_table(["files", "replay of", "intervals", "with another verdict"], rows)


if __name__ == "__main__":
    main()
