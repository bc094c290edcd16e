"""The options of each command. The man page and the shell completions are generated from them."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from iotop_sat import __version__
from iotop_sat.base.units import DAY_S, GIB, MIB, MINUTE_S
from iotop_sat.cli import values

TARGET = "a device (sda, /dev/mapper/vg-data), a glob, or any path on a mounted filesystem"
TIME = "03:10, 'yesterday 03:10', '2h ago' or ISO 8601"
SCENARIOS = ("util", "knee", "tail", "neighbour", "stall", "fsync", "hidden", "failing", "quiz")

Parser = argparse.ArgumentParser


def _add_formats(parser: Parser, with_summary: bool = False) -> None:
    formats = parser.add_mutually_exclusive_group()
    if with_summary:
        formats.add_argument("--summary", action="store_true", help="print only a list of the problems, worst first")
    formats.add_argument("--plain", action="store_true", help="print text instead of showing the screen")
    formats.add_argument("--json", action="store_true", help="print one JSON object for each interval")
    parser.add_argument("--all", action="store_true", help="also show idle devices, partitions and hidden NVMe paths")
    parser.add_argument("--ascii", action="store_true", help="use only ASCII characters")
    parser.add_argument("--no-mouse", action="store_true", help="do not capture the mouse, so you can select text")


def _add_trace(parser: Parser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--trace", action="store_true", help="measure each request's latency and process (needs root)")
    choice.add_argument(
        "--no-trace", action="store_true", help="do not trace (as root, the screen and the recorder do)"
    )


def _add_class(parser: Parser) -> None:
    parser.add_argument(
        "--class",
        dest="device_class",
        choices=("nvme", "ssd", "cloud", "hdd"),
        help="type of the target disks or, with no target, of the disks that iosat cannot identify",
    )


def _add_drive_health(parser: Parser) -> None:
    parser.add_argument(
        "--no-drive-health",
        dest="drive_health",
        action="store_false",
        help="never ask a drive for its SMART data or cloud statistics",
    )


def _add_history_folder(parser: Parser) -> None:
    parser.add_argument(
        "--dir", type=values.folder, metavar="DIR", help="the recorder's folder (default: /var/lib/iosat for root)"
    )


def _add_time_range(parser: Parser) -> None:
    parser.add_argument("--since", type=values.moment, metavar="TIME", help=f"leave out what came before TIME: {TIME}")
    parser.add_argument("--until", type=values.moment, metavar="TIME", help="leave out what came after TIME")


def _add_seconds(parser: Parser, *, default_s: float | None, min_s: float, help_text: str) -> None:
    default = f" (default: {default_s:g})" if default_s else ""
    parser.add_argument(
        "--seconds", type=values.duration(min_s, DAY_S), default=default_s, metavar="N", help=help_text + default
    )


def _add_load_options(parser: Parser, default_s: float, step: str) -> None:
    parser.add_argument("target", metavar="TARGET", help=TARGET)
    _add_seconds(parser, default_s=default_s, min_s=0.1, help_text=f"duration of each {step}")
    parser.add_argument(
        "--file-size",
        type=values.size(MIB, 16384 * GIB),
        default=GIB,
        metavar="SIZE",
        help="size of the scratch file (default: 1G)",
    )
    parser.add_argument("--force", action="store_true", help="run even if the device is already under load")


def _add_limits(parser: Parser) -> None:
    limits = parser.add_argument_group(
        "limits", "With a limit, the exit status is 0 for PASS, 1 for FAIL or 3 for UNDECIDED."
    )
    limits.add_argument("--max-p99", type=values.latency_limit_ms, metavar="MS", help="highest p99 latency, as in 10ms")
    limits.add_argument("--min-rate", type=values.rate, metavar="N", help="lowest rate per second, for one connection")


def add_monitor_options(parser: Parser) -> None:
    _add_formats(parser)
    _add_trace(parser)
    _add_drive_health(parser)
    _add_class(parser)
    parser.add_argument("--record", metavar="FILE", help="also record to a new file, for `iosat replay`")
    parser.add_argument("--at", type=values.moment, metavar="TIME", help=f"show a recorded moment: {TIME}")
    _add_history_folder(parser)
    parser.add_argument("-V", "--version", action="version", version=f"iosat {__version__}")
    flags = parser.add_argument_group("iostat flags", "Each implies --plain, unless --json is given.")
    flags.add_argument(
        "-x",
        "-d",
        "-s",
        "-t",
        "-y",
        dest="as_iostat",
        action="store_true",
        help="accepted for compatibility with iostat; the same as --plain",
    )
    flags.add_argument("-z", dest="omit_idle", action="store_true", help="hide idle devices, even if they are targets")
    flags.add_argument("-k", dest="rate_unit", action="store_const", const="k", help="show throughput in kB/s")
    flags.add_argument("-m", dest="rate_unit", action="store_const", const="M", help="show throughput in MB/s")
    flags.add_argument("-N", dest="mapper_names", action="store_true", help="show LVM or LUKS names instead of dm-N")
    flags.add_argument("-p", dest="partitions", action="store_true", help="show partitions too")


def _baseline(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="capture|show|clear", required=True)
    capture = actions.add_parser("capture", help="measure latency under low load, and save it as the baseline")
    capture.add_argument("target", metavar="TARGET", help=TARGET)
    _add_seconds(capture, default_s=10, min_s=0.5, help_text="how long to measure")
    capture.add_argument("--active", action="store_true", help="generate I/O on a scratch file, for an idle disk")
    show = actions.add_parser("show", help="list the saved baselines")
    show.add_argument("--json", action="store_true", help="print the baselines as one JSON object")
    clear = actions.add_parser("clear", help="delete the saved baselines of one device, or of all")
    clear.add_argument("target", nargs="?", metavar="TARGET", help=TARGET)


def _record(parser: Parser) -> None:
    parser.add_argument(
        "interval_s",
        nargs="?",
        type=values.duration(0.2, 30),
        default=1.0,
        metavar="INTERVAL",
        help="seconds between samples (default: 1)",
    )
    _add_history_folder(parser)
    parser.add_argument(
        "--keep",
        type=values.duration(MINUTE_S, 3660 * DAY_S, default_unit="d"),
        default="14d",
        metavar="AGE",
        help="how long to keep the history (default: 14d)",
    )
    parser.add_argument(
        "--max-size",
        type=values.size(MIB, 1024 * GIB),
        default="1G",
        metavar="SIZE",
        help="delete the oldest history to stay within this size (default: 1G)",
    )
    parser.add_argument("--listen", type=values.address, metavar="HOST:PORT", help="also serve Prometheus metrics")
    _add_class(parser)
    _add_trace(parser)
    _add_drive_health(parser)
    parser.set_defaults(targets=[], is_interval_given=True)


def _history(parser: Parser) -> None:
    parser.add_argument("targets", nargs="*", default=[], metavar="TARGET", help="a device, a glob or a path")
    _add_history_folder(parser)
    _add_time_range(parser)
    parser.add_argument("--json", action="store_true", help="print the incidents as one JSON object")


def _probe(parser: Parser) -> None:
    parser.add_argument("target", metavar="TARGET", help=TARGET)
    modes = ("fsync", "fdatasync", "dsync", "sync", "direct", "all")
    parser.add_argument("--mode", choices=modes, help="how each write is made durable (default: fsync, then fdatasync)")
    _add_limits(parser)
    parser.add_argument("--size", type=values.size(1, 16 * MIB), default=4096, help="size of each write (default: 4k)")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--count", type=values.whole_number(200_000), metavar="N", help="number of writes in each mode")
    length.add_argument(
        "--seconds",
        type=values.duration(0.05, 600),
        metavar="N",
        help="duration of each mode (default: 5, or 2 with --mode all)",
    )
    parser.add_argument(
        "--rate",
        type=values.whole_number(10**7),
        default=1000,
        metavar="N",
        help="target commits per second, for estimating the database connections needed (default: 1000)",
    )
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def _add_log_options(parser: Parser) -> None:
    parser.add_argument(
        "--keep-first", action="store_true", help="use the first report too, for a log made with iostat -y"
    )
    parser.add_argument("--host", metavar="NAME", help="host to read, if the log has several (default: the first)")
    _add_time_range(parser)
    _add_class(parser)


def _replay(parser: Parser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a recording, the recorder's folder, or an iostat, sar or diskstats log (- for standard input)",
    )
    parser.add_argument(
        "targets",
        nargs="*",
        default=[],
        metavar="TARGET",
        help="a device, a glob, a path (for a recording only), or another FILE of the same history",
    )
    _add_formats(parser, with_summary=True)
    _add_log_options(parser)


def _report(parser: Parser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a recording, a log, the recorder's folder, or a results directory from `iosat bench`",
    )
    parser.add_argument("-o", "--output", required=True, metavar="OUT.html", help="the HTML file to write")
    parser.add_argument(
        "--target",
        dest="targets",
        action="append",
        default=[],
        metavar="TARGET",
        help="cover only this device, glob or path; may be repeated",
    )
    _add_log_options(parser)


def _check(parser: Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=TARGET)
    _add_seconds(parser, default_s=None, min_s=1, help_text="how long to watch (default: 5, or less to fit --timeout)")
    multiples, latencies = values.threshold(values.multiple), values.threshold(values.latency_ms)
    for flag, level in (("-w", "warning"), ("-c", "critical")):
        default = " (default: when saturated or slow)" if level == "warning" else ""
        help_text = f"{level.upper()} if latency is above X times the baseline; X can be a range, as in 0:3{default}"
        parser.add_argument(flag, f"--{level}", type=multiples, metavar="X", help=help_text)
        parser.add_argument(
            f"--{level}-await",
            type=latencies,
            metavar="MS",
            help=f"{level.upper()} if latency is above MS milliseconds; MS can be a range",
        )
        help_text = f"{level.upper()} if the p99 of fsync calls is above MS milliseconds (needs root; implies --trace)"
        parser.add_argument(f"--{level}-fsync", type=latencies, metavar="MS", help=help_text)
    _add_trace(parser)
    parser.add_argument(
        "-t",
        "--timeout",
        type=values.duration(2, 2 * DAY_S),
        metavar="N",
        help="give up and report UNKNOWN after N seconds (default: --seconds plus 10)",
    )
    _add_class(parser)
    _add_drive_health(parser)
    parser.add_argument(
        "-v",
        "--verbose",
        action="count",
        default=0,
        help="-v lists all problems, -vv adds the active devices, -vvv the idle ones",
    )
    parser.add_argument("-V", "--version", action="version", version=f"iosat {__version__}")


def _export(parser: Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=TARGET)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--listen",
        type=values.address,
        default="127.0.0.1:9955",
        metavar="HOST:PORT",
        help="address to serve metrics on (default: 127.0.0.1:9955)",
    )
    where.add_argument(
        "--textfile", metavar="FILE", help="write metrics to FILE for node_exporter, instead of serving them"
    )
    _add_class(parser)
    _add_trace(parser)
    _add_drive_health(parser)


def _doctor(parser: Parser) -> None:
    _add_drive_health(parser)
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def _sweep(parser: Parser) -> None:
    _add_load_options(parser, default_s=5, step="step")
    parser.add_argument(
        "--depths", type=values.depths, default="1,4,16,64,256", help="queue depths to test (default: 1,4,16,64,256)"
    )
    parser.add_argument(
        "--size", type=values.size(512, 4 * MIB), default="16k", help="size of each request (default: 16k)"
    )
    parser.add_argument(
        "--operation", choices=("read", "write"), default="read", help="type of request (default: read)"
    )
    parser.add_argument(
        "--engine", choices=("builtin", "fio"), default="builtin", help="load generator (default: builtin)"
    )
    parser.add_argument(
        "--keep",
        action="store_true",
        help="save depth 1 as the baseline and the peak as the capacity, unless the saved ones are better",
    )
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def _bench(parser: Parser) -> None:
    parser.add_argument("suite", choices=("database", "commit", "sync-async"), help="the set of tests to run")
    _add_load_options(parser, default_s=30, step="run")
    parser.add_argument("-o", "--output", metavar="DIR", help="a new or empty directory for the results")
    _add_limits(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the plan without running it")


def _demo(parser: Parser) -> None:
    parser.add_argument(
        "scenario", nargs="?", choices=SCENARIOS, help="the chapter to start at (without one, a menu opens)"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="random seed, to repeat the same quiz")
    _add_formats(parser)


COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "record": ("run the flight recorder, which keeps a history of incidents", _record),
    "history": ("list the incidents that the recorder has seen", _history),
    "baseline": ("capture, show or clear saved baselines", _baseline),
    "probe": ("measure write and fsync latency on a scratch file", _probe),
    "replay": ("analyse a recording, or an iostat or sar log", _replay),
    "report": ("write an HTML report from recordings, logs or bench results", _report),
    "check": ("check the disks once, as a Nagios-style monitoring plugin", _check),
    "export": ("publish Prometheus metrics", _export),
    "doctor": ("list what iosat can see on this host, and how to get the rest", _doctor),
    "sweep": ("find the queue depth past which latency outgrows throughput (the knee)", _sweep),
    "bench": ("run a suite of database storage benchmarks, using fio", _bench),
    "demo": ("watch a simulated disk, for learning or teaching", _demo),
}
