"""sysstat's binary saDD files. Their layout changes with its versions, so the installed sadf reads them."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from iotop_sat.base.errors import IosatError

MAGICS = (b"\x96\xd5", b"\xd5\x96")  # in either byte order
_ELSEWHERE = "on the server that wrote it, run `sadf -d FILE -- -d -p`, and give iosat that"
_READ_BYTES = 1 << 16


def _sadf(flag: str, file: IO[bytes], output: IO[bytes] | int, complaints: IO[bytes]) -> subprocess.Popen[bytes]:
    file.flush()
    file.seek(0)
    words = ["sadf", flag, f"/dev/fd/{file.fileno()}", *(["--", "-d"] if flag == "-d" else [])]
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=output, stderr=complaints, pass_fds=[file.fileno()], env=environment
    )


def _table_of(file: IO[bytes], complaints: IO[bytes]) -> Iterator[bytes]:
    with _sadf("-d", file, subprocess.PIPE, complaints) as sadf:
        assert sadf.stdout is not None
        while chunk := sadf.stdout.read(_READ_BYTES):
            yield chunk


def _said(complaints: IO[bytes]) -> str:
    """Its first line, which is then forgotten."""
    complaints.seek(0)
    line = complaints.readline(300).decode(errors="replace").strip()
    complaints.seek(0)
    complaints.truncate()
    return line.partition(" /dev/fd")[0].rstrip(":")


def _host_of(table: bytes) -> str | None:
    rows = (line for line in table.splitlines() if not line.startswith(b"#"))
    return next((row.partition(b";")[0].decode(errors="replace") for row in rows), None)


def as_text(chunks: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[bytes]:
    """sadf seeks, so the input is copied first."""
    if shutil.which("sadf") is None:
        raise IosatError(f"it is a binary sar file, which needs sadf; install sysstat, or {_ELSEWHERE}")
    with tempfile.TemporaryFile() as copy, tempfile.TemporaryFile() as newer, tempfile.TemporaryFile() as complaints:
        copy.writelines(chunks)
        table = _table_of(copy, complaints)
        first = next(table, b"")
        if not first:
            why = _said(complaints)
            if "not available" in why:
                raise IosatError("it has no table of disks; collect them with SADC_OPTIONS='-S DISK'")
            _sadf("-c", copy, newer, complaints).wait()  # which converts the file of an older sysstat
            _said(complaints)
            table = _table_of(newer, complaints)
            if not (first := next(table, b"")):
                raise IosatError(f"sadf finds no interval in it{f' ({why})' if why else ''}; {_ELSEWHERE}")
        if _host_of(first) not in (None, os.uname().nodename):
            warn(f"it has only the numbers of its disks, and they are named as on this machine; {_ELSEWHERE}")
        yield first
        yield from table
        if why := _said(complaints):
            warn(f"sadf stopped early: {why}")
