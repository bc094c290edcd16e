"""Packs a bundle as one executable file: packaging/standalone.sh, followed by a tar.gz."""

from __future__ import annotations

import hashlib
import io
import mmap
import tarfile
from pathlib import Path

from scripts.release import OLDEST_GLIBC, PACKAGING


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mtime = int(member.mtime)  # a fraction needs an extended header for each file
    return member


def tar_gz(folder: Path) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", format=tarfile.GNU_FORMAT) as archive:
        for entry in sorted(folder.iterdir()):
            archive.add(entry, entry.name, filter=_owned_by_root)
    return packed.getvalue()


def write_standalone(bundle: Path, machine: str, output: Path) -> Path:
    payload, header = tar_gz(bundle), (PACKAGING / "standalone.sh").read_text()
    unpacked_bytes = sum(path.stat().st_size + mmap.PAGESIZE // 2 for path in bundle.rglob("*"))
    values = {
        "BUILD": hashlib.sha256(payload).hexdigest()[:12],
        "MACHINE": machine,
        "GLIBC": OLDEST_GLIBC,
        "UNPACKED_MIB": (unpacked_bytes >> 20) + 1,
        "PAYLOAD_LINE": header.count("\n") + 1,
    }
    for name, value in values.items():
        header = header.replace(f"@{name}@", str(value))
    output.write_bytes(header.encode() + payload)
    output.chmod(0o755)
    return output
