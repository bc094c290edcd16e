"""The table of key bindings. It defines each key's action, its line on the help page and its hints in the footer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.bench.probe.text import MODE_TITLES
from iotop_sat.sources.source import Source
from iotop_sat.ui import proposals
from iotop_sat.ui.actions import PAGE_STEPS, Actions, can_keep_sweep
from iotop_sat.ui.hints import Hint, Mode, essential_hint
from iotop_sat.ui.page import Arrows, Page
from iotop_sat.ui.pages import PAGES, page_of
from iotop_sat.ui.view import View

Action = Callable[[Actions], None]

OVERVIEW = (Mode.LIVE, Mode.PAUSED, Mode.REPLAY)
BROWSING = (*OVERVIEW, Mode.PAGE)  # the modes in which no prompt or confirmation is open
# Keys that users know from other programs, such as F10 to quit. They work, but the help page does not list them.
ALIASES = {"=": "+", "h": "?", "I": "r", "f1": "?", "f3": "/", "f4": "/", "f6": ">", "f10": "q"}
# Maps a label in the help page or the footer to the key's name, so that clicking a hint can press its key.
NAMES = {"Enter": "enter", "Esc": "escape", "Tab": "tab", "Bksp": "backspace", "space": " ", "↑": "up", "←": "left"}


class Binding(NamedTuple):
    """One key, or a group of keys that share a line on the help page."""

    label: str
    help: str | None  # None for a key that answers a prompt or confirmation, which only the footer lists
    actions: Mapping[str, Action]  # keyed by character, or by Textual's key name, such as "enter"
    hints: Sequence[Hint] = ()
    modes: Sequence[Mode] = BROWSING  # the modes in which the keys work


def _page_binding(page: Page) -> Binding:
    hints = [page.hint] if page.hint else []
    return Binding(page.key, page.help, {page.key: lambda do: do.open_page(page)}, hints)


def _if_can_load(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: words if source.loads else None


def _if_demo_has_steps(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: words if source.controls and source.controls.has_steps else None


def _if_demo_is_adjustable(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: words if source.controls and source.controls.can_be_changed else None


def _unless_demo(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: None if source.controls else words


def _stop_words(source: Source, view: View) -> str | None:
    if source.controls is None:
        return None
    return "run" if source.controls.is_stopped else "stop"


def _arrow_words(source: Source, view: View) -> str:
    return "device" if (page := page_of(view)) and page.arrows is Arrows.SELECT_DEVICE else "scroll"


def _filter_words(source: Source, view: View) -> str | None:
    return f"filter: {view.filter}" if view.filter else None


def _keep_words(source: Source, view: View) -> str | None:
    return "keep as baseline and capacity" if can_keep_sweep(source, view) else None


def _escape_words(source: Source, view: View) -> str | None:
    if source.loads and source.loads.running:
        return "stop"
    return "back" if view.page_key else "close" if view.pane else None


def _start_words(source: Source, view: View) -> str | None:
    return "start" if view.proposal and view.proposal.is_ready else None


def _directory_words(source: Source, view: View) -> str | None:
    return "another directory" if source.can_choose_directory else None


def _probe_mode_words(source: Source, view: View) -> str | None:
    modes = proposals.changeable_modes(source, view)
    if modes is None:
        return None
    return f"mode: {MODE_TITLES[modes[0]]}" if len(modes) == 1 else "mode: all"


# Listed in the order of the help page. Hint positions are mostly multiples of 10, so that new hints fit between them.
# Positions below 10 are for hints about what is happening at the moment, such as "Esc stop" during a load.
KEYS = (
    Binding(
        "↑ ↓ j k",
        "select a device, or scroll a page",
        {
            "up": lambda do: do.move(-1),
            "down": lambda do: do.move(1),
            "j": lambda do: do.move(1),
            "k": lambda do: do.move(-1),
        },
        hints=[Hint(_arrow_words, {Mode.PAGE: 10}, label="↑↓")],
    ),
    Binding(
        "Enter",
        "explain the selected device; in the demo, go on to the next step",
        {"enter": lambda do: do.enter()},
        hints=[
            Hint(_keep_words, dict.fromkeys(OVERVIEW, 2)),
            Hint(_if_demo_has_steps("next"), dict.fromkeys(BROWSING, 5)),
            Hint(_unless_demo("explain"), {Mode.LIVE: 30, Mode.PAUSED: 50, Mode.REPLAY: 70}),
        ],
    ),
    Binding(
        "Tab",
        "go to the next page; Shift-Tab goes back",
        {"tab": lambda do: do.turn_page(1), "shift+tab": lambda do: do.turn_page(-1)},
        hints=[Hint("pages", {Mode.LIVE: 65}), Hint("next page", {Mode.PAGE: 15})],
    ),
    *map(_page_binding, PAGES),
    Binding(
        "< > r",
        "sort by the previous (<) or next (>) column; r reverses the order",
        {"<": lambda do: do.change_sort(-1), ">": lambda do: do.change_sort(1), "r": lambda do: do.reverse_sort()},
        hints=[Hint("sort", {Mode.LIVE: 70}, label="<>")],
    ),
    Binding(
        "/",
        "filter by name, mount or state",
        {"/": lambda do: do.prompt.ask("filter")},
        hints=[Hint(_filter_words, dict.fromkeys(OVERVIEW, 3)), Hint("filter", {Mode.LIVE: 120})],
    ),
    Binding(
        "a",
        "show all devices: idle ones, partitions, hidden paths",
        {"a": lambda do: do.toggle_all()},
        hints=[Hint("all", {Mode.LIVE: 130})],
    ),
    Binding(
        "b",
        "capture a baseline (normal latency); in a replay, at the time shown",
        {"b": lambda do: do.take_baseline()},
        hints=[Hint("baseline", {Mode.LIVE: 40, Mode.REPLAY: 50})],
    ),
    Binding(
        "f",
        "measure fsync latency; shows what it will write, and asks first",
        {"f": lambda do: do.propose("probe")},
        hints=[Hint(_if_can_load("fsync"), {Mode.LIVE: 50})],
    ),
    Binding(
        "s",
        "sweep: raise the queue depth to find where throughput stops growing",
        {"s": lambda do: do.propose("sweep")},
        hints=[Hint(_if_can_load("sweep"), {Mode.LIVE: 60})],
    ),
    Binding(
        "t",
        "trace requests, to measure p95 and name the program and the file",
        {"t": lambda do: do.source.toggle_trace()},
        hints=[Hint(lambda source, view: "trace" if source.can_trace else None, {Mode.LIVE: 80})],
    ),
    Binding(
        "space",
        "pause the screen (sampling continues); in the demo, stop simulating",
        {" ": lambda do: do.pause()},
        hints=[
            Hint(_stop_words, {Mode.LIVE: 7}),
            Hint("pause", {Mode.LIVE: 110}),
            Hint("resume", {Mode.PAUSED: 10}),
            Hint(lambda source, view: "pause" if view.playing else "play", {Mode.REPLAY: 10}),
        ],
    ),
    Binding(
        "← →",
        f"move through history; PgUp or PgDn {PAGE_STEPS} steps, Home or End all the way",
        {
            "left": lambda do: do.playback.step(-1),
            "right": lambda do: do.playback.step(1),
            "pageup": lambda do: do.move_by_page(-1),
            "pagedown": lambda do: do.move_by_page(1),
            "home": lambda do: do.playback.go_to(0),
            "end": lambda do: do.playback.to_end(),
        },
        hints=[Hint("step", {Mode.PAUSED: 20, Mode.REPLAY: 20}, label="←→")],
    ),
    Binding(
        "n p",
        "jump to the next or previous event",
        {"n": lambda do: do.playback.to_next_event(), "p": lambda do: do.playback.to_previous_event()},
        hints=[Hint("events", {Mode.PAUSED: 30}), Hint("next event", {Mode.REPLAY: 30}, label="n")],
    ),
    Binding(
        "!",
        "jump to the worst moment",
        {"!": lambda do: do.playback.to_worst()},
        hints=[Hint("worst", {Mode.REPLAY: 5, Mode.PAUSED: 35})],
    ),
    Binding(
        "g",
        "go to a time of day",
        {"g": lambda do: do.prompt.ask("time")},
        hints=[Hint("go to", {Mode.REPLAY: 60})],
    ),
    Binding(
        "z",
        "zoom the charts out",
        {"z": lambda do: do.zoom()},
        hints=[Hint("zoom", {Mode.LIVE: 140, Mode.PAUSED: 40, Mode.REPLAY: 80})],
    ),
    Binding(
        "m",
        "switch the chart between IOPS and bytes per second",
        {"m": lambda do: do.toggle_measure()},
    ),
    Binding(
        "+ -",
        "change the interval, a replay's speed or the demo's thread count",
        {"+": lambda do: do.adjust(1), "-": lambda do: do.adjust(-1)},
        hints=[
            Hint(lambda source, view: "interval" if source.can_change_interval else None, {Mode.LIVE: 75}, label="+-"),
            Hint(_if_demo_is_adjustable("threads"), {Mode.LIVE: 10}, label="+-"),
            Hint("speed", {Mode.REPLAY: 40}, label="+-"),
        ],
    ),
    Binding(
        "Bksp d",
        "in the demo: Bksp goes back a step, d switches to the next device",
        {"backspace": lambda do: do.previous_step(), "d": lambda do: do.next_device()},
        hints=[
            Hint(_if_demo_has_steps("back"), {Mode.LIVE: 6}, label="Bksp"),
            Hint(_if_demo_is_adjustable("device"), {Mode.LIVE: 20}, label="d"),
        ],
    ),
    Binding(
        "Esc",
        "close, cancel or stop",
        {"escape": lambda do: do.back_out()},
        hints=[Hint(_escape_words, {**dict.fromkeys(OVERVIEW, 1), Mode.PAGE: 20})],
    ),
    Binding(
        "q",
        "quit (Ctrl-C also quits)",
        {"q": lambda do: do.quit()},
        hints=[essential_hint("quit", position=20)],
        modes=[*BROWSING, Mode.ASKING],
    ),
    # While a proposed load needs confirmation.
    Binding(
        "Enter",
        help=None,
        actions={"enter": lambda do: proposals.accept(do.view)},
        hints=[Hint(_start_words, {Mode.ASKING: 10})],
        modes=[Mode.ASKING],
    ),
    Binding(
        "m",
        help=None,
        actions={"m": lambda do: proposals.next_mode(do.source, do.view)},
        hints=[Hint(_probe_mode_words, {Mode.ASKING: 20})],
        modes=[Mode.ASKING],
    ),
    Binding(
        "d",
        help=None,
        actions={"d": lambda do: do.ask_for_directory()},
        hints=[Hint(_directory_words, {Mode.ASKING: 30})],
        modes=[Mode.ASKING],
    ),
    Binding(
        "Esc",
        help=None,
        actions={"escape": lambda do: proposals.decline(do.view)},
        hints=[Hint("cancel", {Mode.ASKING: 40})],
        modes=[Mode.ASKING],
    ),
    # While typing.
    Binding(
        "Enter",
        help=None,
        actions={"enter": lambda do: do.prompt.accept()},
        hints=[Hint("accept", {Mode.TYPING: 10})],
        modes=[Mode.TYPING],
    ),
    Binding(
        "Esc",
        help=None,
        actions={"escape": lambda do: do.prompt.cancel()},
        hints=[Hint("cancel", {Mode.TYPING: 20})],
        modes=[Mode.TYPING],
    ),
)


def _actions_in(mode: Mode) -> dict[str, Action]:
    return {key: action for binding in KEYS if mode in binding.modes for key, action in binding.actions.items()}


def _hints_in(mode: Mode) -> list[tuple[str, Hint]]:
    hints = [
        (hint.label or binding.label, hint) for binding in KEYS for hint in binding.hints if mode in hint.positions
    ]
    return sorted(hints, key=lambda labelled: labelled[1].positions[mode])


_ACTIONS = {mode: _actions_in(mode) for mode in Mode}
HINTS = {mode: _hints_in(mode) for mode in Mode}  # (label, hint) pairs, in footer order
BOUND = sorted({"ctrl+c", *ALIASES, *(key for binding in KEYS for key in binding.actions)})
HELP = [(binding.label, binding.help) for binding in KEYS if binding.help]


def dispatch(key: str, mode: Mode, actions: Actions) -> None:
    if key == "ctrl+c":  # the terminal does not turn Ctrl-C into SIGINT here, so it must quit in every mode
        actions.quit()
    elif action := _ACTIONS[mode].get(ALIASES.get(key, key)):
        action(actions)
    elif mode is Mode.TYPING:
        actions.prompt.edit(key)
