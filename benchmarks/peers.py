"""Compare the culprit that iosat names with the top process in bcc's biosnoop, during the same staged incidents.

Needs root, fio, and biosnoop from bcc's libbpf-tools, 0.31 or later.
"""

import argparse
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections import Counter

from benchmarks.measuring import print_table
from tests.support.stage import BRIEF_READERS, STREAM, staged

COMPARE_AFTER_S = 5


def buffered_writer(stage):
    stage.start("dd", "if=/dev/zero", "of=dump", "bs=1M", "count=700", "conv=fsync")


def exited_writer(stage):
    stage.behave(megabytes_per_s=12)
    stage.start("sh", "-c", "head -c 150M /dev/zero >dump; exec sync -f .")


# Each is (title, true culprit, background workload, function that starts the incident).
INCIDENTS = (
    ("a buffered writer", "dd", "commits", buffered_writer),
    ("a writer that has exited", "head", "commits", exited_writer),
    ("processes that live for milliseconds", "dd", "reads", lambda stage: stage.start("sh", "-c", BRIEF_READERS)),
    (
        "small reads competing with a stream",
        "crawler",
        "stream",
        lambda stage: stage.program("crawler", "reads", threads=32),
    ),
    ("a mapped file", "search", "reads", lambda stage: stage.program("search", "mapped", threads=32)),
)


def top_process_in(lines, disk):
    """Return the process with the highest total latency on `disk` in biosnoop's output, and its share.

    biosnoop's columns are TIME COMM PID DISK T SECTOR BYTES LAT(ms).
    """
    latencies_ms = Counter()
    for words in map(str.split, lines):
        if words[-5:-4] == [disk]:
            latencies_ms[" ".join(words[1:-6]).partition("/")[0]] += float(words[-1])
    ((name, ms),) = latencies_ms.most_common(1)
    return f"{name}, {ms / sum(latencies_ms.values()):.0%}"


def compare(background, start_incident, biosnoop):
    """Stage one incident. Return iosat's culprit, the file that iosat names, and biosnoop's top process."""
    with staged(big_mib=400) as stage, tempfile.TemporaryFile("w+") as output:
        if background == "stream":
            stage.start("fio", *STREAM.split())
        else:
            stage.program("shop", background, "db" if background == "commits" else "big", rate=25)
        stage.behave()
        stage.watch()
        time.sleep(5)
        peer = stage.start(*biosnoop, stdout=output, stderr=subprocess.STDOUT)
        time.sleep(1)
        start_incident(stage)
        time.sleep(COMPARE_AFTER_S)
        culprits = [each for problem in stage.samples()[-1]["problems"] for each in problem["causing"]]
        os.killpg(peer.pid, signal.SIGINT)
        peer.wait()
        output.seek(0)
        biosnoop_top = top_process_in(output, stage.disk.name)
    if not culprits:
        return "nobody", "-", biosnoop_top
    return (
        f"{culprits[0]['name']}, {culprits[0]['share']:.0%}",
        os.path.basename(culprits[0]["file"] or "-"),
        biosnoop_top,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--biosnoop", type=shlex.split, default="biosnoop-libbpf", metavar="COMMAND")
    biosnoop = parser.parse_args().biosnoop
    rows = [
        [title, truth, *compare(background, start_incident, biosnoop)]
        for title, truth, background, start_incident in INCIDENTS
    ]
    print_table(["", "true culprit", "iosat names", "its file", "biosnoop's top process"], rows)


if __name__ == "__main__":
    main()
