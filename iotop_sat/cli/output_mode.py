"""Chooses between the screen, plain text and JSON, for the monitor, `replay` and `demo`."""

from __future__ import annotations

import gc
import os
import resource
import select
import shlex
import shutil
import site
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TextIO

from iotop_sat.base.errors import IosatError
from iotop_sat.cli import console
from iotop_sat.data.settings import THEMES
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.stream import warn
from iotop_sat.render.text import to_ascii
from iotop_sat.sources.source import Source
from iotop_sat.storage.config import save_theme

FIRST_INTERVAL_S = 0.25  # the screen's first interval is short, so that it has figures as soon as it appears
MIN_SCREEN_DESCRIPTORS = 16  # with a lower limit on open files, iosat prints text instead
# asyncio and hashlib import these modules if available, but work without them. Blocking them saves 5 MiB of memory.
_OPENSSL_USERS = ("ssl", "_hashlib")
_ON_ROOTS_PATH = ("/usr/bin", "/usr/sbin")


def wants_screen(options: Namespace) -> bool:
    if options.plain or options.json or not console.has_screen():
        return False
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] < MIN_SCREEN_DESCRIPTORS:
        warn(f"printing text because the screen needs {MIN_SCREEN_DESCRIPTORS} open files; raise ulimit -n")
        return False
    return True


def formatter(options: Namespace, scope: Scope) -> Callable[[Snapshot], str]:
    """Return a function that formats a snapshot: as JSON, as rows for a terminal, or as a block for a pipe."""
    if options.json:
        from iotop_sat.output.as_json import json_line

        return lambda snapshot: json_line(snapshot, scope)
    from iotop_sat.output.plain import Style, plain_block
    from iotop_sat.output.rolling import RollingText

    convert = to_ascii if options.ascii or not console.is_unicode() else str
    style = Style(**{name: value for name, value in vars(options).items() if name in Style._fields})
    if sys.stdout.isatty():
        rolling = RollingText(scope, style, shutil.get_terminal_size)
        return lambda snapshot: convert(rolling.text_for(snapshot))
    return lambda snapshot: convert(plain_block(snapshot, scope, style))


def _sudo_command(targets: list[str]) -> str | None:
    """Return the command that starts this copy of iosat as root, which has another PATH and another home."""
    script = os.path.abspath(sys.argv[0])
    program = [sys.executable, "-m", "iotop_sat"] if script.endswith("__main__.py") else [script]
    if os.path.dirname(script) in _ON_ROOTS_PATH:
        program = [os.path.basename(script)]
    if os.path.basename(sys.executable) == "iosat" and not os.access(script, os.X_OK):  # the standalone file, on noexec
        program = ["sh", script]
    if site.USER_SITE and __file__.startswith(site.USER_SITE):  # installed with pip --user
        program = ["env", f"PYTHONUSERBASE={site.USER_BASE}", *program]
    line = shlex.join(["sudo", *program, *targets])
    return line if line.isprintable() else None


def show_screen(source: Source, options: Namespace, stop_when_complete: bool = False) -> None:
    """Run the full-screen interface. Start `source` first, so that it samples while Textual is being imported."""
    os.environ["TEXTUAL_FPS"] = "500"  # a high rate makes repaints prompt, and idle frames cost nothing
    has_256_colours = "256" in os.environ.get("TERM", "") or bool(os.environ.get("COLORTERM"))
    os.environ["TEXTUAL_COLOR_SYSTEM"] = "256" if has_256_colours else "standard"
    for unused in _OPENSSL_USERS:
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    gc.disable()
    from iotop_sat.ui.app import IosatApp
    from iotop_sat.ui.host import Host
    from iotop_sat.ui.themes import TERMINAL

    sudo_command = _sudo_command(options.targets) if options.command == "monitor" else None
    host = Host(themes=THEMES if has_256_colours else [TERMINAL], save_theme=save_theme, sudo_command=sudo_command)
    app = IosatApp(source, host, options.theme, options.ascii or not console.is_unicode(), stop_when_complete)
    gc.freeze()
    gc.enable()
    app.run(mouse=not options.no_mouse)
    console.raise_on_stop_signals()
    if source.failure:
        raise source.failure
    if app.return_code:
        raise IosatError("the screen failed, as shown above; --plain works without it")


def leave_in_scrollback(message: str, stream: TextIO = sys.stdout) -> None:
    """Print a final message. Skip it if the terminal is closed or blocked, so that iosat can still exit."""
    try:
        if select.select([], [stream], [], 0.2)[1]:
            print(message if console.is_unicode() else to_ascii(message), file=stream, flush=True)
    except OSError:
        pass
