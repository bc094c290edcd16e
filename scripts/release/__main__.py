"""Build the standalone files, the packages, the container's files and iosat.pyz, with checksums and licences."""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts import single_file
from scripts.release import DEBIAN_ARCHITECTURES, PYTHON_VERSION, ROOT, BuildError, conda, system_packages
from scripts.release.bundle import build_bundle
from scripts.release.standalone import tar_gz, write_standalone

FORMATS = ("standalone", "deb", "rpm", "container", "python")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/package", description=__doc__)
    parser.add_argument("--machine", action="append", choices=DEBIAN_ARCHITECTURES, help="build only for this one")
    parser.add_argument("--only", action="append", choices=FORMATS, help="build only this; python is a wheel and .pyz")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", metavar="DIR", help="default: dist")
    return parser.parse_args()


def _build(formats: list[str], machines: list[str], work: Path, output: Path) -> Iterator[Path]:
    """Yield each file as soon as it is in `output`."""
    wheel, here = single_file.build_wheel(work), os.uname().machine
    if "python" in formats:
        yield Path(shutil.copy(wheel, output))
        yield single_file.write_pyz(wheel, machines[0], output / "iosat.pyz")
    if formats == ["python"]:
        return
    tools = conda.install_tools([f"python {PYTHON_VERSION}.*", "elfutils"], here, work / "tools")
    rpm_tools = conda.install_tools(["rpm-tools"], here, work / "rpm-tools") if "rpm" in formats else None
    for machine in machines:
        python = conda.install_python(machine, work / machine / "python")
        bundle = build_bundle(python, wheel, machine, tools, work / machine / "bundle")
        root = system_packages.lay_out(bundle, work / machine / "root")
        yield Path(shutil.copy(bundle / "LICENSES.txt", output / f"LICENSES-{machine}.txt"))
        if "standalone" in formats:
            yield write_standalone(bundle, machine, output / f"iosat-{machine}")
        if "deb" in formats:
            yield system_packages.write_deb(root, machine, output)
        if rpm_tools:
            yield system_packages.write_rpm(root, machine, output, rpm_tools)
        if "container" in formats:
            (archive := output / f"container-{DEBIAN_ARCHITECTURES[machine]}.tar.gz").write_bytes(tar_gz(root))
            yield archive


def _write_checksums(output: Path, built: list[Path]) -> None:
    lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in sorted(built)]
    (output / "SHA256SUMS").write_text("".join(lines))


def _package(options: argparse.Namespace) -> None:
    formats, machines = options.only or list(FORMATS), list(dict.fromkeys(options.machine or DEBIAN_ARCHITECTURES))
    if sys.platform != "linux" or os.uname().machine not in DEBIAN_ARCHITECTURES:
        raise BuildError("this needs Linux on x86-64 or arm64; run it in a container or a virtual machine")
    if "deb" in formats and not shutil.which("dpkg-deb"):
        raise BuildError("the .deb needs dpkg-deb; install dpkg, or choose formats, as in --only standalone --only rpm")
    os.umask(0o022)
    output, built = options.output.resolve(), []
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="iosat-package-") as work:
        for path in _build(formats, machines, Path(work), output):
            print(f"{path.stat().st_size / 1e6:5.1f} MB  {os.path.relpath(path)}", flush=True)
            built.append(path)
    _write_checksums(output, built)


if __name__ == "__main__":
    try:
        _package(_parse())
    except subprocess.CalledProcessError as error:
        sys.exit(f"scripts/package: {Path(error.cmd[0]).name} failed, as shown above")
    except (BuildError, OSError) as error:
        sys.exit(f"scripts/package: {error}")
