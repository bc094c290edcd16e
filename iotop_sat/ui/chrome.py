"""The lines above and below the body of the screen."""

from __future__ import annotations

import functools

from iotop_sat.base import units
from iotop_sat.judge.reading import Onset
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render import text, times
from iotop_sat.render.explain_page import system_figures
from iotop_sat.render.headline import Verdict
from iotop_sat.render.probe import MODE_TITLES
from iotop_sat.render.text import CHART, FAINT, KEY, NOTICE, PLAIN, STATE_ROLES, STRONG, WARNING, Line
from iotop_sat.sources.source import Source
from iotop_sat.ui.view import Proposal, View

_TYPING = {"filter": "filter", "time": "go to (HH:MM or HH:MM:SS)", "directory": "directory"}
Hints = list[tuple[str, str]]


def _mode(source: Source, view: View, snapshot: Snapshot) -> tuple[str, str]:
    latest = source.history.latest or snapshot
    if source.plays:
        doing = f"x{view.speed}" if view.playing else "paused"
        return (f"{source.label} {doing} {snapshot.tick + 1}/{latest.tick + 1}{'+' * (not source.complete)}", NOTICE)
    if view.cursor is not None:
        behind_s = latest.clock_s - snapshot.clock_s
        return "SIMULATED " * snapshot.origin.simulated + "PAUSED" + f" -{units.duration(behind_s)}" * (
            behind_s > 0
        ), NOTICE
    label = source.label + " traced" * source.tracing + " ended" * source.complete
    return label, NOTICE if snapshot.origin.simulated else STRONG


def header(source: Source, view: View, snapshot: Snapshot, width: int) -> Line:
    now = times.time_of_day(Onset(snapshot.clock_s, snapshot.wall_s), snapshot.origin)
    mode, role = _mode(source, view, snapshot)
    line = [
        (" iosat ", STRONG),
        (f"{text.clipped(snapshot.origin.host or '', max(12, width // 6))}  {now}".lstrip(), PLAIN),
    ]
    room, shown = width - text.line_width(line) - len(mode) - 2, ""
    for figure in (f"io load {units.queue(snapshot.io_load)}", *system_figures(snapshot)):
        if len(longer := f"{shown}  {figure}") <= room:
            shown = longer
    return text.ends([*line, (shown, PLAIN)], [(f"{mode} ", role)], width)


def verdict_lines(found: Verdict, width: int) -> list[Line]:
    word, role = f" {found.state.name} ", STATE_ROLES[found.state]
    body_role = role if found.state.is_alarm else PLAIN
    (first,), *rest = text.wrapped(f"{word} {found.sentence}", width, indent="")
    second, third = [line[0][0] for line in rest[:1]], [line[0][0] for line in rest[1:]]
    # The second row is kept even when empty, so that the table seldom moves.
    more = [" ".join(second), *([" ".join(third)] if third else [])]
    return [
        [(word, f"badge-{role}"), (first[0][len(word) :], body_role)],
        *([(row and f" {row}", body_role)] for row in more),
    ]


def caption_lines(source: Source, width: int) -> list[Line]:
    if source.controls is None:
        return []
    what, narration = source.controls.caption()
    return [text.rule(what, width, "simulated"), *text.wrapped(narration, width, KEY)]


def _proposal_lines(proposal: Proposal, width: int) -> list[Line]:
    preface = text.wrapped(proposal.preface, width) if proposal.preface else []
    title = {"probe": "fsync probe", "sweep": "sweep", "baseline": "baseline"}[proposal.kind]
    if proposal.offer:
        body = text.wrapped(proposal.offer.description, width, NOTICE)
    else:
        body = text.wrapped(
            proposal.error or "Looking for a writable directory…", width, WARNING if proposal.error else FAINT
        )
    return [text.rule(f"{title} on {proposal.target}", width), *preface, *body]


def message_lines(view: View, snapshot: Snapshot, width: int) -> list[Line]:
    """Whatever is asking for the user's attention, just above the keys."""
    lines = _proposal_lines(view.proposal, width) if view.proposal else []
    capture = snapshot.capture
    if capture and not capture.done:
        done = round(20 * capture.progress)
        lines.append(
            [
                (f" capturing a baseline for {capture.device} ", NOTICE),
                ("█" * done + "░" * (20 - done), CHART),
                (f" {capture.progress:.0%}", PLAIN),
            ]
        )
    if view.notice:
        lines += text.wrapped(view.notice, width, NOTICE)
    if view.typing:
        lines.append([(f" {_TYPING[view.typing]}: ", KEY), (view.typed[-max(1, width - 32) :], PLAIN), ("█", FAINT)])
    return lines


def _hints(source: Source, view: View) -> Hints:
    loads, proposal = source.loads, view.proposal
    if view.typing:
        return [("Enter", "accept"), ("Esc", "cancel")]
    if proposal:
        mode = MODE_TITLES[proposal.modes[0]] if len(proposal.modes) == 1 else "all"
        choices = [("m", f"mode: {mode}")] * (proposal.kind == "probe") + [("d", "another directory")]
        return [("Enter", "start")] * bool(proposal.offer) + choices * (source.controls is None) + [("Esc", "cancel")]
    if view.page:
        return [("↑↓", "scroll"), ("Esc", "back")]
    hints = [("Esc", "stop")] if loads and loads.running else [("Esc", "close")] if view.pane else []
    if loads and loads.keepable and view.pane == "sweep":
        hints.append(("Enter", "keep as baseline and capacity"))
    if view.filter:
        hints.append(("/", f"filter: {view.filter}"))
    if source.plays:
        hints += [("space", "pause" if view.playing else "play"), ("←→", "step"), ("n", "next event"), ("+-", "speed")]
        return [*hints, ("b", "baseline"), ("g", "go to"), ("e", "explain"), ("z", "zoom"), ("w", "who"), ("c", "copy")]
    if view.cursor is not None:
        return [
            *hints,
            ("space", "resume"),
            ("←→", "step"),
            ("n p", "events"),
            ("z", "zoom"),
            ("e", "explain"),
            ("c", "copy"),
        ]
    hints += [("+-", "threads"), ("d", "device"), ("Enter", "next")] * bool(source.controls)
    hints += [("b", "baseline"), *[("f", "fsync"), ("s", "sweep")] * bool(loads), ("w", "who")]
    return [
        *hints,
        *[("t", "trace")] * source.can_trace,
        ("e", "explain"),
        ("c", "copy"),
        ("space", "pause"),
        ("/", "filter"),
        ("a", "all"),
        ("z", "zoom"),
    ]


@functools.lru_cache(maxsize=1)
def _fitted_hints(hints: tuple[tuple[str, str], ...], always: tuple[tuple[str, str], ...], width: int) -> Line:
    kept: Hints = []
    for hint in hints:
        if sum(len(key) + len(meaning) + 3 for key, meaning in (*kept, hint, *always)) <= width + 1:
            kept.append(hint)
    line = []
    for key, meaning in (*kept, *always):
        line += [(f" {key}", KEY), (f" {meaning} " if meaning else "", FAINT)]
    return line


def footer(source: Source, view: View, width: int) -> Line:
    return _fitted_hints(tuple(_hints(source, view)), () if view.typing else (("?", "help"), ("q", "")), width)
