"""Who causes the load and who waits on it."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.data.processes import CgroupIo, ProcessIo, WhoScanned
from iotop_sat.judge.blame import Blame
from iotop_sat.render.text import FAINT, NOTICE, PLAIN, WARNING, Line, Span, left, rule, wrapped

MENTIONED_SHARE = 0.1  # of a process's bytes; a direction with less is not worth the room
_CAUSING: Span = (" CAUSING", WARNING)
_WAITING: Span = (" WAITING", NOTICE)


def process_name(process: ProcessIo) -> str:
    return f"{process.name}[{process.pid}]"


def moved(process: ProcessIo) -> str:
    rates = ((process.read_bytes_s, "read"), (process.write_bytes_s, "written"))
    least_bytes_s = MENTIONED_SHARE * process.moved_bytes_s
    return ", ".join(f"{units.throughput(rate)} {verb}" for rate, verb in rates if rate and rate >= least_bytes_s)


def _blocked(process: ProcessIo) -> str:
    threads = process.blocked_threads
    return "blocked on I/O" if threads == 1 else f"{threads} threads blocked"


def _whose(process: ProcessIo) -> str:
    owner = "kernel" if process.kernel_thread else process.unit or process.user or ""
    if not process.devices:
        return f"{owner} (device unknown)".strip()
    return f"{owner} (device inferred)".strip() if process.inferred else owner


def _unseen(who: WhoScanned) -> str:
    processes = "1 process" if who.unreadable == 1 else f"{who.unreadable} processes"
    return f"the I/O of {processes} is hidden from this user; root can see it"


def _blame_line(mark: Span, name: str, doing: str, whose: str) -> Line:
    return [mark, (f"  {left(name, 23)} {doing:<18} ", PLAIN), (whose, FAINT)]


def blame_lines(blame: Blame, who: WhoScanned, most: int) -> list[Line]:
    """At most `most` of each kind, with the first of each at the top."""
    causes = [_blame_line(_CAUSING, process_name(each), moved(each), _whose(each)) for each in blame.causing[:most]]
    if cgroup := blame.cgroup:
        causes.append(_blame_line(_CAUSING, "a cgroup", units.throughput(cgroup.moved_bytes_s), cgroup.path))
    waits = [_blame_line(_WAITING, process_name(each), _blocked(each), _whose(each)) for each in blame.waiting[:most]]
    hidden: list[Line] = [[(f" {_unseen(who)}", FAINT)]] if who.unreadable else []
    lines = causes[:1] + waits[:1] + hidden + causes[1:] + waits[1:]
    return lines or [[(" no process in sight is causing this or waiting on it", FAINT)]]


def _process_line(process: ProcessIo, causing: Sequence[ProcessIo]) -> Line:
    mark = (" " * len(_CAUSING[0]), PLAIN)
    if process in causing:
        mark = _CAUSING
    elif process.blocked_threads:
        mark = _WAITING
    device = ",".join(process.devices) or units.UNKNOWN
    if process.devices and process.inferred:
        device += "?"
    rates = f"{units.size(process.read_bytes_s):>5} {units.size(process.write_bytes_s):>5}"
    unit = "kernel" if process.kernel_thread else process.unit or units.UNKNOWN
    text = (
        f"{process.pid:>7} {left(process.user or units.UNKNOWN, 8)} {rates} {process.blocked_threads:>2} "
        f"{left(device, 9)} {left(unit, 14)} "
    )
    return [mark, (text, PLAIN), (process.command or process.name, PLAIN)]


def _cgroup_lines(cgroups: Sequence[CgroupIo], width: int) -> list[Line]:
    lines = [rule("cgroups", width), [(f" {'DEVICE':<10} {'IOPS':>6} {'rB/s':>6} {'wB/s':>6}  CGROUP", FAINT)]]
    for each in cgroups:
        rates = f"{units.count(each.iops):>6} {units.size(each.read_bytes_s):>6} {units.size(each.write_bytes_s):>6}"
        lines.append([(f" {left(each.device, 10)} {rates}  {each.path}", PLAIN)])
    return lines


def who_page(who: WhoScanned | None, causing: Sequence[ProcessIo], width: int) -> list[Line]:
    if who is None:
        text = "No scan of processes covers this moment. A live monitor takes a second to make one."
        return wrapped(text, width, FAINT)
    header = f" {'':<7}{'PID':>7} {'USER':<8} {'rB/s':>5} {'wB/s':>5} {'D':>2} {'DEVICE':<9} {'UNIT':<14} COMMAND"
    lines: list[Line] = [[(header, FAINT)]]
    lines += [_process_line(each, causing) for each in who.processes] or [[(" no process is doing I/O", FAINT)]]
    legend = "D: threads in uninterruptible sleep. ?: the device is inferred, from open files or a shared cgroup."
    lines += wrapped(legend, width, FAINT)
    if who.unreadable:
        lines += wrapped(f"Note: {_unseen(who)}.", width, NOTICE)
    if who.cgroups:
        lines += _cgroup_lines(who.cgroups, width)
    return lines
