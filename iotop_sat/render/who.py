"""One line for each program that causes a problem, and for each that waits because of it."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import SpaceUser
from iotop_sat.data.history import Culprit
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.render.owners import cgroup_title
from iotop_sat.render.text import (
    FAINT,
    NOTICE,
    PLAIN,
    WARNING,
    Line,
    Span,
    left,
    line_width,
    shortened,
    tail_of,
    width_of,
)
from iotop_sat.render.wait_sites import waits_for

MENTIONED_SHARE = 0.1  # reads or writes that make up less of a program's bytes than this are left out
MAX_PROCESSES = 3  # in plain text, so that a summary fits one screen
CAUSING: Span = (" CAUSING", WARNING)
WAITING: Span = (" WAITING", NOTICE)
USING: Span = (" USING  ", PLAIN)


def name_with_role(program: Program | Culprit) -> str:
    return f"{program.name}: {program.role}" if program.role else program.name


def program_name(program: Program) -> str:
    if not program.name:
        return "(unknown)"
    if program.pid is not None:
        return f"{name_with_role(program)}[{program.pid}]"
    return f"{program.name} (short-lived, from {program.parent})" if program.parent else f"{program.name} (several)"


def share_text(program: Program) -> str:
    if program.share is None:
        return units.UNKNOWN
    return ("" if program.is_traced else "~") + units.percent(100 * program.share)


def _throughputs(program: Program) -> list[str]:
    rates = ((program.read_bytes_per_s, "read"), (program.write_bytes_per_s, "written"))
    min_bytes_per_s = MENTIONED_SHARE * program.moved_bytes_per_s
    return [f"{units.throughput(rate)} {verb}" for rate, verb in rates if rate and rate >= min_bytes_per_s]


def describe_space_use(user: SpaceUser, file: str) -> str:
    """Return a clause whose subject is the process. `file` is how to refer to its file."""
    size = units.size(user.size_bytes)
    if user.is_deleted:
        return f"holds {size} in the deleted file {file}".rstrip()
    if not user.grown_bytes:
        return f"has {size} open for writing in {file}".rstrip()
    growth = f"{units.size(user.grown_bytes)} since space ran short"
    return f"{'wrote' if user.descriptor is None else 'has written'} {growth}, to {file}".rstrip()


def describe_load(program: Program) -> str:
    """Describe the load that a culprit or a heavy user puts on the disk."""
    if program.space:
        return describe_space_use(program.space, "")
    if program.share is None and not program.moved_bytes_per_s and not program.fills_log:
        return "load unknown" + (", device unknown" if program.is_device_unknown else "")
    if program.fills_log:
        return "fills the write-ahead log that clients must flush"
    return ", ".join([f"{share_text(program)} of disk time", *_throughputs(program)])


def describe_wait(program: Program) -> str:
    """Describe what a victim waits for, and for how long."""
    threads = program.blocked_threads
    shows_fsync_p95 = program.waits_in == "sync" and program.sync_p95_ms is not None
    site = waits_for(program.waits_in) or ("blocked on I/O" if threads else "its requests")
    parts = [] if shows_fsync_p95 else [site]
    if program.is_device_unknown:
        parts.append("device unknown")
    if threads > 1:
        parts.append(f"{threads} threads")
    if program.sync_p95_ms is not None:
        parts.append(f"fsync p95 {units.latency(program.sync_p95_ms)}")
    elif program.latency_p95_ms is not None:
        parts.append(f"p95 {units.latency(program.latency_p95_ms)}")
    return ", ".join(parts)


def file_of(program: Program) -> str | None:
    through = "through writeback" if program.writeback else None
    thread = f"from its {program.thread} threads" if program.thread else None
    return ", ".join(filter(None, (program.file, through, thread))) or None


def _owner_of(program: Program) -> str:
    owner = "kernel" if program.kernel_thread else program.container or program.unit or program.user or ""
    is_inferred = program.is_device_inferred and not program.is_device_unknown
    return f"{owner} (device inferred)".strip() if is_inferred else owner


def what_root_adds(hidden: int) -> str:
    processes = "1 process" if hidden == 1 else f"{hidden} processes"
    return f"the I/O of {processes} is hidden from this user, so run iosat as root"


def why_no_culprit(blame: Blame) -> str | None:
    """Say why no culprit can be named, if that is known."""
    if blame.hidden:
        return what_root_adds(blame.hidden)
    if not blame.is_writeback or blame.causing:
        return None
    if blame.is_traced:
        return "the load is writeback of pages that were dirtied before tracing began"
    return "the load is writeback of dirty pages. Run as root to see who writes them"


NAME_WIDTH = 23
MIN_FILE_WIDTH = 12


def _line(mark: Span, name: str, what: str, owner: str) -> Line:
    return [mark, (f"  {left(name, max(NAME_WIDTH, width_of(name)))} {what}  ", PLAIN), (owner, FAINT)]


def _within(line: Line, width: int) -> Line:
    """If the line is too wide, drop the program's owner, and then its last figures."""
    if line_width(line) <= width or len(line) == 1:
        return line
    mark, (figures, role), *_ = line
    return [mark, (shortened(figures.rstrip(), width - width_of(mark[0])), role)]


def _load_line(label: Span, program: Program, width: int) -> Line:
    """If the line is too wide, drop the owner and the rates first. Then cut the start of the file's path."""
    mark, figures, owner = _line(label, program_name(program), describe_load(program), _owner_of(program))
    has_share = not (program.fills_log or program.space) and program.share is not None
    if program.file and has_share and width_of(mark[0] + figures[0] + program.file) > width:
        mark, figures, owner = _line(label, program_name(program), share_text(program), _owner_of(program))
    free_width = width - width_of(mark[0] + figures[0])
    if program.file is None or free_width < MIN_FILE_WIDTH:
        return [mark, figures, owner]
    file = tail_of(program.file, free_width)
    return [
        mark,
        figures,
        (file, PLAIN),
        (f"  {owner[0]}" if width_of(f"{file}  {owner[0]}") <= free_width else "", FAINT),
    ]


def blame_lines(blame: Blame, most: int, width: int) -> list[Line]:
    """List up to `most` culprits or heavy users, and as many victims. The first of each comes first."""
    causes = [_load_line(CAUSING, each, width) for each in blame.causing[:most]]
    if cgroup := blame.cgroup:
        title = cgroup_title(cgroup.path, cgroup.container)
        causes.append(_line(CAUSING, title, units.throughput(cgroup.moved_bytes_per_s), ""))
    causes += [_load_line(USING, each, width) for each in blame.users[: most - len(causes)]]
    waits = [_line(WAITING, program_name(each), describe_wait(each), _owner_of(each)) for each in blame.waiting[:most]]
    notes: list[Line] = [[(f" {note}", FAINT)]] if (note := why_no_culprit(blame)) else []
    lines = causes[:1] + waits[:1] + notes + causes[1:] + waits[1:]
    return [_within(line, width) for line in lines] or [
        [(" no visible process is causing this or waiting for it", FAINT)]
    ]


def _plain_load(program: Program) -> str:
    inferred = "device inferred" if program.is_device_inferred and not program.is_device_unknown else None
    load = (
        [describe_space_use(program.space, program.space.file)]
        if program.space
        else [describe_load(program), file_of(program)]
    )
    return f"{program_name(program)}: {', '.join(filter(None, (*load, program.container or program.unit, inferred)))}"


def plain_blame_lines(blame: Blame) -> list[str]:
    lines = [f"Causing: {_plain_load(each)}" for each in blame.causing[:MAX_PROCESSES]]
    lines += [f"Causing: {cgroup_title(blame.cgroup.path, blame.cgroup.container)}"] if blame.cgroup else []
    lines += [f"Using: {_plain_load(each)}" for each in blame.users[:MAX_PROCESSES]]
    for each in blame.waiting[:MAX_PROCESSES]:
        lines.append(f"Waiting: {program_name(each)}: {', '.join(filter(None, (describe_wait(each), each.container)))}")
    return lines
