"""Compile the shipped BPF object from its C source. Needs the `bpf` extra, which pins the compiler's version."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

TRACE = Path(__file__).parents[1] / "iotop_sat/collect/trace"
OBJECT = TRACE / "programs.o"
# -mcpu=v2 selects the instruction set that the oldest supported kernels verify reliably. -g0 omits debug information,
# which would put the build directory's path in the object.
FLAGS = "-target bpfel-freestanding -mcpu=v2 -O2 -g0 -fno-ident -fno-sanitize=all -fno-stack-protector -Wall -Werror"


def compile_object():
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, OBJECT.name)
        command = [sys.executable, "-m", "ziglang", "cc", *FLAGS.split(), "-c", "programs.c", "-o", output]
        caches = {"ZIG_GLOBAL_CACHE_DIR": directory, "ZIG_LOCAL_CACHE_DIR": directory}
        if subprocess.run(command, cwd=TRACE / "c", env=caches).returncode:
            sys.exit("the build failed; if the compiler is missing, run `pip install -e '.[bpf]'`")
        return output.read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if the object does not match the source"
    )
    if not parser.parse_args().check:
        OBJECT.write_bytes(compile_object())
    elif OBJECT.read_bytes() != compile_object():
        sys.exit(f"{OBJECT.name} does not match its source; run `python -m scripts.bpf`")


if __name__ == "__main__":
    main()
