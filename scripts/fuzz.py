"""Fuzz iosat's parsers with atheris. Needs `pip install -e '.[fuzz]'`.

A failing input is saved in tests/fuzz/found, where the quick tests use it as a regression test.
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
INPUT_TIMEOUT_S = 20  # an input that takes longer to parse counts as a failure
MAX_BYTES = 65_536


def fuzz_in_process(name, seconds, directory):
    import atheris

    with atheris.instrument_imports(include=["iotop_sat"]):
        from tests.fuzz.mutation import mutated
        from tests.fuzz.parsers import PARSERS

    def mutate(data, max_bytes, seed):
        rng = random.Random(seed)
        return mutated(data, rng)[:max_bytes] if rng.random() < 0.6 else atheris.Mutate(data, max_bytes)

    (corpus := directory / "corpus").mkdir()
    for number, seed in enumerate(PARSERS[name].seeds):
        (corpus / str(number)).write_bytes(seed)
    max_bytes = min(MAX_BYTES, 2 * max(map(len, PARSERS[name].seeds)) + 2000)
    flags = {
        "max_total_time": seconds,
        "timeout": INPUT_TIMEOUT_S,
        "max_len": max_bytes,
        "artifact_prefix": f"{directory}/bad-",
    }
    args = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(args, PARSERS[name].survive, custom_mutator=mutate)
    atheris.Fuzz()


def fuzz(name, minutes):
    """Fuzz one parser in a child process, and save any failing inputs. Return True if there were no failures."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "scripts.fuzz", name, f"--minutes={minutes}", f"--here={directory}"]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        for bad in Path(directory).glob("bad-*"):
            (FOUND / name).mkdir(parents=True, exist_ok=True)
            (FOUND / name / f"{bad.name[-8:]}.gz").write_bytes(gzip.compress(bad.read_bytes(), mtime=0))
    done = re.search(r"Done \d+ runs in .*", run.stdout)
    is_clean = done is not None and run.returncode == 0
    output = [line[:200] for line in run.stdout.splitlines() if not line.startswith(("#", "INFO"))]
    print(f"{name}: {done[0]}" if is_clean else "\n".join([f"{name} FAILED:", *output[-40:]]), flush=True)
    return is_clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parsers to fuzz (default: all)")
    parser.add_argument("--minutes", type=float, default=10, help="minutes for each parser (default: 10)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--here", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        fuzz_in_process(*options.names, round(60 * options.minutes), options.here)
    from tests.fuzz.parsers import PARSERS

    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda name: fuzz(name, options.minutes), options.names or PARSERS))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
