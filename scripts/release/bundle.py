"""Assembles the bundle: a folder with iosat, its libraries and a pruned Python, which runs from any place.

libexec/iosat     the Python interpreter. It has this name so that `ps` and `pgrep` call the process iosat
lib/*.so          the shared libraries. They are found by relative RPATH, so no variable is passed on to fio or sadf
lib/python3.*/    the standard library and site-packages, as bytecode only
LICENSES.txt
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

from scripts.release import OLDEST_GLIBC, PYTHON_VERSION, BuildError
from scripts.release.licences import licence_text

STANDARD_LIBRARY = f"lib/python{PYTHON_VERSION}"
UNUSED = """
    __pycache__ site-packages config-* test _test* _ctypes_test* xx* _xx* _interp* ensurepip venv idlelib turtle*
    tkinter _tkinter* curses _curses* readline* _pyrepl pydoc_data dbm _dbm* unittest *.orig
"""
GLIBC_LIBRARY = re.compile(r"lib(c|m|dl|rt|util|pthread)\.so\.\d|ld-linux.*")


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


def _install_packages(wheel: Path, machine: str, site: Path) -> None:
    target = [f"--python-version={PYTHON_VERSION}", f"--platform=manylinux2014_{machine}", "--only-binary=:all:"]
    quiet = ["--quiet", "--disable-pip-version-check", "--root-user-action=ignore", "--no-warn-conflicts"]
    _run(sys.executable, "-m", "pip", "install", *quiet, *target, "--no-compile", "--target", site, f"{wheel}[export]")
    for folder in ("bin", "share"):
        shutil.rmtree(site / folder, ignore_errors=True)
    for file in site.glob("*.dist-info/direct_url.json"):  # it holds a path on the build machine
        file.unlink()


def _requirements(binary: Path) -> tuple[list[str], list[str]]:
    """Return the libraries and the glibc versions that an ELF file needs."""
    with binary.open("rb") as file:
        elf = ELFFile(file)
        libraries = [tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
        section = elf.get_section_by_name(".gnu.version_r")
        versions = [each.name for _, needs in section.iter_versions() for each in needs] if section else []
    return libraries, [name.removeprefix("GLIBC_") for name in versions if name.startswith("GLIBC_")]


def _as_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _copy_shared_libraries(python: Path, bundle: Path) -> list[Path]:
    """Copy each library that the bundle needs, except glibc's own. Return all of the bundle's ELF files."""
    binaries = [bundle / "libexec/iosat", *bundle.rglob("*.so")]
    for binary in binaries:  # the list grows as libraries are found
        libraries, glibc_versions = _requirements(binary)
        if any(_as_numbers(each) > _as_numbers(OLDEST_GLIBC) for each in glibc_versions):
            raise BuildError(f"{binary.name} needs a glibc newer than {OLDEST_GLIBC}; pin an older build of it")
        for name in libraries:
            if not GLIBC_LIBRARY.fullmatch(name) and bundle / "lib" / name not in binaries:
                binaries.append(Path(shutil.copy(python / "lib" / name, bundle / "lib" / name)))
    return binaries


def _replace_source_with_bytecode(folder: Path, tools: Path) -> None:
    """Bytecode alone halves the memory that an unpacked copy takes. It is the same on every architecture."""
    _run(tools / "python", "-I", "-m", "compileall", "-q", "-b", "-j0", "-s", folder, folder)
    for source in [*folder.rglob("*.py"), *folder.rglob("*.pyi")]:
        source.unlink()


def build_bundle(python: Path, wheel: Path, machine: str, tools: Path, bundle: Path) -> Path:
    """Fill `bundle` from a conda environment, `python`, and iosat's wheel. `tools` has this machine's programs."""
    library = bundle / STANDARD_LIBRARY
    shutil.copytree(python / STANDARD_LIBRARY, library, ignore=shutil.ignore_patterns(*UNUSED.split()))
    (bundle / "libexec").mkdir()
    shutil.copy(python / f"bin/python{PYTHON_VERSION}", bundle / "libexec/iosat")
    _install_packages(wheel, machine, library / "site-packages")
    binaries = _copy_shared_libraries(python, bundle)
    _run(tools / "eu-strip", *binaries)
    (bundle / "LICENSES.txt").write_text(licence_text(python, binaries, library / "site-packages"), "utf-8")
    _replace_source_with_bytecode(library, tools)
    for path in [bundle, *bundle.rglob("*")]:
        path.chmod(0o755 if path.is_dir() or path == bundle / "libexec/iosat" else 0o644)
    return bundle
