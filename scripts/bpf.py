"""Build the BPF object that is shipped, from its C source. It needs the `bpf` extra, which pins the compiler."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

TRACE = Path(__file__).parents[1] / "iotop_sat/collect/trace"
OBJECT = TRACE / "programs.o"
# Version 2 of the instruction set is what the oldest kernels verify well. With no debug information, no path gets in.
FLAGS = "-target bpfel-freestanding -mcpu=v2 -O2 -g0 -fno-ident -fno-sanitize=all -fno-stack-protector -Wall -Werror"


def built():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, OBJECT.name)
        command = [sys.executable, "-m", "ziglang", "cc", *FLAGS.split(), "-c", "programs.c", "-o", output]
        caches = {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        if subprocess.run(command, cwd=TRACE / "c", env=caches).returncode:
            sys.exit("the build failed; if the compiler is missing, run `pip install -e '.[bpf]'`")
        return output.read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the object is not what the source gives")
    if not parser.parse_args().check:
        OBJECT.write_bytes(built())
    elif OBJECT.read_bytes() != built():
        sys.exit(f"{OBJECT.name} does not match its source; run `python -m scripts.bpf`")


if __name__ == "__main__":
    main()
