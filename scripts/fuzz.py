"""Fuzz the project's own parsers with atheris. It needs `pip install -e '.[fuzz]'`.

An input that fails is left in tests/fuzz/found, where the quick tests run it from then on.
"""

import argparse
import concurrent.futures
import gzip
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FOUND = Path(__file__).parents[1] / "tests/fuzz/found"
SLOWEST_S = 20  # for one input
MAX_BYTES = 65_536


def fuzz_here(name, seconds, folder):
    import atheris

    with atheris.instrument_imports(include=["iotop_sat"]):
        from tests.fuzz.mutation import mutated
        from tests.fuzz.parsers import PARSERS

    def mutate(data, most_bytes, seed):
        chance = random.Random(seed)
        return mutated(data, chance)[:most_bytes] if chance.random() < 0.6 else atheris.Mutate(data, most_bytes)

    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(PARSERS[name].seeds):
        (corpus / str(number)).write_bytes(seed)
    most_bytes = min(MAX_BYTES, 2 * max(map(len, PARSERS[name].seeds)) + 2000)
    flags = {
        "max_total_time": seconds,
        "timeout": SLOWEST_S,
        "max_len": most_bytes,
        "artifact_prefix": f"{folder}/bad-",
    }
    words = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(words, PARSERS[name].survive, custom_mutator=mutate)
    atheris.Fuzz()


def fuzz(name, minutes):
    """True if it found nothing."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "scripts.fuzz", name, f"--minutes={minutes}", f"--here={folder}"]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        for bad in Path(folder).glob("bad-*"):
            (FOUND / name).mkdir(parents=True, exist_ok=True)
            (FOUND / name / f"{bad.name[-8:]}.gz").write_bytes(gzip.compress(bad.read_bytes(), mtime=0))
    done = re.search(r"Done \d+ runs in .*", run.stdout)
    is_clean = done is not None and run.returncode == 0
    said = [line[:200] for line in run.stdout.splitlines() if not line.startswith(("#", "INFO"))]
    print(f"{name}: {done[0]}" if is_clean else "\n".join([f"{name} FAILED:", *said[-40:]]), flush=True)
    return is_clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of parsers (default: all)")
    parser.add_argument("--minutes", type=float, default=10, help="for each (default: 10)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--here", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        fuzz_here(*options.names, round(60 * options.minutes), options.here)
    from tests.fuzz.parsers import PARSERS

    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda name: fuzz(name, options.minutes), options.names or PARSERS))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
