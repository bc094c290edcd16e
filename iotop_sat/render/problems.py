"""Describe a problem of any kind: where it is, since when, its evidence and what to do."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import LimitUse
from iotop_sat.judge.blame.harm import who_is_hurt
from iotop_sat.judge.causes.quota import Quota
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rules.blocked import CostLimit, Waiters
from iotop_sat.judge.rules.latency import Latency, SlowFsyncs
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.tolerances import Breach
from iotop_sat.measure.instants import Instant
from iotop_sat.render import times
from iotop_sat.render.causes import describe_cause, remedy_for
from iotop_sat.render.earlier import recorded_name
from iotop_sat.render.impact import describe_harm, describe_waiters
from iotop_sat.render.wording import Words
from iotop_sat.render.words import all_words
from iotop_sat.render.words.latency import describe_peers

DATE_NEEDED_AFTER_S = 20 * units.HOUR_S  # a time of day alone is ambiguous for anything older
OLD_KERNEL_LINE_S = 60  # an older line is quoted with its age


def words_of(problem: Problem) -> Words:
    return all_words()[problem.kind]


def _title(name: str, *also: str | None) -> str:
    known = [each for each in also if each]
    return f"{name} ({', '.join(known)})" if known else name


def device_title(reading: Reading) -> str:
    """Return a title such as "dm-0 (vg-data, /srv)": the kernel name, then the LVM or LUKS name and first mount."""
    return _title(reading.name, reading.metadata.label, *reading.metadata.mounts[:1])


def problem_title(problem: Problem) -> str:
    if problem.device:
        return _title(problem.device, problem.label, problem.mount)
    return _title(f"ZFS pool {problem.label}", problem.mount) if problem.label else problem.mount or "The machine"


def adjective(problem: Problem) -> str:
    word = words_of(problem).adjective or problem.kind.name
    return word if isinstance(word, str) else word(problem.evidence)


def problem_name(problem: Problem) -> str:
    """Return a short name such as "sda saturated"."""
    return " ".join(filter(None, (problem.device or problem.label or problem.mount, problem.kind.name)))


def split_to_fit(problems: list[Problem], rows: int) -> tuple[list[Problem], list[Problem]]:
    """Return the problems that get a row each, and the rest, which share the last of `rows` rows."""
    count = len(problems) if len(problems) <= rows else rows - 1
    return problems[:count], problems[count:]


def duration_since(since: Instant, snapshot: Snapshot) -> str:
    seconds = snapshot.clock_s - since.clock_s
    return units.duration(max(1, seconds)) if snapshot.interval_s else units.plural(round(seconds), "interval")


def since_when(since: Instant, snapshot: Snapshot) -> str:
    """Return a phrase such as "since 14:02:11 (35s)"."""
    duration = duration_since(since, snapshot)
    if since.at_launch:
        return f"since before monitoring began (at least {duration})"
    return (
        f"for {duration}" if since.wall_s is None else f"since {times.time_of_day(since, snapshot.origin)} ({duration})"
    )


def _problem_since(problem: Problem, snapshot: Snapshot) -> str:
    if problem.archived_since is None:
        return since_when(problem.since, snapshot)
    moment = times.moment_of(problem.archived_since.wall_s, snapshot.origin.utc_offset_s)
    form = "%H:%M" if snapshot.clock_s - problem.archived_since.clock_s < DATE_NEEDED_AFTER_S else "%Y-%m-%d %H:%M"
    if problem.recorded:
        when = f"{moment:{form}:%S}" if moment else "before monitoring began"
        return (
            f"since {when}{' or earlier' if problem.began_unseen else ''} ({duration_since(problem.began, snapshot)})"
        )
    return f"since {f'about {moment:{form}}' if moment else 'before monitoring began'} (from sysstat's archive)"


def next_step(problem: Problem) -> str:
    step = words_of(problem).next_step
    usual = step if isinstance(step, str) else step(problem.evidence)
    if problem.cause_evidence is None:
        return usual
    # A quota is only a guess, so its advice adds to the usual advice. A known cause replaces it.
    return (
        f"{usual} {remedy_for(problem.cause_evidence)}"
        if isinstance(problem.cause_evidence, Quota)
        else remedy_for(problem.cause_evidence)
    )


def _claim(problem: Problem) -> str:
    return words_of(problem).claim(problem.evidence)


def main_sentence(problem: Problem, snapshot: Snapshot) -> str:
    """Say what is wrong, where, since when and how badly, without a full stop."""
    title, what = problem_title(problem), adjective(problem)
    if snapshot.origin.is_since_boot:
        return f"{title} is {what}: {_claim(problem)}"
    repeats = f" {problem.occurrences} times" if problem.occurrences > 1 else ""
    opening = f"{title} has been {what}{repeats} {_problem_since(problem, snapshot)}"
    if not problem.is_resolving:
        return f"{opening}: {_claim(problem)}"
    return f"{opening}{'' if repeats else ', and may be recovering'}. Last bad sample: {_claim(problem)}"


def impact_sentences(problem: Problem) -> list[str]:
    """Say who is hurt, unless the problem's main sentence does."""
    hurt = who_is_hurt(problem.blame)
    if not hurt or problem.is_resolving or isinstance(problem.evidence, (Waiters, CostLimit, LimitUse, Breach)):
        return []
    has_new_figures = hurt[0].latency_ms and (hurt[0].breach or not isinstance(problem.evidence, SlowFsyncs))
    return [describe_harm(hurt[0]) if has_new_figures else describe_waiters(hurt)]


def detail_sentences(problem: Problem) -> list[str]:
    """Return the evidence that does not fit the main sentence, apart from the cause and the impact."""
    evidence, details = problem.evidence, words_of(problem).details
    if isinstance(problem.cause_evidence, Quota) and isinstance(evidence, Latency):
        evidence = evidence._replace(ceiling=None)  # the cause already gives the flat rate
    first = problem.recorded.culprits[:1] if problem.recorded else ()
    named = {each.name for each in problem.blame.causing} if problem.blame else set()
    began_with = [f"It began with {recorded_name(each)}" for each in first if each.name not in named]
    return [*(details(evidence) if details else ()), *began_with]


def kernel_log_sentences(problem: Problem) -> list[str]:
    line = problem.kernel_line
    if line is None:
        return []
    age = f" {units.duration(line.age_s)} ago" if line.age_s >= OLD_KERNEL_LINE_S else ""
    text = line.text.rstrip(".")
    return [f'The kernel logged "{text}"{age}']


def other_disks_sentences(problem: Problem) -> list[str]:
    if not problem.together:
        return []
    others = f"{units.plural(len(problem.together), 'other disk')} ({describe_peers(problem.together)})"
    if problem.since.at_launch:
        return [f"{others} have the same problem, so they may share a cause"]
    return [f"{others} got the same problem at the same time, so look at what they share"]


def further_sentences(problem: Problem) -> list[str]:
    """Return all of the evidence that follows the main sentence, without full stops."""
    # If a program's new load has run into a quota, the program is the cause and the quota is only further evidence.
    lead = "Also," if problem.cause in ("process", "writeback") else "Cause:"
    cause = [f"{lead} {describe_cause(problem.cause_evidence)}"] if problem.cause_evidence else []
    details = [*impact_sentences(problem), *detail_sentences(problem)]
    return [*other_disks_sentences(problem), *cause, *details, *kernel_log_sentences(problem)]


def describe_problem(problem: Problem) -> str:
    """Return all of a problem's evidence, for text that already says where and when."""
    opening = f"last bad sample: {_claim(problem)}" if problem.is_resolving else _claim(problem)
    repeats = [f"It has happened {problem.occurrences} times so far"] if problem.occurrences > 1 else []
    return ". ".join([opening, *repeats, *further_sentences(problem)])


def brief_evidence(problem: Problem) -> str:
    """Return the evidence without the cause and the impact."""
    return ". ".join([_claim(problem), *other_disks_sentences(problem), *detail_sentences(problem)])


def problem_line(problem: Problem) -> str:
    """Return the place, the kind and the evidence: "sda (/data) stalled: 4 requests are in flight ..."."""
    name = f"{problem_title(problem)} {problem.kind.name}" if problem.device else problem_name(problem)
    return f"{name}: {describe_problem(problem)}"
