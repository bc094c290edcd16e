"""Any problem in words, whatever its kind.

The role that a state or a kind of problem is shown in.
"""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.causes.quota import Quota
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rules.latency import Commits, Latency
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant
from iotop_sat.render import times
from iotop_sat.render.causes import describe_cause, remedy_for
from iotop_sat.render.text import CRITICAL, FAINT, GOOD, NOTICE, PLAIN, WARNING
from iotop_sat.render.wording import Words
from iotop_sat.render.words import words_by_kind
from iotop_sat.render.words.latency import describe_peers


def words_of(problem: Problem) -> Words:
    return words_by_kind()[problem.kind.name]


def _title(name: str, *also: str | None) -> str:
    known = [each for each in also if each]
    return f"{name} ({', '.join(known)})" if known else name


def device_title(reading: Reading) -> str:
    """The kernel's name, with the friendly one and the first mount."""
    return _title(reading.name, reading.metadata.label, *reading.metadata.mounts[:1])


def problem_title(problem: Problem) -> str:
    return _title(problem.device, problem.label, problem.mount) if problem.device else problem.mount or "The machine"


def adjective(problem: Problem) -> str:
    return words_of(problem).adjective or problem.kind.name


def problem_name(problem: Problem) -> str:
    """Its kind, after the device or mount that has it."""
    return " ".join(filter(None, (problem.device or problem.mount, problem.kind.name)))


def length_since(since: Instant, snapshot: Snapshot) -> str:
    seconds = snapshot.clock_s - since.clock_s
    return units.duration(max(1, seconds)) if snapshot.interval_s else units.plural(round(seconds), "interval")


def lasted(since: Instant, snapshot: Snapshot) -> str:
    length = length_since(since, snapshot)
    return f"for {length} or more (already so at launch)" if since.at_launch else f"for {length}"


def archived_onset(since: Instant, now: Instant, origin: Origin) -> str:
    moment = times.moment_of(since.wall_s, origin.utc_offset_s)
    form = "%H:%M" if now.clock_s - since.clock_s < UNMISTAKABLE_S else "%Y-%m-%d %H:%M"
    return f"since about {moment:{form}}, by sysstat" if moment else "since before launch, by sysstat"


def lasting(problem: Problem, snapshot: Snapshot) -> str:
    """For the end of its main clause."""
    if snapshot.origin.is_since_boot:
        return ""
    if problem.archived_since:
        return f", {archived_onset(problem.archived_since, snapshot.now, snapshot.origin)}"
    return f", {lasted(problem.since, snapshot)}"


UNMISTAKABLE_S = 20 * units.HOUR_S  # ago, for a time with no date
OLD_LINE_S = 60


def _without_ceiling(problem: Problem) -> object:
    """A quota has told of it already."""
    is_told = isinstance(problem.because, Quota) and isinstance(problem.evidence, Latency)
    return problem.evidence._replace(ceiling=None) if is_told else problem.evidence


def next_step(problem: Problem) -> str:
    step = words_of(problem).next_step
    usual = step if isinstance(step, str) else step(problem.evidence)
    if problem.because is None:
        return usual
    return (
        f"{usual} {remedy_for(problem.because)}" if isinstance(problem.because, Quota) else remedy_for(problem.because)
    )


def describe_effect(problem: Problem, aside: str = "") -> str:
    """What is wrong, and how badly. `aside` is put at the end of its main clause."""
    words = words_of(problem)
    claim = words.claim(problem.evidence)
    if problem.occurrences > 1:
        when = "the last time" if problem.is_resolving else "now"
        clauses = [f"{problem.occurrences} times so far{aside}", f"{when}, {claim}"]
    elif problem.is_resolving:
        clauses = [f"it may be ending{aside}", f"a moment ago, {claim}"]
    else:
        clauses = [claim + aside]
    commit_ms = problem.blame.commit_ms if problem.blame else None
    if commit_ms is not None and not (problem.is_resolving or isinstance(problem.evidence, Commits)):
        clauses.append(f"commits take {units.latency(commit_ms)}")
    return "; ".join(clauses)


def details_of(problem: Problem) -> list[str]:
    details = words_of(problem).details
    return list(details(_without_ceiling(problem))) if details else []


def kernel_words(problem: Problem) -> list[str]:
    line = problem.kernel_line
    if line is None:
        return []
    age = f", {units.duration(line.age_s)} ago" if line.age_s >= OLD_LINE_S else ""
    return [f'the kernel said{age}: "{line.text}"']


def describe_together(problem: Problem) -> list[str]:
    if not problem.together:
        return []
    others = f"{units.plural(len(problem.together), 'other disk')} ({describe_peers(problem.together)})"
    if problem.since.at_launch:
        return [f"{others} have the same problem, so they may share a cause"]
    return [f"{others} got the same problem at the same time, so look at what they share"]


def describe_problem(problem: Problem, aside: str = "") -> str:
    """One sentence with all of the evidence."""
    cause = describe_cause(problem.because) if problem.because else []
    return "; ".join(
        [
            describe_effect(problem, aside),
            *describe_together(problem),
            *cause,
            *details_of(problem),
            *kernel_words(problem),
        ]
    )


def problem_line(problem: Problem) -> str:
    """Where, what, and the evidence."""
    name = f"{problem_title(problem)} {problem.kind.name}" if problem.device else problem_name(problem)
    return f"{name}: {describe_problem(problem)}"


_STATE_ROLES = {
    State.IDLE: FAINT,
    State.OK: GOOD,
    State.UNKNOWN: PLAIN,
    State.BUSY: NOTICE,
    State.FAILING: CRITICAL,
    State.STALLED: CRITICAL,
}


def role_of_state(state: State) -> str:
    return _STATE_ROLES.get(state, WARNING)


def role_of_kind(kind: Kind) -> str:
    return CRITICAL if kind.severity is Severity.CRITICAL else WARNING
