"""Print the judge's scorecard on the corpus: python -m tests.corpus [NAME_GLOB ...]"""

import fnmatch
import multiprocessing
import statistics
import sys

from tests.corpus import entries
from tests.corpus.scoring import WORST_FAULTS, scores_of
from tests.corpus.variants import VARIANTS

TITLES = ("variant", "right", "false all-clears", "false alarms", "victims blamed", "seconds to detect", "changes")


def row(title, scores):
    delays_s = [seconds for each in scores for seconds in each.detected_after_s]
    return (
        title,
        f"{sum(not each.faults for each in scores)} of {len(scores)}",
        *(sum(each.has(kind) for each in scores) for kind in WORST_FAULTS),
        f"{statistics.median(delays_s):.1f}" if delays_s else "-",
        sum(each.changes for each in scores),
    )


def main(globs):
    names = [name for name in entries.names() if any(fnmatch.fnmatch(name, glob) for glob in globs or "*")]
    with multiprocessing.Pool() as pool:
        results = dict(zip(names, pool.map(scores_of, names, chunksize=1)))
    for name, scores in results.items():
        for variant, each in scores.items():
            if each.faults:
                print(f"{name} ({variant}): {'; '.join(each.faults)}")
    rows = [row(variant, [each[variant] for each in results.values() if variant in each]) for variant in VARIANTS]
    rows.append(row("all", [each for scores in results.values() for each in scores.values()]))
    for cells in (TITLES, *rows):
        print("  ".join(f"{cell:>{max(10, len(title))}}" for cell, title in zip(cells, TITLES)))


if __name__ == "__main__":
    main(sys.argv[1:])
