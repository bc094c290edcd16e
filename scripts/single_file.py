"""Build one file that runs on any Linux server with Python 3.9 or later, and needs no network there."""

import argparse
import os
import subprocess
import sys
import tempfile
import zipapp
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*command):
    subprocess.run([sys.executable, "-m", *map(str, command)], check=True, stdout=subprocess.DEVNULL)


def pack(output, *shiv_args):
    """Build the archive with shiv, and replace its `__main__` with single_file_main.py.

    shiv's own `__main__` unpacks to the home directory, which may be on the stalled disk.
    """
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run("shiv", "-o", directory / "shiv.pyz", *shiv_args)
        with zipfile.ZipFile(directory / "shiv.pyz") as archive:
            archive.extractall(directory / "app")
        (directory / "app/__main__.py").write_bytes(Path(__file__).with_name("single_file_main.py").read_bytes())
        zipapp.create_archive(directory / "app", output, "/usr/bin/env python3", compressed=True)
    output.chmod(0o755)


def build_wheel(directory):
    run("pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps", "--wheel-dir", directory, ROOT)
    return next(directory.glob("iosat-*.whl"))


def write_pyz(wheel, machine, output):
    oldest_platform = ["--python-version=3.9", f"--platform=manylinux2014_{machine}", "--only-binary=:all:"]
    packages = [f"{wheel}[export]", "tomli"]  # pip applies a `python_version` marker to the Python that runs it
    pack(output, "--entry-point=iotop_sat.cli.main:run", *packages, "--no-compile", *oldest_platform)
    return output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / "dist/iosat.pyz")
    parser.add_argument("--machine", default=os.uname().machine, help="the server's architecture: x86_64 or aarch64")
    options = parser.parse_args()
    options.output.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        print(write_pyz(build_wheel(Path(directory)), options.machine, options.output))


if __name__ == "__main__":
    main()
