"""What the controller needs from the app and the command that run it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.data.settings import THEMES


class Host(NamedTuple):
    """The defaults are for a controller with no app."""

    copy: Callable[[str], None] = lambda text: None
    in_background: Callable[[Callable[[], None]], None] = lambda job: job()  # for anything that can block on a disk
    open_palette: Callable[[], None] = lambda: None
    themes: Sequence[str] = THEMES  # those that this terminal can show
    save_theme: Callable[[str], str] | None = None  # returns the path of the file
    sudo_command: str | None = None  # starts this monitor as root
