"""Applies the configuration file to a command's options. A flag on the command line always wins."""

from __future__ import annotations

from argparse import Namespace

from iotop_sat.data.settings import THEMES
from iotop_sat.storage.config import load_config

_LIVE_COMMANDS = ("monitor", "check", "export", "record", "doctor")
# A replay must not depend on the machine that it runs on, so these commands take only the options for the display.
_DISPLAY_COMMANDS = ("replay", "demo")


def apply_config(options: Namespace) -> None:
    """Fill in the options that were not given, and add `settings` and `config_notices`."""
    if options.command not in (*_LIVE_COMMANDS, *_DISPLAY_COMMANDS):
        return
    config = load_config()
    given, defaults = vars(options), config.options
    options.settings, options.config_notices = config.settings, config.notices
    options.ascii = given.get("ascii") or defaults.get("ascii", False)
    options.no_mouse = given.get("no_mouse") or not defaults.get("mouse", True)
    options.theme = defaults.get("theme", THEMES[0])
    if options.command in _DISPLAY_COMMANDS:
        return
    options.all = given.get("all") or defaults.get("all", False)
    options.drive_health = options.drive_health and defaults.get("drive-health", True)
    options.default_class = defaults.get("class")
    if not given.get("is_interval_given"):
        options.interval_s = float(defaults.get("interval", 1))
    if "trace" in defaults and not any(map(given.get, ("trace", "no_trace", "warning_fsync", "critical_fsync"))):
        options.trace, options.no_trace = defaults["trace"], not defaults["trace"]
