"""The table of key bindings: each key's action, its line in the help and the palette, and its hints in the footer."""

from __future__ import annotations

import functools
import string
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from iotop_sat.bench.probe.findings import MODE_TITLES
from iotop_sat.sources.source import Source
from iotop_sat.ui import proposals
from iotop_sat.ui.actions import PAGE_STEPS, Actions, can_keep_sweep
from iotop_sat.ui.hints import Hint, Mode, essential_hint
from iotop_sat.ui.page import Page
from iotop_sat.ui.pages import PAGES, page_of
from iotop_sat.ui.view import View

Action = Callable[[Actions], None]

OVERVIEW = (Mode.LIVE, Mode.PAUSED, Mode.REPLAY)
BROWSING = (*OVERVIEW, Mode.PAGE)  # the modes in which no prompt or dialog is open
READING = (*BROWSING, Mode.DIALOG)
# Keys that users know from other programs, such as F10 to quit. They work, but the help does not list them.
ALIASES = {"=": "+", "h": "?", "I": "r", "f1": "?", "f3": "/", "f4": "/", "f6": ">", "f10": "q"}
# Maps a label in the help or the footer to the key's name, so that clicking a hint can press its key.
NAMES = {"Enter": "enter", "Esc": "escape", "Tab": "tab", "Bksp": "backspace", "Ctrl-P": "ctrl+p"}
NAMES |= {"space": " ", "↑": "up", "←": "left"}


class Help(NamedTuple):
    """What a key does with each kind of source. An empty text leaves the key out of the help."""

    live: str = ""
    replay: str = ""
    demo: str = ""

    def for_source(self, source: Source) -> str:
        return self.demo if source.controls else self.live if source.loads else self.replay


class Binding(NamedTuple):
    """One key, or a group of keys that share a line in the help."""

    label: str
    help: str | Help | None  # None for a key that answers a prompt or confirmation, which only the footer lists
    actions: Mapping[str, Action]  # keyed by character, or by Textual's key name, such as "enter"
    hints: Sequence[Hint] = ()
    modes: Sequence[Mode] = BROWSING  # the modes in which the keys work


def _page_binding(page: Page) -> Binding:
    hints = [Hint("processes", {Mode.LIVE: 35, Mode.REPLAY: 90})] if page.arrows == "process" else []
    return Binding(page.key, page.help, {page.key: lambda do: do.toggle_page(page.name)}, hints)


def _unless_replay(words: str) -> Help:
    return Help(live=words, demo=words)


def _except_in_demo(words: str, demo: str = "") -> Help:
    return Help(words, words, demo)


def _if_live(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: words if source.loads and not source.controls else None


def _if_demo(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: words if source.controls else None


def _if_demo_is_adjustable(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: words if source.controls and source.controls.can_be_changed else None


def _unless_demo(words: str) -> Callable[[Source, View], str | None]:
    return lambda source, view: None if source.controls else words


def _stop_words(source: Source, view: View) -> str | None:
    if source.controls is None:
        return None
    return "run" if source.controls.is_stopped else "stop"


def _page_arrows(view: View) -> str:
    return "incident" if view.incidents else page_of(view).arrows


def _arrow_words(source: Source, view: View) -> str:
    return ("chapter" if view.dialog == "chapters" else "scroll") if view.dialog else _page_arrows(view)


def _filter_words(source: Source, view: View) -> str | None:
    return f"filter: {view.filter}" if view.filter else None


def _keep_words(source: Source, view: View) -> str | None:
    return "keep as baseline and capacity" if can_keep_sweep(source, view) else None


def _escape_words(source: Source, view: View) -> str | None:
    if source.loads and source.loads.running:
        return "stop"
    if view.can_go_back and not (view.dialog or page_of(view).key):
        return "back to now"
    return "close" if view.dialog else "back" if page_of(view).key else "close" if view.pane else None


def _start_words(source: Source, view: View) -> str | None:
    return "start" if view.proposal and view.proposal.is_ready else None


def _directory_words(source: Source, view: View) -> str | None:
    return "another directory" if source.can_choose_directory else None


def _probe_mode_words(source: Source, view: View) -> str | None:
    modes = proposals.changeable_modes(source, view)
    if modes is None:
        return None
    return "mode: all" if len(modes) == len(MODE_TITLES) else f"mode: {', '.join(MODE_TITLES[each] for each in modes)}"


# Listed in the order of the help. Hint positions are mostly multiples of 10, so that new hints fit between them.
# Positions below 10 are for hints about what is happening at the moment, such as "Esc stop" during a load.
KEYS = (
    Binding(
        "Enter",
        _except_in_demo("open the selected disk's details, or an earlier incident", "go on to the next step"),
        {"enter": lambda do: do.enter()},
        hints=[
            Hint(_keep_words, dict.fromkeys(OVERVIEW, 2)),
            Hint(_if_demo("next"), dict.fromkeys(BROWSING, 5)),
            Hint(lambda source, view: "start" if view.dialog == "chapters" else None, {Mode.DIALOG: 15}),
            Hint(lambda source, view: "go to it" if view.incidents else None, {Mode.PAGE: 11}),
            Hint(_unless_demo("details"), {Mode.LIVE: 30, Mode.PAUSED: 50, Mode.REPLAY: 70}),
        ],
        modes=READING,
    ),
    Binding(
        "Bksp",
        Help(demo="go back a step"),
        {"backspace": lambda do: do.previous_step()},
        hints=[Hint(_if_demo_is_adjustable("back"), {Mode.LIVE: 6})],
    ),
    Binding(
        "M",
        Help(demo="open the menu of chapters"),
        {"M": lambda do: do.open_menu()},
        hints=[Hint(_if_demo("chapters"), {Mode.LIVE: 7})],
        modes=READING,
    ),
    Binding(
        "P",
        Help(demo="projector: show only the caption and the picture"),
        {"P": lambda do: do.toggle_projector()},
        hints=[Hint(_if_demo("projector"), {Mode.LIVE: 8})],
    ),
    Binding(
        "↑ ↓ j k",
        "select a disk or a process, or scroll",
        {
            "up": lambda do: do.move(-1),
            "down": lambda do: do.move(1),
            "j": lambda do: do.move(1),
            "k": lambda do: do.move(-1),
        },
        hints=[Hint(_arrow_words, {Mode.PAGE: 10, Mode.DIALOG: 10, Mode.LIVE: 65}, label="↑↓")],
        modes=READING,
    ),
    Binding(
        "d",
        _except_in_demo("select the next disk, on any tab", "move the load to the next disk"),
        {"d": lambda do: do.next_device()},
        hints=[Hint(_if_demo_is_adjustable("disk"), {Mode.LIVE: 20}), Hint(_unless_demo("next disk"), {Mode.PAGE: 18})],
    ),
    Binding(
        "Tab",
        "go to the next tab; Shift-Tab goes back",
        {"tab": lambda do: do.turn_page(1), "shift+tab": lambda do: do.turn_page(-1)},
        hints=[Hint("next tab", {Mode.LIVE: 68, Mode.PAGE: 30})],
    ),
    *(_page_binding(page) for page in PAGES if page.key),
    Binding(
        "< > r",
        "sort by the previous or the next column; r reverses",
        {"<": lambda do: do.change_sort(-1), ">": lambda do: do.change_sort(1), "r": lambda do: do.change_sort(0)},
        hints=[
            Hint("sort", {Mode.LIVE: 70}, label="<>"),
            Hint(lambda source, view: "sort" if page_of(view).arrows == "process" else None, {Mode.PAGE: 12}, "<>"),
        ],
    ),
    Binding(
        "/",
        "filter the disks by name, mount or state",
        {"/": lambda do: do.prompt.ask("filter")},
        hints=[Hint(_filter_words, dict.fromkeys(OVERVIEW, 3)), Hint("filter", {Mode.LIVE: 120})],
    ),
    Binding("a", "show all devices: idle ones, partitions, hidden paths", {"a": lambda do: do.toggle_all()}),
    Binding(
        "c",
        "copy a summary to the terminal's clipboard, and show it",
        {"c": lambda do: do.copy_summary()},
        hints=[Hint("copy", {Mode.LIVE: 55, Mode.PAUSED: 60, Mode.REPLAY: 100, Mode.PAGE: 40})],
    ),
    Binding(
        "1 2 3 …",
        _except_in_demo("say what kind of disk it is, when the verdict asks", "answer the quiz, or choose a chapter"),
        {digit: functools.partial(Actions.choose, digit=digit) for digit in string.digits},
        modes=READING,
    ),
    Binding(
        "b",
        Help("capture the selected disk's baseline", "take the baseline from the time shown", "capture a baseline"),
        {"b": lambda do: do.take_baseline()},
        hints=[Hint(_unless_demo("baseline"), {Mode.LIVE: 40, Mode.REPLAY: 50})],
    ),
    Binding(
        "f",
        _unless_replay("measure fsync latency, after showing what it will write"),
        {"f": lambda do: do.propose("probe")},
        hints=[Hint(_if_live("fsync probe"), {Mode.LIVE: 50})],
    ),
    Binding(
        "s",
        _unless_replay("sweep: raise the queue depth until throughput stops growing"),
        {"s": lambda do: do.propose("sweep")},
        hints=[Hint(lambda source, view: "sweep" if source.loads else None, {Mode.LIVE: 60})],
    ),
    Binding(
        "t",
        _unless_replay("switch tracing, which measures p95 and names the file"),
        {"t": lambda do: do.source.toggle_trace()},
        hints=[Hint(lambda source, view: "trace" if source.can_trace else None, {Mode.LIVE: 130})],
    ),
    Binding(
        "space",
        Help("pause the screen, while sampling goes on", "play or pause", "stop the simulation, or run it"),
        {" ": lambda do: do.pause()},
        hints=[
            Hint(_stop_words, {Mode.LIVE: 25}),
            Hint("pause", {Mode.LIVE: 110}),
            Hint("resume", {Mode.PAUSED: 10}),
            Hint(lambda source, view: "pause" if view.playing else "play", {Mode.REPLAY: 10}),
        ],
    ),
    Binding(
        "← →",
        "step through history; Home and End go all the way",
        {
            "left": lambda do: do.playback.step(-1),
            "right": lambda do: do.playback.step(1),
            "home": lambda do: do.playback.go_to(0),
            "end": lambda do: do.playback.to_end(),
        },
        hints=[Hint("step", {Mode.PAUSED: 20, Mode.REPLAY: 20}, label="←→")],
    ),
    Binding(
        "PgUp PgDn",
        f"take {PAGE_STEPS} steps through history, or scroll by a page",
        {"pageup": lambda do: do.move_by_page(-1), "pagedown": lambda do: do.move_by_page(1)},
        modes=READING,
    ),
    Binding(
        "n p",
        _except_in_demo("jump to the next or the previous event"),
        {"n": lambda do: do.playback.to_next_event(), "p": lambda do: do.playback.to_previous_event()},
        hints=[Hint("events", {Mode.PAUSED: 30}), Hint("next event", {Mode.REPLAY: 30}, label="n")],
    ),
    Binding(
        "!",
        _except_in_demo("jump to the worst moment"),
        {"!": lambda do: do.playback.to_worst()},
        hints=[Hint("worst", {Mode.REPLAY: 5, Mode.PAUSED: 35})],
    ),
    Binding(
        "g",
        _except_in_demo("go to a time, in the recorder's history too"),
        {"g": lambda do: do.prompt.ask("time")},
        hints=[Hint("go to", {Mode.REPLAY: 60})],
    ),
    Binding(
        "z",
        "zoom the charts out",
        {"z": lambda do: do.zoom()},
        hints=[Hint("zoom", {Mode.LIVE: 140, Mode.PAUSED: 40, Mode.REPLAY: 80})],
    ),
    Binding("m", "switch throughput between IOPS and bytes per second", {"m": lambda do: do.toggle_measure()}),
    Binding(
        "+ -",
        Help("lengthen or shorten the interval", "play faster or slower", "add or remove threads"),
        {"+": lambda do: do.adjust(1), "-": lambda do: do.adjust(-1)},
        hints=[
            Hint(lambda source, view: "interval" if source.can_change_interval else None, {Mode.LIVE: 150}, label="+-"),
            Hint(_if_demo_is_adjustable("threads"), {Mode.LIVE: 10}, label="+-"),
            Hint("speed", {Mode.REPLAY: 40}, label="+-"),
        ],
    ),
    Binding(
        "T",
        "switch to the next theme, and remember it",
        {"T": lambda do: do.next_theme()},
        hints=[Hint("theme", {Mode.LIVE: 125})],
    ),
    Binding(
        "Ctrl-P",
        "search all commands",
        {"ctrl+p": lambda do: do.host.open_palette()},
        hints=[Hint("commands", {Mode.LIVE: 58, Mode.REPLAY: 110, Mode.PAGE: 50})],
    ),
    Binding(
        "?",
        "show the help",
        {"?": lambda do: do.toggle_dialog("help")},
        hints=[essential_hint("help", position=10, unless=(Mode.ASKING,))],
        modes=READING,
    ),
    Binding(
        "Esc",
        "close, cancel or stop",
        {"escape": lambda do: do.back_out()},
        hints=[Hint(_escape_words, {**dict.fromkeys(OVERVIEW, 1), Mode.PAGE: 20, Mode.DIALOG: 20})],
        modes=READING,
    ),
    Binding(
        "q",
        "quit",
        {"q": lambda do: do.quit()},
        hints=[essential_hint("quit", position=20)],
        modes=[*READING, Mode.ASKING],
    ),
    # While a proposed load needs confirmation.
    Binding(
        "Enter",
        help=None,
        actions={"enter": lambda do: do.proposals.accept()},
        hints=[Hint(_start_words, {Mode.ASKING: 10})],
        modes=[Mode.ASKING],
    ),
    Binding(
        "m",
        help=None,
        actions={"m": lambda do: do.proposals.next_mode()},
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
        actions={"escape": lambda do: do.proposals.decline()},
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


def help_for(source: Source) -> list[tuple[str, str]]:
    """Return (label, meaning) for each binding that is of use with this source."""
    meanings = (
        (each.label, each.help.for_source(source) if isinstance(each.help, Help) else each.help) for each in KEYS
    )
    return [(label, meaning) for label, meaning in meanings if meaning]


def commands_for(source: Source) -> list[tuple[str, str]]:
    """Return (key, meaning) for the palette, which lists the bindings that are one character."""
    return [(label, meaning) for label, meaning in help_for(source) if len(label) == 1]


def dispatch(key: str, mode: Mode, actions: Actions) -> None:
    if key == "ctrl+c":  # the terminal does not turn Ctrl-C into SIGINT here, so it must quit in every mode
        actions.quit()
    elif action := _ACTIONS[mode].get(ALIASES.get(key, key)):
        action(actions)
    elif mode is Mode.TYPING:
        actions.prompt.edit(key)
