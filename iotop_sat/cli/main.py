"""The entry point: one line for every failure that the user can act on, and never a traceback for them."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from iotop_sat.base.errors import IosatError
from iotop_sat.base.units import printable


def _fail(words: Sequence[str], message: str, status: int) -> int:
    with contextlib.suppress(OSError):
        if words[:1] == ["check"]:  # a plugin reports on stdout, and its status 2 would mean critical
            from iotop_sat.judge.check import Status
            from iotop_sat.output.check import status_line

            print(status_line(Status.UNKNOWN, message), flush=True)
            return Status.UNKNOWN
        print(f"iosat: {printable(message)}", file=sys.stderr)
    return status


def main(words: Sequence[str]) -> int:
    if os.name != "posix":
        return _fail(words, "this needs Linux, or macOS for demo and replay; on Windows, use WSL", 1)
    from iotop_sat.cli import console, parser

    console.raise_on_stop_signals()
    try:
        options = parser.parse(words)
        status: int = importlib.import_module(f"iotop_sat.cli.{options.command}").run(options)
        if not console.was_interrupted():  # the reader may be what was stuck
            sys.stdout.flush()
    except console.Interrupted as interruption:
        return interruption.exit_status
    except BrokenPipeError:
        return 0
    except IosatError as error:
        return _fail(words, str(error), error.exit_status)
    except OSError as error:
        return _fail(words, f"{error.filename or 'input or output failed'}: {error.strerror or error}", 1)
    return status


def run() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Everything is closed by now. A normal exit would try again to flush output that nobody reads.
    os._exit(main(sys.argv[1:]))
