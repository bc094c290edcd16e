"""Who causes the load and who waits on it."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.processes import ProcessIo, WhoScanned
from iotop_sat.judge.blame import Blame, blame, moved_bytes_s
from iotop_sat.render.text import FAINT, NOTICE, PLAIN, WARNING, Line, left, rule, wrapped


def process_name(process: ProcessIo) -> str:
    return f"{process.name}[{process.pid}]"


def moved(process: ProcessIo) -> str:
    rates = ((process.read_bytes_s, "read"), (process.write_bytes_s, "written"))
    total = moved_bytes_s(process)
    return ", ".join(f"{units.throughput(rate)} {verb}" for rate, verb in rates if rate and rate >= total / 10)


def _blocked(process: ProcessIo) -> str:
    threads = process.blocked_threads
    return "blocked on I/O" if threads == 1 else f"{threads} threads blocked"


def _whose(process: ProcessIo) -> str:
    owner = "kernel" if process.kernel_thread else process.unit or process.user or ""
    doubt = "(device unknown)" if not process.devices else "(device inferred)" if process.inferred else ""
    return f"{owner} {doubt}".strip()


def unseen(who: WhoScanned) -> str | None:
    processes = f"{who.unreadable} process{'es' * (who.unreadable != 1)}"
    return f"the I/O of {processes} is hidden from this user; root can see it" if who.unreadable else None


def blame_lines(found: Blame, who: WhoScanned, most: int) -> list[Line]:
    """At most `most` of each kind, with the first of each at the top."""

    def line(word: str, role: str, name: str, doing: str, whose: str) -> Line:
        return [(f" {word}  ", role), (f"{left(name, 23)} {doing:<18} ", PLAIN), (whose, FAINT)]

    causes = [line("CAUSING", WARNING, process_name(p), moved(p), _whose(p)) for p in found.causing[:most]]
    if not causes and found.cgroups:
        top = found.cgroups[0]
        causes = [
            line("CAUSING", WARNING, "a cgroup", units.throughput(top.read_bytes_s + top.write_bytes_s), top.path)
        ]
    victims = [process for process in found.waiting if process not in found.causing[:most]]
    waits = [line("WAITING", NOTICE, process_name(p), _blocked(p), _whose(p)) for p in victims[:most]]
    hidden = [[(f" {text}", FAINT)]] if (text := unseen(who)) else []
    return causes[:1] + waits[:1] + hidden + causes[1:] + waits[1:] or [
        [(" no process in sight is causing this or waiting on it", FAINT)]
    ]


def _process_line(process: ProcessIo, found: Blame) -> Line:
    word, role = (
        ("CAUSING", WARNING)
        if process in found.causing
        else ("WAITING", NOTICE)
        if process.blocked_threads
        else ("", PLAIN)
    )
    device = ",".join(process.devices) + "?" * process.inferred if process.devices else units.UNKNOWN
    figures = (
        f"{units.size(process.read_bytes_s):>5} {units.size(process.write_bytes_s):>5} {process.blocked_threads:>2}"
    )
    unit = "kernel" if process.kernel_thread else process.unit or units.UNKNOWN
    text = f"{process.pid:>7} {left(process.user or units.UNKNOWN, 8)} {figures} {left(device, 9)} {left(unit, 14)} "
    return [(f" {word:<7}", role), (text, PLAIN), (process.command or process.name, PLAIN)]


def who_page(who: WhoScanned | None, width: int) -> list[Line]:
    if who is None:
        return wrapped(
            "No scan of processes covers this moment. A live monitor takes a second to make one.", width, FAINT
        )
    found = blame(who)
    header = f" {'':<7}{'PID':>7} {'USER':<8} {'rB/s':>5} {'wB/s':>5} {'D':>2} {'DEVICE':<9} {'UNIT':<14} COMMAND"
    lines: list[Line] = [[(header, FAINT)]]
    lines += [_process_line(process, found) for process in who.processes] or [[(" no process is doing I/O", FAINT)]]
    legend = "D: threads in uninterruptible sleep. ?: the device is inferred, from open files or a shared cgroup."
    lines += wrapped(legend, width, FAINT) + (wrapped(f"Note: {text}.", width, NOTICE) if (text := unseen(who)) else [])
    if found.cgroups:
        lines += [rule("cgroups", width), [(f" {'DEVICE':<10} {'IOPS':>6} {'rB/s':>6} {'wB/s':>6}  CGROUP", FAINT)]]
        for group in found.cgroups:
            rates = (
                f"{units.count(group.iops):>6} {units.size(group.read_bytes_s):>6} {units.size(group.write_bytes_s):>6}"
            )
            lines.append([(f" {left(group.device, 10)} {rates}  {group.path}", PLAIN)])
    return lines
