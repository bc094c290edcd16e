"""Parses the command line, and prints the help and one-line usage errors."""

from __future__ import annotations

import argparse
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from iotop_sat.base.errors import UsageError
from iotop_sat.base.units import DAY_S
from iotop_sat.cli import values
from iotop_sat.cli.options import COMMANDS, TARGET, Parser, add_monitor_options

DESCRIPTION = (
    "Compare each disk's latency with its baseline (its latency under low load). Show whether the disk is the "
    "problem, how bad it is, when it began, and which process is causing it."
)
USAGE = "iosat [TARGET ...] [INTERVAL [COUNT]] [options]\n       iosat COMMAND ..."
EXAMPLES = {
    "iosat": "watch every disk (with sudo, processes too)",
    "iosat /var/lib/postgresql": "watch the disk that holds a path",
    "iosat -xz 1 5": "print five intervals, as iostat does",
    "iosat history": "list the incidents that `iosat record` has seen",
    "iosat probe /data": "measure fsync latency in a directory",
    "iosat replay LOG --summary": "list the problems in an iostat or sar log",
    "iosat demo": "learn what saturation is, on simulated disks",
}
_COMMAND_EXAMPLES = {
    "baseline": "capture /data --active",
    "record": "--keep 30d --listen 127.0.0.1:9955",
    "history": "/data --since 22:00",
    "probe": "/data --mode all",
    "replay": "/var/log/sysstat/sa26 --summary",
    "report": "night.iosat -o night.html",
    "check": "/data -w 3 -c 10",
    "export": "--listen 127.0.0.1:9955",
    "doctor": "--json",
    "sweep": "/data --keep",
    "bench": "commit /data -o results",
    "demo": "quiz",
}
_HELP_WIDTH = 78  # the width that argparse wraps to on an 80-column terminal


class _OneLineParser(Parser):
    """An ArgumentParser that raises a one-line UsageError, instead of printing the whole usage and exiting."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; {self._suggestion(message) or f'see `{self.prog} --help`'}")

    def _suggestion(self, message: str) -> str | None:
        flags = [flag for action in self._actions for flag in action.option_strings]
        choices = [str(choice) for action in self._actions for choice in action.choices or ()]
        mistyped = re.search(r"unrecognized arguments: (--[\w-]+)|invalid choice: '([^']*)'", message)
        meant = mistyped and closest_match(mistyped[1] or mistyped[2], flags if mistyped[1] else choices)
        return f"did you mean {meant}?" if meant else None

    def format_help(self) -> str:
        """Return argparse's help, with the examples inserted after the usage line."""
        usage, _, rest = super().format_help().partition("\n\n")
        command = self.prog.removeprefix("iosat ")
        if command in _COMMAND_EXAMPLES:
            return f"{usage}\n\nexample: {self.prog} {_COMMAND_EXAMPLES[command]}\n\n{rest}"
        examples = "".join(f"  {example:<28}{meaning}\n" for example, meaning in EXAMPLES.items())
        return f"{usage}\n\nexamples:\n{examples}\n{rest}" if self.prog == "iosat" else f"{usage}\n\n{rest}"


def closest_match(typed: str, known: Iterable[str]) -> str | None:
    import difflib  # imported here to keep it out of a normal startup

    return next(iter(difflib.get_close_matches(typed, known, n=1, cutoff=0.7)), None)


def _apply_iostat_flags(options: argparse.Namespace) -> None:
    """If any iostat flag was given, turn on --plain and accept targets as `iostat -p` does: `sda,sdb` or `ALL`."""
    if any((options.as_iostat, options.omit_idle, options.rate_unit, options.mapper_names, options.partitions)):
        options.as_iostat, options.plain = True, not options.json
        targets = [name for each in options.targets for name in (each.split(",") if "/" not in each else [each])]
        options.all = options.all or "ALL" in targets
        options.targets = [] if "ALL" in targets else targets


def full_parser() -> Parser:
    """Return one parser with every command, for generating the man page and the completions.

    `parse` does not use it, because it has no TARGET, INTERVAL or COUNT arguments for the monitor.
    """
    parser = _OneLineParser(prog="iosat", usage=USAGE, description=DESCRIPTION)
    add_monitor_options(parser)
    commands = parser.add_subparsers(prog="iosat", title="commands")
    for name, (summary, add_arguments) in COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _parse_monitor(args: Sequence[str]) -> argparse.Namespace:
    commands = "\n".join(f"  {name:<10}{summary}" for name, (summary, _) in COMMANDS.items())
    parser = _OneLineParser(
        prog="iosat",
        usage=USAGE,
        description=textwrap.fill(DESCRIPTION, _HELP_WIDTH),
        epilog=f"commands:\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help=f"{TARGET}. As in iostat, numbers at the end are INTERVAL (seconds between samples) "
        "and COUNT (number of intervals)",
    )
    add_monitor_options(parser)
    options = parser.parse_intermixed_args(args)
    numbers: list[str] = []
    while options.targets and len(numbers) < 2 and values.is_duration(options.targets[-1].lstrip("-")):
        numbers.insert(0, options.targets.pop())
    try:
        options.interval_s = values.duration(0.05, DAY_S)(numbers[0]) if numbers else 1.0
        options.count = values.whole_number(10**12)(numbers[1]) if len(numbers) > 1 else None
    except argparse.ArgumentTypeError as error:
        parser.error(f"INTERVAL and COUNT: {error}")
    options.command, options.is_interval_given = "monitor", bool(numbers)
    _apply_iostat_flags(options)
    return options


def suggest_command(args: Sequence[str]) -> list[str] | None:
    """Return corrected arguments if the first looks like a mistyped command (`replya` for `replay`), or None."""
    if not args or args[0] in COMMANDS or args[0].startswith("-"):
        return None
    command = closest_match(args[0], [*COMMANDS, "help", "version"])
    if command == "help":
        return [*(word for word in args[1:2] if word in COMMANDS), "--help"]
    if command == "version":
        return ["--version"]
    return [command, *args[1:]] if command else None


def parse(args: Sequence[str]) -> argparse.Namespace:
    if not args or args[0] not in COMMANDS:
        return _parse_monitor(args)
    summary, add_arguments = COMMANDS[args[0]]
    parser = _OneLineParser(prog=f"iosat {args[0]}", description=summary)
    add_arguments(parser)
    parse_args = parser.parse_intermixed_args if args[0] in ("replay", "history") else parser.parse_args
    return parse_args(args[1:], argparse.Namespace(command=args[0]))
