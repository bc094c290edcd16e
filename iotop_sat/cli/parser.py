"""The command line's grammar. The man page and the completions are generated from it."""

from __future__ import annotations

import argparse
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from iotop_sat import __version__
from iotop_sat.base.errors import UsageError
from iotop_sat.base.units import DAY_S, GIB, MIB
from iotop_sat.cli import values

DESCRIPTION = (
    "Compare each disk's latency with its own low-load baseline, and say whether the disk is the problem, "
    "how badly, since when, and who is doing it."
)
USAGE = "iosat [TARGET ...] [INTERVAL [COUNT]] [options]\n       iosat COMMAND ..."
TARGET = "a device (sda, /dev/mapper/vg-data), a glob, or any path on a mounted filesystem"
SCENARIOS = ("util", "knee", "tail", "neighbour", "stall", "fsync", "hidden", "failing", "quiz")
EXAMPLES = {
    "iosat": "watch every disk; with sudo, see who loads it too",
    "iosat /var/lib/postgresql": "watch the disk that holds a path",
    "iosat -xz 1 5": "print five intervals, as iostat does",
    "iosat probe /data": "measure what a commit costs there",
    "iosat replay LOG --summary": "say what a saved iostat or sar log shows",
    "iosat demo knee": "see saturation, with no real disk",
}
_COMMAND_EXAMPLES = {
    "baseline": "capture /data --active",
    "probe": "/data --mode all",
    "replay": "/var/log/sysstat/sa26 --summary",
    "report": "night.iosat -o night.html",
    "check": "/data -w 3 -c 10",
    "export": "--listen 127.0.0.1:9955",
    "sweep": "/data --keep",
    "bench": "commit /data -o results",
    "demo": "quiz",
}
_HELP_WIDTH = 78  # as argparse wraps for 80 columns

Parser = argparse.ArgumentParser


class _OneLineParser(Parser):
    """Raises one line for a mistake, where argparse would print the whole usage and exit."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; {self._suggestion(message) or f'see `{self.prog} --help`'}")

    def _suggestion(self, message: str) -> str | None:
        flags = [flag for action in self._actions for flag in action.option_strings]
        choices = [str(choice) for action in self._actions for choice in action.choices or ()]
        mistyped = re.search(r"unrecognized arguments: (--[\w-]+)|invalid choice: '([^']*)'", message)
        meant = mistyped and nearest(mistyped[1] or mistyped[2], flags if mistyped[1] else choices)
        return f"did you mean {meant}?" if meant else None

    def format_help(self) -> str:
        """Examples come straight after the usage."""
        usage, _, rest = super().format_help().partition("\n\n")
        command = self.prog.removeprefix("iosat ")
        if command in _COMMAND_EXAMPLES:
            return f"{usage}\n\nexample: {self.prog} {_COMMAND_EXAMPLES[command]}\n\n{rest}"
        examples = "".join(f"  {words:<28}{meaning}\n" for words, meaning in EXAMPLES.items())
        return f"{usage}\n\nexamples:\n{examples}\n{rest}" if self.prog == "iosat" else f"{usage}\n\n{rest}"


def nearest(typed: str, known: Iterable[str]) -> str | None:
    import difflib  # only a mistake needs it

    return next(iter(difflib.get_close_matches(typed, known, n=1, cutoff=0.7)), None)


def _add_formats(parser: Parser, can_sum_up: bool = False) -> None:
    formats = parser.add_mutually_exclusive_group()
    if can_sum_up:
        formats.add_argument("--summary", action="store_true", help="print only the problems of all of it, worst first")
    formats.add_argument("--plain", action="store_true", help="print text instead of showing the screen")
    formats.add_argument("--json", action="store_true", help="print one JSON object for each interval")
    parser.add_argument("--all", action="store_true", help="show idle devices, partitions and hidden paths too")
    parser.add_argument("--ascii", action="store_true", help="use only ASCII characters")
    parser.add_argument("--no-mouse", action="store_true", help="leave the mouse to the terminal, for selecting text")


def _add_trace(parser: Parser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--trace", action="store_true", help="measure each request, and whose it is; needs root")
    choice.add_argument("--no-trace", action="store_true", help="do not trace, as the screen otherwise does as root")


def _add_class(parser: Parser) -> None:
    parser.add_argument(
        "--class",
        dest="device_class",
        choices=("nvme", "ssd", "cloud", "hdd"),
        help="what the targets are; with no target, what the disks are that iosat cannot identify",
    )


def _add_seconds(parser: Parser, *, default_s: float | None, least_s: float, meaning: str) -> None:
    default = f" (default: {default_s:g})" if default_s else ""
    parser.add_argument(
        "--seconds", type=values.duration(least_s, DAY_S), default=default_s, metavar="N", help=meaning + default
    )


def _add_load(parser: Parser, default_s: float, step: str) -> None:
    parser.add_argument("target", metavar="TARGET", help=TARGET)
    _add_seconds(parser, default_s=default_s, least_s=0.1, meaning=f"length of each {step}")
    parser.add_argument(
        "--file-size",
        type=values.size(MIB, 16384 * GIB),
        default=GIB,
        metavar="SIZE",
        help="of the scratch file (default: 1G)",
    )
    parser.add_argument("--force", action="store_true", help="run even if the device is already under load")


def _monitor(parser: Parser) -> None:
    _add_formats(parser)
    _add_trace(parser)
    _add_class(parser)
    parser.add_argument("--record", metavar="FILE", help="also write a recording, which must not exist yet")
    parser.add_argument("--version", action="version", version=f"iosat {__version__}")
    flags = parser.add_argument_group("iostat's flags", "Each implies --plain, unless --json is given.")
    flags.add_argument("-x", "-d", "-t", "-y", dest="as_iostat", action="store_true", help="change nothing more")
    flags.add_argument("-z", dest="omit_idle", action="store_true", help="leave out idle devices, even named ones")
    flags.add_argument("-k", dest="rate_unit", action="store_const", const="k", help="give rates in kB/s")
    flags.add_argument("-m", dest="rate_unit", action="store_const", const="M", help="give rates in MB/s")
    flags.add_argument("-N", dest="mapper_names", action="store_true", help="call volumes by their LVM or LUKS names")
    flags.add_argument("-p", dest="partitions", action="store_true", help="show partitions too")


def _as_iostat_would(options: argparse.Namespace) -> None:
    """Its -p takes a list of devices, or ALL."""
    if any((options.as_iostat, options.omit_idle, options.rate_unit, options.mapper_names, options.partitions)):
        options.plain = not options.json
        targets = [name for each in options.targets for name in (each.split(",") if "/" not in each else [each])]
        options.all = options.all or "ALL" in targets
        options.targets = [] if "ALL" in targets else targets


def _baseline(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="capture|show|clear", required=True)
    capture = actions.add_parser("capture", help="pool some seconds of low load into a saved baseline")
    capture.add_argument("target", metavar="TARGET", help=TARGET)
    _add_seconds(capture, default_s=10, least_s=0.5, meaning="how long to watch")
    capture.add_argument("--active", action="store_true", help="on an idle disk, make the requests with a scratch file")
    show = actions.add_parser("show", help="list the saved baselines")
    show.add_argument("--json", action="store_true", help="print them as one JSON object")
    clear = actions.add_parser("clear", help="forget one device's baselines, or all")
    clear.add_argument("target", nargs="?", metavar="TARGET", help=TARGET)


def _probe(parser: Parser) -> None:
    parser.add_argument("target", metavar="TARGET", help=TARGET)
    modes = ("fsync", "fdatasync", "dsync", "sync", "direct", "all")
    parser.add_argument(
        "--mode", choices=modes, default="fsync", help="how each write is made durable (default: fsync)"
    )
    parser.add_argument("--size", type=values.size(1, 16 * MIB), default=4096, help="of each write (default: 4k)")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--count", type=values.whole_number(200_000), metavar="N", help="calls in each mode")
    length.add_argument(
        "--seconds", type=values.duration(0.05, 600), metavar="N", help="length of each mode (default: 5, or 2 for all)"
    )
    parser.add_argument(
        "--rate",
        type=values.whole_number(10**7),
        default=1000,
        metavar="N",
        help="commits a second to size for (default: 1000)",
    )
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def _add_log_options(parser: Parser) -> None:
    parser.add_argument(
        "--keep-first", action="store_true", help="the log was made with iostat -y, so keep its first report"
    )
    parser.add_argument("--host", metavar="NAME", help="the one to read, if there are several (default: the first)")
    _add_class(parser)


def _replay(parser: Parser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a recording, or an iostat, sar or diskstats log; - is standard input"
    )
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="a device, a glob, or a path in a recording")
    _add_formats(parser, can_sum_up=True)
    _add_log_options(parser)


def _report(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="anything that replay reads, or a folder from bench")
    parser.add_argument("-o", "--output", required=True, metavar="OUT.html", help="the page to write")
    _add_log_options(parser)


def _check(parser: Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=TARGET)
    _add_seconds(parser, default_s=None, least_s=1, meaning="how long to watch (default: 5, or less to fit --timeout)")
    multiples, waits = values.threshold(values.multiple), values.threshold(values.latency_ms)
    for flag, level in (("-w", "warning"), ("-c", "critical")):
        default = " (default: when saturated or slow)" if level == "warning" else ""
        meaning = f"{level} above this multiple, or outside a range such as 0:3{default}"
        parser.add_argument(flag, f"--{level}", type=multiples, metavar="X", help=meaning)
        parser.add_argument(f"--{level}-await", type=waits, metavar="MS", help=f"{level} above this await, or a range")
    parser.add_argument(
        "-t",
        "--timeout",
        type=values.duration(2, 2 * DAY_S),
        metavar="N",
        help="answer UNKNOWN after this many seconds (default: 10 more than it watches)",
    )
    _add_class(parser)
    parser.add_argument("-v", "--verbose", action="count", default=0, help="list all problems; twice, the devices too")
    parser.add_argument("-V", "--version", action="version", version=f"iosat {__version__}")


def _export(parser: Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=TARGET)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--listen", type=values.address, default="127.0.0.1:9955", metavar="HOST:PORT", help="(default: 127.0.0.1:9955)"
    )
    where.add_argument("--textfile", metavar="FILE", help="keep this file current for node_exporter instead")
    _add_class(parser)
    _add_trace(parser)


def _sweep(parser: Parser) -> None:
    _add_load(parser, default_s=5, step="step")
    parser.add_argument("--depths", type=values.depths, default="1,4,16,64,256", help="(default: 1,4,16,64,256)")
    parser.add_argument("--size", type=values.size(512, 4 * MIB), default="16k", help="of each request (default: 16k)")
    parser.add_argument("--operation", choices=("read", "write"), default="read", help="(default: read)")
    parser.add_argument("--engine", choices=("builtin", "fio"), default="builtin", help="(default: builtin)")
    parser.add_argument(
        "--keep", action="store_true", help="save depth 1 as the baseline, and the knee as the capacity"
    )
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def _bench(parser: Parser) -> None:
    parser.add_argument("suite", choices=("database", "commit", "sync-async"), help="the matrix to run")
    _add_load(parser, default_s=30, step="run")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="for the results; new or empty")
    parser.add_argument("--dry-run", action="store_true", help="show the plan and stop")


def _demo(parser: Parser) -> None:
    parser.add_argument("scenario", nargs="?", choices=SCENARIOS, help="a guided scenario; without one, free play")
    parser.add_argument("--seed", type=int, metavar="N", help="give the quiz the same incidents each time")
    _add_formats(parser)


COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "baseline": ("capture, show or clear saved baselines", _baseline),
    "probe": ("time writes and their fsync on a scratch file", _probe),
    "replay": ("judge a recording, or anyone's iostat or sar log", _replay),
    "report": ("write one HTML page about recordings, logs or suites", _report),
    "check": ("watch briefly and exit as a monitoring plugin", _check),
    "export": ("publish Prometheus metrics", _export),
    "sweep": ("find a disk's knee by raising the queue depth", _sweep),
    "bench": ("run a database storage suite on fio", _bench),
    "demo": ("a simulated disk, for teaching", _demo),
}


def whole_parser() -> Parser:
    """Everything at once, for generators. It cannot parse the monitor's bare words."""
    parser = _OneLineParser(prog="iosat", usage=USAGE, description=DESCRIPTION)
    _monitor(parser)
    commands = parser.add_subparsers(prog="iosat", title="commands")
    for name, (summary, add_arguments) in COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _parse_monitor(words: Sequence[str]) -> argparse.Namespace:
    commands = "\n".join(f"  {name:<10}{summary}" for name, (summary, _) in COMMANDS.items())
    parser = _OneLineParser(
        prog="iosat",
        usage=USAGE,
        description=textwrap.fill(DESCRIPTION, _HELP_WIDTH),
        epilog=f"commands:\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help=f"{TARGET}; then seconds between samples, and how many"
    )
    _monitor(parser)
    options = parser.parse_intermixed_args(words)
    numbers: list[str] = []
    while options.targets and len(numbers) < 2 and values.is_duration(options.targets[-1].lstrip("-")):
        numbers.insert(0, options.targets.pop())
    try:
        options.interval_s = values.duration(0.05, DAY_S)(numbers[0]) if numbers else 1.0
        options.count = values.whole_number(10**12)(numbers[1]) if len(numbers) > 1 else None
    except argparse.ArgumentTypeError as error:
        parser.error(f"INTERVAL and COUNT: {error}")
    options.command = "monitor"
    _as_iostat_would(options)
    return options


def meant_instead(words: Sequence[str]) -> list[str] | None:
    """For words that were refused: the same with a command in place of the first, if that is like one."""
    if not words or words[0] in COMMANDS or words[0].startswith("-"):
        return None
    command = nearest(words[0], [*COMMANDS, "help", "version"])
    if command == "help":
        return [*(word for word in words[1:2] if word in COMMANDS), "--help"]
    if command == "version":
        return ["--version"]
    return [command, *words[1:]] if command else None


def parse(words: Sequence[str]) -> argparse.Namespace:
    if not words or words[0] not in COMMANDS:
        return _parse_monitor(words)
    summary, add_arguments = COMMANDS[words[0]]
    parser = _OneLineParser(prog=f"iosat {words[0]}", description=summary)
    add_arguments(parser)
    parse_words = parser.parse_intermixed_args if words[0] == "replay" else parser.parse_args
    return parse_words(words[1:], argparse.Namespace(command=words[0]))
