"""Choosing between the screen, plain text and JSON, for the commands that have all three."""

from __future__ import annotations

import gc
import os
import resource
import select
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TextIO

from iotop_sat.base.errors import IosatError
from iotop_sat.cli import console
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.stream import warn
from iotop_sat.render.text import to_ascii
from iotop_sat.sources.source import Source

FIRST_INTERVAL_S = 0.25  # on the screen, so that there are numbers as soon as it is up
SCREEN_DESCRIPTORS = 16
# asyncio and hashlib load these if they can, and do without them. They would be 5 MiB more to hold in memory.
_OPENSSL_USERS = ("ssl", "_hashlib")


def wants_screen(options: Namespace) -> bool:
    if options.plain or options.json or not console.has_screen():
        return False
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] < SCREEN_DESCRIPTORS:
        warn(f"printing text, as the screen needs {SCREEN_DESCRIPTORS} open files; raise ulimit -n")
        return False
    return True


def formatter(options: Namespace, scope: Scope) -> Callable[[Snapshot], str]:
    if options.json:
        from iotop_sat.output.as_json import json_line

        return lambda snapshot: json_line(snapshot, scope)
    from iotop_sat.output.plain import Style, plain_block
    from iotop_sat.output.rolling import RollingText

    convert = to_ascii if options.ascii or not console.is_unicode() else str
    style = Style(getattr(options, "rate_unit", None), getattr(options, "mapper_names", False))
    if sys.stdout.isatty():
        rolling = RollingText(scope, style, shutil.get_terminal_size)
        return lambda snapshot: convert(rolling.text_for(snapshot))
    return lambda snapshot: convert(plain_block(snapshot, scope, style))


def show_screen(source: Source, options: Namespace, stop_when_complete: bool = False) -> None:
    """The source must have been started, so that it works while Textual is imported."""
    os.environ["TEXTUAL_FPS"] = "500"  # a repaint waits for the next frame; idle frames cost nothing
    for unused in _OPENSSL_USERS:
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    gc.disable()
    from iotop_sat.ui.app import IosatApp

    app = IosatApp(source, options.ascii or not console.is_unicode(), stop_when_complete)
    gc.freeze()
    gc.enable()
    app.run(mouse=not options.no_mouse)
    console.raise_on_stop_signals()
    if source.failure:
        raise source.failure
    if app.return_code:
        raise IosatError("the screen failed, as shown above; --plain works without it")


def leave_in_scrollback(words: str, stream: TextIO = sys.stdout) -> None:
    """Unless the terminal has gone or is not reading: that must not keep iosat from ending."""
    try:
        if select.select([], [stream], [], 0.2)[1]:
            print(words if console.is_unicode() else to_ascii(words), file=stream, flush=True)
    except OSError:
        pass
