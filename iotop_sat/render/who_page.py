"""The who page: one device's I/O by process, by unit or container, and by file."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.judge.blame import groups
from iotop_sat.judge.blame.groups import Group
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import times, who
from iotop_sat.render.owners import in_owner
from iotop_sat.render.problems import device_title
from iotop_sat.render.text import FAINT, NOTICE, PLAIN, STRONG, Line, Span, left, tail_of, width_of, wrapped
from iotop_sat.render.wait_sites import waits_for

NAME_WIDTHS = (22, 34)  # on a narrow screen, and from WIDE columns
WIDE = 110
MIN_OWNER_WIDTH = 10  # columns that must be left to show a process's owner and command
MARK_WIDTH = len(who.CAUSING[0])
_FIGURES = "{:>5} {:>5} {:>5} {:>6} {:>6}"
_TITLES = _FIGURES.format("share", "IOPS", "B/s", "p95", "fsync")
# At least this many processes and at most this many groups are listed. Spare rows go to the processes.
MIN_PROCESSES, MAX_GROUPS = 6, 4
MAX_FSYNC_PROGRAMS = 2


def _figures(share: str, each: Program | Group, bytes_per_s: float | None, is_estimate: bool = False) -> str:
    iops = ("~" if is_estimate and each.iops is not None else "") + units.count(each.iops)
    latencies = map(units.latency, (each.latency_p95_ms, each.sync_p95_ms))
    return _FIGURES.format(share, iops, units.size(bytes_per_s), *latencies)


def _program_line(program: Program, mark: Span, name_width: int, free_width: int) -> Line:
    bytes_per_s = None if program.read_bytes_per_s is None else program.moved_bytes_per_s
    figures = _figures(who.share_text(program), program, bytes_per_s, is_estimate=not program.is_traced)
    site = (
        waits_for(program.waits_in) if mark is who.WAITING or (program.blocked_threads and not program.file) else None
    )
    what = site or tail_of(program.file or "", free_width)
    owner = "kernel" if program.kernel_thread else program.container or program.unit or program.user
    thread = f"{program.thread} threads" if program.thread else None
    more = "  ".join(
        filter(None, (owner, thread, "device unknown" if program.is_device_unknown else None, program.command))
    )
    text = f" {left(who.program_name(program), name_width)} {figures}  {what}"
    if what and free_width - width_of(what) < MIN_OWNER_WIDTH:
        return [mark, (text, PLAIN)]
    return [mark, (text, PLAIN), (f"  {more}" if what else more, FAINT)]


def _group_lines(title: str, found: Sequence[Group], name_width: int) -> list[Line]:
    if not found:
        return []
    width = MARK_WIDTH + name_width
    lines: list[Line] = [[(f" {title:<{width}} {_TITLES}", FAINT)]]
    for group in found[:MAX_GROUPS]:
        share = units.percent(None if group.share is None else 100 * group.share)
        pressure = "" if group.pressure_pct is None else f"  pressure {units.percent(group.pressure_pct)}"
        name = left(tail_of(group.name, width), width)
        lines.append([(f" {name} {_figures(share, group, group.bytes_per_s)}{pressure}", PLAIN)])
    return lines


def _space_lines(blames: Sequence[Blame], width: int) -> list[Line]:
    for_space = [blame for blame in blames if any(each.space for each in (*blame.causing, *blame.users))]
    lines = [line for blame in for_space for line in who.blame_lines(blame, MAX_GROUPS, width)]
    return [[(" SPACE", FAINT)], *lines] if lines else []


def _slowest_fsync_lines(reading: Reading, snapshot: Snapshot, name_width: int) -> list[Line]:
    layers, width = snapshot.process_data.device_load(reading).devices, MARK_WIDTH + name_width
    lines: list[Line] = []
    for program in [each for each in snapshot.slowest_fsyncs if each.device in layers][:MAX_FSYNC_PROGRAMS]:
        name = left(program.name + in_owner(program.container, None), width)
        calls = ", ".join(
            f"{units.latency(call.latency_ms)} at {times.time_of_day(call.at, snapshot.origin)}"
            for call in program.slowest[:2]
        )
        lines.append([(f" {name} {units.count(program.calls):>5} {program.long_calls:>5}  {calls}", PLAIN)])
    return [[(f" {'FSYNCS SINCE TRACING BEGAN':<{width}} calls  >1s   slowest", FAINT)], *lines] if lines else []


def _notes(snapshot: Snapshot, is_traced: bool, width: int) -> list[Line]:
    if is_traced:
        missed = sum(span.traced.unnamed + span.traced.lost for span in snapshot.traced_intervals)
        overflow = f"{units.plural(missed, 'request')} did not fit in the trace, and are not counted here."
        return wrapped(overflow, width, NOTICE) if missed else []
    lines = wrapped("~ marks an estimate from /proc. As root, iosat traces each request.", width, FAINT)
    if snapshot.who and snapshot.who.unreadable:
        lines += wrapped(f"Note: {who.what_root_adds(snapshot.who.unreadable)}.", width, NOTICE)
    return lines


def who_page(reading: Reading, snapshot: Snapshot, width: int, height: int, with_marks: bool = True) -> list[Line]:
    if snapshot.who is None and not snapshot.traced_intervals:
        text = "Processes were not scanned at this moment. On a live system, a scan takes a second."
        return wrapped(text, width, FAINT)
    if reading.problems:  # show the device that has the problem, so that users of a disk's other partitions appear
        reading = snapshot.readings.get(reading.problems[0].device or "", reading)
    process_data, name_width = snapshot.process_data, NAME_WIDTHS[1] if width >= WIDE else NAME_WIDTHS[0]
    is_traced, programs = process_data.usage(reading) is not None, process_data.programs(reading)
    blames = [problem.blame for problem in reading.problems if problem.blame]
    causing = {each.key: each for blame in blames for each in blame.causing if not each.space}
    using = {each.key for blame in blames for each in blame.users if not each.space}
    programs = [*causing.values(), *(each for each in programs if each.key not in causing)]
    # Until an alert has decided who is a victim, a blocked program may as well be the culprit.
    waiting = {each.key for blame in blames for each in blame.waiting}
    rest = [
        *_group_lines("UNIT OR CONTAINER", groups.by_unit(process_data, reading), name_width),
        *_group_lines("FILE", groups.by_file(process_data, reading), name_width),
        *_space_lines(blames, width),
        *_slowest_fsync_lines(reading, snapshot, name_width),
        *_notes(snapshot, is_traced, width),
    ]
    heading = f" {'PROCESS':<{MARK_WIDTH + name_width}} {_TITLES}  "
    lines: list[Line] = [
        [(f" {device_title(reading)}", STRONG), (": share of disk time (↑↓ for another device)", FAINT)],
        [(f"{heading}file or wait", FAINT)],
    ]
    for program in programs[: max(MIN_PROCESSES, height - len(lines) - len(rest))]:
        mark = who.WAITING if with_marks and program.key in waiting else (" " * MARK_WIDTH, PLAIN)
        mark = who.USING if with_marks and program.key in using else mark
        mark = who.CAUSING if program.key in causing else mark
        lines.append(_program_line(program, mark, name_width, free_width=width - len(heading)))
    return [*lines, *([] if programs else [[(" no process is using it", FAINT)]]), *rest]
