"""The entry point. It runs the chosen command, and prints each expected failure as one line instead of a traceback."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from iotop_sat.base.errors import IosatError, NoSuchTargetError, UsageError
from iotop_sat.base.resource_limits import NO_MEMORY, exhausted_resource_message
from iotop_sat.base.units import printable

_PLUGIN_UNKNOWN = 3


def _fail(args: Sequence[str], message: str, status: int) -> int:
    """Print an error and return the exit status. Do not import anything here: iosat's own disk may have failed."""
    if args[:1] == ["check"]:  # a plugin reports on stdout, and status 1 or 2 would mean WARNING or CRITICAL
        status = _PLUGIN_UNKNOWN
        with contextlib.suppress(OSError):
            print(f"IOSAT UNKNOWN - {printable(message).replace('|', '/')}", flush=True)
            return status
    with contextlib.suppress(OSError):
        print(f"iosat: {printable(message)}", file=sys.stderr, flush=True)
    return status


def _describe_os_error(error: OSError) -> str:
    if shortage := exhausted_resource_message(error):
        return shortage
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"input or output failed: {error.strerror or error}; check where the output goes"


def _run_command(args: Sequence[str]) -> int:
    from iotop_sat.cli import console, defaults, parser

    console.raise_on_stop_signals()
    try:
        options = parser.parse(args)
        defaults.apply_config(options)
        status: int = importlib.import_module(f"iotop_sat.cli.{options.command}").run(options)
        if not console.was_interrupted():  # after Ctrl-C, a flush could block on a pipe that nothing reads
            sys.stdout.flush()
    except console.Interrupted as interruption:
        return interruption.exit_status
    except (UsageError, NoSuchTargetError) as error:
        # Look for a mistyped command only after a failure, because a device or a directory can have any name.
        corrected = parser.suggest_command(args)
        if corrected is None:
            raise
        if args[0] in ("help", "version"):
            return _run_command(corrected)
        raise type(error)(
            f"{args[0]} is not a command, device or path; did you mean `iosat {shlex.join(corrected)}`?"
        ) from None
    return status


def main(args: Sequence[str]) -> int:
    if os.name != "posix":
        return _fail(args, "this needs Linux, or macOS for demo and replay; on Windows, use WSL", 1)
    # A parent that ignores SIGCHLD passes that on. Children would then be reaped at once, and their pids reused.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        return _run_command(args)
    except BrokenPipeError:
        return _PLUGIN_UNKNOWN if args[:1] == ["check"] else 0
    except IosatError as error:
        return _fail(args, str(error), error.exit_status)
    except OSError as error:
        return _fail(args, _describe_os_error(error), 1)
    except MemoryError:
        return _fail(args, NO_MEMORY, 1)
    except ImportError as error:
        return _fail(args, f"cannot load part of iosat ({error}); free some memory, or reinstall iosat", 1)


def _fill_closed_streams() -> None:
    """Open /dev/null in place of any closed standard stream, so that no other file gets descriptor 0, 1 or 2.

    A closed stdout is replaced with a read-only descriptor, so writing to it still fails.
    """
    streams = (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w"))
    for name, flags, mode in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def _avoid_root_owned_bytecode() -> None:
    """Avoid leaving root-owned .pyc files when root runs another user's installation, as with sudo and pipx.

    Python has already cached the modules imported so far, so give those files to the installation's owner.
    """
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
    gc.set_threshold(20_000)  # samples have no reference cycles, and the default would run the GC every few devices
    _fill_closed_streams()
    _avoid_root_owned_bytecode()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # The command has closed its files. A normal exit would flush stdout again, and block if nothing is reading it.
    os._exit(main(sys.argv[1:]))
