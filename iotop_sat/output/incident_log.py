"""Turns the recorder's live verdicts into `Incident` records."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from iotop_sat.base.units import MINUTE_S
from iotop_sat.data.history import Culprit, Incident, IncidentsNoted
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.blame.harm import who_is_hurt
from iotop_sat.judge.blame.program import Blame
from iotop_sat.judge.episodes import Episode, Episodes
from iotop_sat.judge.problem import Problem, Severity
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.output.as_json import problem_object
from iotop_sat.render.impact import describe_harm, describe_waiters
from iotop_sat.render.problems import adjective, brief_evidence, problem_title
from iotop_sat.render.top_lines import cause_of

REMEMBERED_S = 10 * MINUTE_S  # after its end, in case an alert that another one was hiding comes back
MAX_NAMES = 8


def _at_its_worst(episode: Episode) -> Problem:
    """Return the worst problem, with the best evidence of blame. Processes are not always known at the worst moment."""
    worst = episode.worst._replace(is_resolving=False, remedies=episode.remedies or episode.worst.remedies)
    has_all_blame = worst.blame and (worst.blame.causing or not episode.culprit) and who_is_hurt(worst.blame)
    if has_all_blame or episode.blame is None:
        return worst
    is_explained = episode.culprit and not worst.cause_evidence and worst.kind.delays_programs
    cause = ("writeback" if episode.blame.is_writeback else "process") if is_explained else worst.cause
    return worst._replace(blame=episode.blame, cause=cause)


def _incident(key: str, episode: Episode, origin: Origin, identities: Mapping[str, str | None]) -> Incident:
    worst = _at_its_worst(episode)
    hurt = who_is_hurt(worst.blame)
    causing = (worst.blame or Blame([], [])).causing[:MAX_NAMES]
    return Incident(
        id=key,
        kind=worst.kind.name,
        family=worst.key[0],
        began_s=episode.began.wall_s or 0,
        last_s=episode.end.wall_s or 0,
        seconds=max(0.0, round(episode.seconds, 3)),
        worst_s=(episode.worst_at or episode.end).wall_s or 0,
        title=problem_title(worst),
        what=" or ".join(map(adjective, (worst, *episode.other_kinds))),
        at_worst=brief_evidence(worst),
        is_over=episode.ended,
        began_unseen=episode.began_unseen,
        is_critical=worst.kind.severity is Severity.CRITICAL,
        devices=worst.devices,
        identities=tuple(map(identities.get, worst.devices)),
        mount=worst.mount,
        subject=worst.subject,
        excess_depth=max(0.0, worst.excess_depth or 0),
        impact=worst.impact and max(0.0, worst.impact),
        occurrences=worst.occurrences,
        culprits=tuple(Culprit(each.name, each.pid, each.role, each.unit, each.container) for each in causing),
        victims=tuple(each.name for each in hurt[:MAX_NAMES]),
        cause=cause_of(worst),
        harm=(describe_harm(hurt[0]) if hurt[0].latency_ms else describe_waiters(hurt)) if hurt else None,
        problem_json=json.dumps(problem_object(worst, origin), separators=(",", ":")),
    )


def _continued(before: Incident, now: Incident) -> Incident:
    """Join the two parts of an incident that spans a restart of the recorder, keeping the worse moment."""
    if before.excess_depth <= now.excess_depth or not before.problem_json:
        return now
    whole = ("last_s", "seconds", "is_over", "impact", "occurrences")
    return before._replace(**{field: getattr(now, field) for field in whole}, is_cut_short=False, devices_now=())


class IncidentLog:
    """Follows the incidents of one run, and reports those that have changed."""

    def __init__(self, run: str) -> None:
        self.identities: dict[str, str | None] = {}  # by device
        self._run = run
        self._held: tuple[tuple[str, str], ...] = ()
        self._episodes = Episodes()
        # The id that each was last reported with, and whether it had ended by then.
        self._noted: dict[Episode, tuple[str, bool]] = {}
        self._recorded: dict[int, Incident] = {}  # the earlier part of each incident that began before this run

    def follow(self, problems: Sequence[Problem], snapshot: Snapshot) -> None:
        self._episodes.follow(problems, snapshot)
        self._recorded.update((each.incident, each.recorded) for each in problems if each.recorded)

    def take_changes(self, snapshot: Snapshot) -> IncidentsNoted | None:
        """Return the incidents that are under way, and those that have ended since the last call."""
        before, self._noted, incidents = self._noted, {}, []
        for episode in self._episodes.all:
            recorded = self._recorded.get(episode.worst.incident)
            key = recorded.id if recorded else f"{self._run}-{episode.worst.incident}"
            self._noted[episode] = key, episode.ended
            if before.get(episode) != (key, True) or not episode.ended:
                incident = _incident(key, episode, snapshot.origin, self.identities)
                incidents.append(_continued(recorded, incident) if recorded else incident)
        withdrawn = {key for key, _ in before.values()} - {key for key, _ in self._noted.values()}
        self._episodes.forget_ended_before(snapshot.clock_s - REMEMBERED_S)
        self._noted = {episode: self._noted[episode] for episode in self._episodes.all}
        was_held, self._held = self._held, tuple((each.evidence.cgroup, each.evidence.device) for each in snapshot.held)
        has_changes = incidents or withdrawn or self._held != was_held
        return IncidentsNoted(tuple(incidents), tuple(sorted(withdrawn)), self._held) if has_changes else None
