"""Scores the judge's verdicts on one recording against its ground truth."""

import itertools
from collections import Counter
from typing import NamedTuple

from iotop_sat.judge.assessment import assess
from iotop_sat.judge.engine import Engine
from iotop_sat.judge.scope import Scope
from iotop_sat.render.who import name_with_role
from tests.corpus import entries
from tests.corpus.variants import VARIANTS, interval_of

ALL_CLEAR = ("ok", "idle")
MIN_RIGHT_SHARE = 0.8  # of a phase's samples, after its grace period
MAX_STATE_CHANGES = 1  # within a phase, after its grace period
JITTER_S = 0.3

FALSE_ALL_CLEAR, FALSE_ALARM, VICTIM_BLAMED = WORST_FAULTS = ("false all-clear", "false alarm", "victim blamed")


class Verdict(NamedTuple):
    at_s: float
    state: str
    problems: tuple
    leads: tuple


class Score(NamedTuple):
    faults: list  # each begins with its kind, and then a colon
    detected_after_s: list  # for each incident that was found
    changes: int
    samples: int  # that were scored

    def has(self, kind):
        return any(fault.startswith(kind) for fault in self.faults)


def verdicts_on(samples):
    assessed = ((snapshot, assess(snapshot, Scope())) for snapshot in Engine().run(samples))
    return [Verdict(snapshot.clock_s, each.state.word, each.problems, each.leads) for snapshot, each in assessed]


def culprits_of(problem):
    return [name_with_role(program) for program in problem.blame.causing] if problem.blame else []


def score(samples, truth):
    verdicts, interval_s = verdicts_on(samples), interval_of(samples)
    faults, detected_after_s, changes, scored = [], [], 0, 0
    for phase in truth.phases:
        start_s = max(0, phase.from_s)
        # A change can come just after a sample began, and that sample then shows little of it.
        settled_s = start_s + phase.grace_s + (interval_s - 1 if start_s else 0)
        during = [each for each in verdicts if start_s + JITTER_S < each.at_s <= phase.until_s + JITTER_S]
        settled = [each for each in during if each.at_s >= settled_s - JITTER_S]
        states = [state for state, _ in itertools.groupby(each.state.replace("idle", "ok") for each in settled)]
        changes, scored = changes + max(0, len(states) - 1), scored + len(settled)
        if len(states) - 1 > MAX_STATE_CHANGES:
            faults.append(f"flickers: {' '.join(states[:8])}")
        if phase.kinds:
            faults += _faults_in_incident(phase, settled)
            detected_after_s += [each.at_s - start_s for each in during if _right_problem(each, phase)][:1]
        else:
            faults += _faults_in_health(phase, settled if start_s > 1 else during, settled)
    problems = (problem for each in verdicts if each.at_s <= truth.phases[-1].until_s for problem in each.problems)
    if blamed := {name for problem in problems for name in culprits_of(problem)} & set(truth.victims):
        faults.append(f"{VICTIM_BLAMED}: {', '.join(sorted(blamed))}")
    return Score(faults, detected_after_s, changes, scored)


def scores_of(name):
    """Return the entry's score in each variant, omitting variants that leave no sample to score."""
    replays = ((variant, change(*entries.load(name))) for variant, change in VARIANTS.items())
    scores = {variant: score(samples, truth) for variant, (samples, truth) in replays if samples[1:] and truth.phases}
    return {variant: each for variant, each in scores.items() if each.samples}


def _faults_in_health(phase, verdicts, settled):
    if kinds := Counter(problem.kind.name for each in verdicts for problem in each.problems):
        yield f"{FALSE_ALARM}: {dict(kinds)} from {phase.from_s} s"
    led = sum(any(lead.kind == phase.lead for lead in each.leads) for each in settled)
    if phase.lead and led < MIN_RIGHT_SHARE * len(settled):
        yield f"no lead: {phase.lead} in {led} of {len(settled)} samples from {phase.from_s} s"
    if phase.provable and (unknown := sum(each.state == "unknown" for each in settled)):
        yield f"needlessly unknown: {unknown} of {len(settled)} samples from {phase.from_s} s"


def _right_problem(verdict, phase):
    placed = (each for each in verdict.problems if not phase.devices or each.device in phase.devices)
    return next((problem for problem in placed if problem.kind.name in phase.kinds), None)


def _faults_in_incident(phase, verdicts):
    where = f"of {len(verdicts)} samples from {phase.from_s} s"
    if cleared := sum(each.state in ALL_CLEAR and not each.problems for each in verdicts):
        yield f"{FALSE_ALL_CLEAR}: {cleared} {where}"
    right = list(filter(None, (_right_problem(each, phase) for each in verdicts)))
    if phase.provable and len(right) < MIN_RIGHT_SHARE * len(verdicts):
        got = Counter(f"{each.state} {[(p.kind.name, p.device) for p in each.problems]}" for each in verdicts)
        yield f"missed: {'/'.join(phase.kinds)} in {len(right)} {where}, and mostly {got.most_common(1)[0][0]}"
    named = sum(not set(phase.culprits).isdisjoint(culprits_of(problem)[:1]) for problem in right)
    if phase.culprits and named < MIN_RIGHT_SHARE * len(right):
        yield f"culprit not named: {'/'.join(phase.culprits)} in {named} {where}"
    if phase.causes and (found := sum(problem.cause in phase.causes for problem in right)) < MIN_RIGHT_SHARE * len(
        right
    ):
        yield f"wrong cause: {'/'.join(phase.causes)} in {found} {where}"
