"""The verdict on a whole recording or log: as a paragraph for the report, and as a list for `--summary`."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.base import units
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.assessment import Conclusion
from iotop_sat.judge.blame.program import Program
from iotop_sat.judge.episodes import Episode
from iotop_sat.judge.review import ReviewResult, UnknownTime
from iotop_sat.judge.states import State
from iotop_sat.render import times, who
from iotop_sat.render.actions import plain_action_lines, specific_actions
from iotop_sat.render.device_reason import brief_reason, reason
from iotop_sat.render.elsewhere import LABEL, describe_lead
from iotop_sat.render.headline import SINCE_BOOT, headline
from iotop_sat.render.impact import describe_held, describe_recovery, notable_fsync_lines
from iotop_sat.render.owners import in_owner
from iotop_sat.render.problems import adjective, describe_problem, device_title, problem_name, problem_title
from iotop_sat.render.timeline import describe_failure

MAX_IN_A_PARAGRAPH = 3  # problems, besides the worst
# These keep the summary to one screen: problems described in full, and then lines for the rest.
MAX_DESCRIBED, MAX_GROUPS = 5, 6


def length_of(episode: Episode) -> str:
    began_s, end_s = episode.began.wall_s, episode.end.wall_s
    if began_s is None:
        length = units.plural(max(1, round(episode.seconds)), "interval")
    else:
        length = units.duration(max(1, episode.seconds))
    length = length if episode.ended and not episode.began_unseen else f"{length} or more"
    has_gap = began_s is not None and end_s is not None and end_s - began_s > 2 * episode.seconds + units.MINUTE_S
    return f"{length}, not counting a gap in the log" if has_gap else length


def at_its_worst(episode: Episode) -> str:
    return describe_problem(episode.worst._replace(occurrences=1, is_resolving=False))


def _what_and_when(episode: Episode, origin: Origin) -> str:
    kinds = " or ".join(map(adjective, (episode.worst, *episode.other_kinds)))
    what = f"{problem_title(episode.worst)} was {kinds}"
    if origin.is_since_boot:
        return what
    repeats = f", {episode.worst.occurrences} times" if episode.worst.occurrences > 1 else ""
    return f"{what} from {times.utc(episode.began, origin)} for {length_of(episode)}{repeats}"


def culprit_title(culprit: Program) -> str:
    return who.program_name(culprit) + in_owner(culprit.container, culprit.unit)


def _worst_episode(episodes: Sequence[Episode], origin: Origin) -> str:
    episode, *others = episodes
    sentence = f"{_what_and_when(episode, origin)}. At its worst, {at_its_worst(episode)}."
    if episode.culprit:
        sentence += f" The main cause was {culprit_title(episode.culprit)}."
    if others:
        sentence += "".join(f" Also, {_what_and_when(each, origin)}." for each in others[:MAX_IN_A_PARAGRAPH])
    if len(others) > MAX_IN_A_PARAGRAPH:
        sentence += f" {units.plural(len(others) - MAX_IN_A_PARAGRAPH, 'more problem')} had less impact."
    return sentence


def _describe_unknown_time(doubt: UnknownTime, origin: Origin) -> str:
    return (
        f"{device_title(doubt.reading)} could not be judged for {units.duration(doubt.seconds)}. "
        f"At {times.utc(doubt.at, origin)}, {reason(doubt.reading)}."
    )


def _without_episodes(outcome: ReviewResult) -> str:
    origin = outcome.last.origin
    if origin.is_since_boot:
        return headline(outcome.assessment, outcome.last)
    if outcome.failed_rule:
        return f"No alert was raised, but {describe_failure(outcome.failed_rule)}."
    if outcome.doubt:
        return f"No alert was raised, but {_describe_unknown_time(outcome.doubt, origin)}"
    if outcome.state is not State.OK:
        return f"No alert was raised. At the end: {headline(outcome.assessment, outcome.last)}"
    if near_miss := outcome.near_miss:
        where = f"at {times.utc(near_miss.at, origin)}, on {device_title(near_miss.reading)}"
        return f"No alert was raised. The worst moment was {where}: {brief_reason(near_miss.reading)}."
    if outcome.assessment.conclusion is Conclusion.BOTTLENECK:
        return headline(outcome.assessment, outcome.last)
    return "The disks were not the problem: no alert was raised."


def conclusion(outcome: ReviewResult) -> str:
    origin = outcome.last.origin
    if not outcome.episodes:
        return _without_episodes(outcome)
    sentence = (SINCE_BOOT if origin.is_since_boot else "") + _worst_episode(outcome.episodes, origin)
    return f"{sentence} {_describe_unknown_time(outcome.doubt, origin)}" if outcome.doubt else sentence


def other_findings(outcome: ReviewResult) -> list[str]:
    """Return a line for each finding that is no alert: intended limits, other resources, and the slowest fsync."""
    origin = outcome.last.origin
    return [
        *(f"Intended: {describe_held(use)}" for use in outcome.held),
        *(f"{LABEL}, at {times.utc(at, origin)}: {describe_lead(lead, origin)}" for lead, at in outcome.leads),
        *notable_fsync_lines(outcome.slowest_fsyncs, origin),
    ]


def _episode_lines(number: int, episode: Episode, origin: Origin) -> list[str]:
    when = f", at {times.utc(episode.worst_at, origin)}" if episode.worst_at and not origin.is_since_boot else ""
    lines = [f"At its worst{when}: {at_its_worst(episode)}"]
    lines += who.plain_blame_lines(episode.blame) if episode.blame else []
    lines += plain_action_lines(specific_actions(episode.remedies[:1], origin), "Suggested at the time")
    lines += [f"Afterwards: {describe_recovery(episode.recovery)}"] if episode.recovery else []
    return ["", f"{number}. {_what_and_when(episode, origin)}", *(f"   {line}" for line in lines)]


def _grouped(episodes: Sequence[Episode], left_out: int, origin: Origin) -> list[str]:
    groups: dict[str, list[Episode]] = {}
    for episode in episodes:
        groups.setdefault(problem_name(episode.worst), []).append(episode)
    lines = []
    for name, (worst, *others) in list(groups.items())[:MAX_GROUPS]:
        repeats = f"{units.plural(len(others) + 1, 'time')}, the worst " if others else ""
        lines.append(f"Also {name}: {repeats}from {times.utc(worst.began, origin)} for {length_of(worst)}")
    rest = left_out + sum(map(len, list(groups.values())[MAX_GROUPS:]))
    return ["", *lines, *([f"And {rest} more."] if rest else [])] if lines else []


def outcome_lines(outcome: ReviewResult, name: str, is_in_part: bool = False) -> list[str]:
    last, origin, episodes = outcome.last, outcome.last.origin, outcome.episodes
    span = "" if last.wall_s is None else f", {times.utc(outcome.began, origin)} to {times.utc(last.now, origin)}"
    host = f"{origin.host or 'an unnamed host'}{' (SIMULATED)' if origin.simulated else ''}"
    lines = [f"iosat on {name}: {host}, {units.plural(last.tick + 1, 'interval')}{span}"]
    if is_in_part and not episodes and outcome.state is State.OK:
        return [*lines, "UNKNOWN: No alert was raised in what could be read."]
    if not episodes:
        return [*lines, f"{outcome.state.name}: {conclusion(outcome)}", *other_findings(outcome)]
    count = units.plural(len(episodes) + outcome.episodes_left_out, "problem")
    order = ", worst first" if len(episodes) > 1 else ""
    word = outcome.state.name if outcome.state.is_alarm else episodes[0].worst.kind.name.upper()
    lines.append(f"{word}: {SINCE_BOOT if origin.is_since_boot else ''}{count}{order}.")
    for number, episode in enumerate(episodes[:MAX_DESCRIBED], 1):
        lines += _episode_lines(number, episode, origin)
    lines += _grouped(episodes[MAX_DESCRIBED:], outcome.episodes_left_out, origin)
    lines += ["", *findings] if (findings := other_findings(outcome)) else []
    return [*lines, "", _describe_unknown_time(outcome.doubt, origin)] if outcome.doubt else lines
