"""Reads sysstat's binary saDD files through the installed sadf, because their layout changes between versions."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from typing import IO

from iotop_sat.base.errors import IosatError
from iotop_sat.sources.logs.log import LineCounts

MAGICS = (b"\x96\xd5", b"\xd5\x96")  # in either byte order
_CONVERT_ADVICE = "on the server that wrote it, run `sadf -d FILE -- -d -p`, and give iosat the output"
_READ_BYTES = 1 << 16


def _sadf(flag: str, file: IO[bytes], output: IO[bytes] | int, stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    file.flush()
    file.seek(0)
    argv = ["sadf", flag, f"/dev/fd/{file.fileno()}", *(["--", "-d"] if flag == "-d" else [])]
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=output, stderr=stderr, pass_fds=[file.fileno()], env=environment
    )


def _table_of(file: IO[bytes], stderr: IO[bytes]) -> Iterator[bytes]:
    with _sadf("-d", file, subprocess.PIPE, stderr) as sadf:
        assert sadf.stdout is not None
        while chunk := sadf.stdout.read(_READ_BYTES):
            yield chunk


def _take_first_error(stderr: IO[bytes]) -> str:
    """Return the first line that sadf wrote to stderr, and empty the file."""
    stderr.seek(0)
    line = stderr.readline(300).decode(errors="replace").strip()
    stderr.seek(0)
    stderr.truncate()
    return line.partition(" /dev/fd")[0].rstrip(":")


def _host_of(table: bytes) -> str | None:
    rows = (line for line in table.splitlines() if not line.startswith(b"#"))
    return next((row.partition(b";")[0].decode(errors="replace") for row in rows), None)


def as_text(chunks: Iterator[bytes], line_counts: LineCounts) -> Iterator[bytes]:
    """Yield the file's table of disks as `sadf -d` prints it. sadf needs to seek, so the input is copied first."""
    if shutil.which("sadf") is None:
        raise IosatError(f"it is a binary sar file, which needs sadf; install sysstat, or {_CONVERT_ADVICE}")
    with tempfile.TemporaryFile() as copy, tempfile.TemporaryFile() as converted, tempfile.TemporaryFile() as stderr:
        copy.writelines(chunks)
        table = _table_of(copy, stderr)
        first = next(table, b"")
        if not first:
            why = _take_first_error(stderr)
            if "not available" in why:
                raise IosatError("it has no table of disks; collect them with SADC_OPTIONS='-S DISK'")
            _sadf("-c", copy, converted, stderr).wait()  # -c converts a file from an older sysstat
            _take_first_error(stderr)
            table = _table_of(converted, stderr)
            if not (first := next(table, b"")):
                raise IosatError(f"sadf finds no interval in it{f' ({why})' if why else ''}; {_CONVERT_ADVICE}")
        if _host_of(first) not in (None, os.uname().nodename):
            line_counts.warn(f"it comes from another host, so its disk names may be wrong; {_CONVERT_ADVICE}")
        yield first
        yield from table
        if why := _take_first_error(stderr):
            line_counts.warn_of_loss(f"sadf stopped early: {why}")
