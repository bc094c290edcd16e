"""The entry point: one line for every failure that the user can act on, and never a traceback for them."""

from __future__ import annotations

import contextlib
import importlib
import os
import shlex
import sys
from collections.abc import Sequence
from typing import NoReturn

from iotop_sat.base.errors import IosatError, NoSuchTargetError, UsageError
from iotop_sat.base.resource_limits import NO_MEMORY, shortage_in
from iotop_sat.base.units import printable

_PLUGIN_UNKNOWN = 3


def _fail(words: Sequence[str], message: str, status: int) -> int:
    """It imports nothing, as the disk may be what has failed."""
    if words[:1] == ["check"]:  # a plugin reports on stdout, and its statuses 1 and 2 would be verdicts
        status = _PLUGIN_UNKNOWN
        with contextlib.suppress(OSError):
            print(f"IOSAT UNKNOWN - {printable(message).replace('|', '/')}", flush=True)
            return status
    with contextlib.suppress(OSError):
        print(f"iosat: {printable(message)}", file=sys.stderr, flush=True)
    return status


def _explained(error: OSError) -> str:
    if shortage := shortage_in(error):
        return shortage
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"input or output failed: {error.strerror or error}; check where the output goes"


def _run_command(words: Sequence[str]) -> int:
    from iotop_sat.cli import console, parser

    console.raise_on_stop_signals()
    try:
        options = parser.parse(words)
        status: int = importlib.import_module(f"iotop_sat.cli.{options.command}").run(options)
        if not console.was_interrupted():  # the reader may be what was stuck
            sys.stdout.flush()
    except console.Interrupted as interruption:
        return interruption.exit_status
    except (UsageError, NoSuchTargetError) as error:  # only now, as a device or a folder may have any name
        meant = parser.meant_instead(words)
        if meant is None:
            raise
        if words[0] in ("help", "version"):
            return _run_command(meant)
        raise type(error)(
            f"{words[0]} is no command, device or path; did you mean `iosat {shlex.join(meant)}`?"
        ) from None
    return status


def main(words: Sequence[str]) -> int:
    if os.name != "posix":
        return _fail(words, "this needs Linux, or macOS for demo and replay; on Windows, use WSL", 1)
    try:
        return _run_command(words)
    except BrokenPipeError:
        return _PLUGIN_UNKNOWN if words[:1] == ["check"] else 0
    except IosatError as error:
        return _fail(words, str(error), error.exit_status)
    except OSError as error:
        return _fail(words, _explained(error), 1)
    except MemoryError:
        return _fail(words, NO_MEMORY, 1)
    except ImportError as error:
        return _fail(words, f"a part of iosat cannot be loaded ({error}); free some memory, or install it again", 1)


def _fill_closed_streams() -> None:
    """Or the next file opened would take a stream's number. Writing to a closed stdout still fails."""
    streams = (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w"))
    for name, flags, mode in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def _leave_no_bytecode_of_roots() -> None:
    """In an installation that is another user's, as in their home. Python has cached the first modules already."""
    owner = os.stat(__file__)
    if os.name != "posix" or os.geteuid() or not owner.st_uid:
        return
    sys.dont_write_bytecode = True
    for name, module in list(sys.modules.items()):
        if name.startswith("iotop_sat") or name == "__main__":
            cached = getattr(module, "__cached__", None) or ""
            with contextlib.suppress(OSError):
                for path in (cached, os.path.dirname(cached)):
                    if os.lstat(path).st_uid == 0:
                        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def run() -> NoReturn:
    _fill_closed_streams()
    _leave_no_bytecode_of_roots()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Everything is closed by now. A normal exit would try again to flush output that nobody reads.
    os._exit(main(sys.argv[1:]))
