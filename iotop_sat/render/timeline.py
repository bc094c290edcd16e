"""Text for the timeline's entries."""

from __future__ import annotations

from iotop_sat.base.units import duration, plural, printable
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.events import Gap
from iotop_sat.data.history import HistoryRead
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.states import State
from iotop_sat.judge.timeline import (
    BaselineCaptured,
    Entry,
    LimitHeld,
    ProblemBegan,
    ProblemEnded,
    RuleFailed,
    TraceDisagrees,
)
from iotop_sat.render import times
from iotop_sat.render.device_reason import reason
from iotop_sat.render.earlier import describe_missing_history
from iotop_sat.render.impact import describe_held
from iotop_sat.render.problems import describe_problem, problem_name
from iotop_sat.render.states import role_of_kind
from iotop_sat.render.text import FAINT, PLAIN, Line, fitting_rows


def _beginning(began: ProblemBegan) -> tuple[str, str]:
    """Return the problem's name and its evidence, which are shown in different colours."""
    problem = began.problem
    launch = " (since before monitoring began)" if problem.since.at_launch else ""
    launch = " (since about then, from sysstat's archive)" if problem.archived_since else launch
    launch = " (its start is from the recorder)" if problem.recorded else launch
    return f"{problem_name(problem)}{launch}", f": {describe_problem(problem)}"


def _ending(ended: ProblemEnded) -> str:
    problem, reading = ended
    place = problem.device
    if problem.device and reading is None and problem.kind.name != "gone":
        return f"{place} is no longer listed"
    if reading is None or reading.problems or problem.kind.state is None:
        return f"{problem_name(problem)} has ended"
    if reading.state is State.UNKNOWN:
        return f"{place} can no longer be judged: {reason(reading)}"
    return f"{place} recovered, and is {reading.state.word}"


def describe_failure(failed: RuleFailed) -> str:
    return f"a bug in iosat stopped its {failed.rule} rule ({failed.error}, at {failed.place}). Please report it"


def describe_entry(entry: Entry) -> str:
    news = entry.news
    if isinstance(news, ProblemBegan):
        return "".join(_beginning(news))
    if isinstance(news, ProblemEnded):
        return _ending(news)
    if isinstance(news, LimitHeld):
        return describe_held(news.use)
    if isinstance(news, ProbeUpdate):
        return f"fsync probe of {news.device or news.directory} ended"
    if isinstance(news, SweepUpdate):
        return f"sweep of {news.device or news.directory} ended"
    if isinstance(news, BaselineCaptured):
        return f"baseline of {news.device} captured"
    if isinstance(news, TraceDisagrees):
        return f"the trace of {news.disk} disagrees with diskstats, so its p95 is estimated"
    if isinstance(news, RuleFailed):
        return describe_failure(news)
    if isinstance(news, ArchiveRead):
        span_s = max((each[-1].ended_s - each[0].began_s for each in news.devices.values() if each), default=0)
        source = "sysstat's archive" if news.source == "sysstat" else "the recorder's history"
        return f"read {duration(span_s)} of {source}, for {plural(len(news.devices), 'device')}"
    if isinstance(news, HistoryRead):
        return describe_missing_history(news, entry.onset.wall_s)
    if isinstance(news, Gap):
        cause = (
            "damaged in the file" if news.damaged else "not recorded, because the recording's disk was blocked or full"
        )
        return f"gap: {news.samples or 'some'} samples {cause}"
    return news.text


def entry_lines(entry: Entry, origin: Origin, width: int, max_rows: int) -> list[Line]:
    time = f" {times.time_of_day(entry.onset, origin)} "
    first, *rest = fitting_rows(describe_entry(entry), width - len(time), max_rows)
    what, role = "", PLAIN
    if isinstance(entry.news, ProblemBegan):
        what, role = first[: len(printable(_beginning(entry.news)[0]))], role_of_kind(entry.news.problem.kind)
    indent = " " * len(time)
    return [[(time, FAINT), (what, role), (first[len(what) :], PLAIN)], *([(indent + row, PLAIN)] for row in rest)]
