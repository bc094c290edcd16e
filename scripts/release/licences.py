"""Collects the licence of everything in a bundle into one text."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Iterator
from pathlib import Path

from scripts.release import BuildError

RULE = "=" * 79
LICENCE_FILE = re.compile(r"LICEN[CS]E|COPYING|NOTICE", re.IGNORECASE)


def _conda_packages(python: Path, binaries: list[Path]) -> Iterator[tuple[str, list[Path], str]]:
    """Yield (title, licence files, licence name) for Python, and for each package that gave the bundle a library."""
    used = {f"lib/{binary.name}" for binary in binaries}
    for path in sorted(python.glob("conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        if record["name"] == "python" or not used.isdisjoint(record["files"]):
            files = Path(record["extracted_package_dir"], "info/licenses").rglob("*")
            yield f"{record['name']} {record['version']}", sorted(filter(Path.is_file, files)), record["license"]


def _python_packages(site: Path) -> Iterator[tuple[str, list[Path], str]]:
    for folder in sorted(site.glob("*.dist-info"), key=lambda each: not each.name.startswith("iosat-")):
        files = [each for each in folder.rglob("*") if each.is_file() and LICENCE_FILE.match(each.name)]
        metadata = importlib.metadata.Distribution.at(folder).metadata
        yield f"{metadata['Name']} {metadata['Version']}", sorted(files), ""


def licence_text(python: Path, binaries: list[Path], site: Path) -> str:
    sections = ["This build of iosat contains the following software."]
    for title, files, name in (*_python_packages(site), *_conda_packages(python, binaries)):
        if not (files or name):
            raise BuildError(f"{title} comes with no licence; find it before shipping the package")
        texts = [file.read_text("utf-8", "replace").strip() for file in files] or [f"Licence: {name}"]
        sections += [f"{RULE}\n{title}\n{RULE}", *texts]
    return "\n\n".join(sections) + "\n"
