"""Lays out a bundle as it is installed under /usr, and packs that with dpkg-deb and rpmbuild."""

from __future__ import annotations

import gzip
import hashlib
import shutil
import string
import subprocess
from pathlib import Path

from iotop_sat import __version__
from scripts.release import DEBIAN_ARCHITECTURES, INSTALLED_AT, OLDEST_GLIBC, PACKAGING, ROOT

LAUNCHER = f"""#!{INSTALLED_AT}/libexec/iosat -IB
from iotop_sat.cli.main import run

run()
"""
FILES = {
    "usr/lib/systemd/system/iosat.service": PACKAGING / "iosat.service",
    "usr/share/man/man1/iosat.1.gz": PACKAGING / "iosat.1",
    "usr/share/bash-completion/completions/iosat": PACKAGING / "iosat.bash",
    "usr/share/zsh/vendor-completions/_iosat": PACKAGING / "_iosat",  # where Debian's zsh looks
    "usr/share/zsh/site-functions/_iosat": PACKAGING / "_iosat",  # where the others' do
    "usr/share/iosat/iosat-alerts.yml": PACKAGING / "iosat-alerts.yml",
    "usr/share/iosat/iosat-export.service": PACKAGING / "iosat-export.service",
    "usr/share/doc/iosat/changelog.gz": ROOT / "CHANGELOG.md",
    **{f"usr/share/doc/iosat/{page.relative_to(ROOT)}": page for page in sorted(ROOT.glob("docs/**/*.md"))},
}


def _write(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    path.chmod(mode)


def lay_out(bundle: Path, root: Path) -> Path:
    shutil.copytree(bundle, root / INSTALLED_AT.lstrip("/"))
    _write(root / "usr/bin/iosat", LAUNCHER.encode(), 0o755)
    _write(root / "usr/share/doc/iosat/copyright", (bundle / "LICENSES.txt").read_bytes())
    for path, source in FILES.items():
        _write(root / path, source.read_bytes())
    return root


def _filled_in(template: Path, **values: object) -> bytes:
    """Replace each `${name}` that has a value. Shell variables such as `$1` are left alone."""
    text = string.Template(template.read_text())
    return text.safe_substitute(values, version=__version__, glibc=OLDEST_GLIBC).encode()


def write_deb(root: Path, machine: str, folder: Path) -> Path:
    architecture, control = DEBIAN_ARCHITECTURES[machine], root / "DEBIAN"
    files = sorted(filter(Path.is_file, root.rglob("*")))
    sums = [f"{hashlib.md5(file.read_bytes()).hexdigest()}  {file.relative_to(root)}\n" for file in files]
    size_kib = sum(file.stat().st_size for file in files) >> 10
    _write(control / "md5sums", "".join(sums).encode())
    for template in PACKAGING.glob("deb/*"):
        content = _filled_in(template, architecture=architecture, size_kib=size_kib)
        _write(control / template.name, content, 0o644 if template.name == "control" else 0o755)
    output = folder / f"iosat_{__version__}_{architecture}.deb"
    command = ["dpkg-deb", "--root-owner-group", "-Zxz", "--build", root, output]  # an old dpkg cannot read zstd
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(control)
    return output


def write_rpm(root: Path, machine: str, folder: Path, tools: Path) -> Path:
    spec, name = root.with_name("rpm") / "iosat.spec", f"iosat-{__version__}-1.{machine}.rpm"
    _write(spec, _filled_in(PACKAGING / "iosat.spec", root=root))
    macros = {"_topdir": spec.parent, "_tmppath": spec.parent, "_dbpath": spec.parent / "db", "_rpmdir": folder}
    defines = [f"--define={macro} {value}" for macro, value in {**macros, "_rpmfilename": name}.items()]
    subprocess.run([tools / "rpmbuild", "-bb", "--quiet", f"--target={machine}-linux", *defines, spec], check=True)
    return folder / name
