"""Parses terminal input into keys, clicks and pastes. After any input, a short pause resets the parser.

Textual's parser is not used because it is private, and because it is a generator that stops permanently after one
invalid key code or unterminated paste. The sequences are defined in ECMA-48 and "XTerm Control Sequences".
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, Union


class Key(NamedTuple):
    name: str  # a character, or a name such as "enter"


class Paste(NamedTuple):
    text: str


class Mouse(NamedTuple):
    action: Literal["press", "release", "wheel up", "wheel down"]  # only the left button and the wheel
    x: int  # x and y count from 0
    y: int


Input = Union[Key, Paste, Mouse]

ESCAPE_TIMEOUT_S = 0.05  # if no sequence follows an ESC byte within this time, it was the Esc key
PASTE_TIMEOUT_S = 0.25  # a paste with no end marker is treated as complete after this long without input
MAX_PASTE_CHARS = 4096  # longer pastes are truncated; no prompt needs this much

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_CTRL_C = "\x03"
_CONTROLS = {
    "\r": "enter",
    "\n": "enter",
    "\t": "tab",
    "\x7f": "backspace",
    "\b": "backspace",
    "\x1b": "escape",
    _CTRL_C: "ctrl+c",
    "\x10": "ctrl+p",
    "\x1a": "ctrl+z",
}
_BY_LETTER = {"A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end", "Z": "shift+tab"}
_BY_LETTER |= {"P": "f1", "R": "f3", "S": "f4"}
_BY_NUMBER = {"1": "home", "7": "home", "4": "end", "8": "end", "5": "pageup", "6": "pagedown"}
_BY_NUMBER |= {"11": "f1", "13": "f3", "14": "f4", "17": "f6", "21": "f10"}
_CONSOLE_F1 = "\x1b[[A"
# Matches an SGR mouse report, or the older X10 form from terminals without SGR. Beyond column 95, the X10 bytes are not
# valid UTF-8, so the report is lost.
_MOUSE = re.compile(r"\x1b\[(?:<(\d{1,3});(\d{1,5});(\d{1,5})([Mm])|M([^\x00-\x1f]{0,3}))")
_MODIFIER_BITS, _OLD_MOUSE_OFFSET, _OLD_RELEASE = 0b11100, 32, 3
_BUTTONS: dict[int, Literal["press", "wheel up", "wheel down"]] = {0: "press", 64: "wheel up", 65: "wheel down"}
_SEQUENCE = re.compile(
    r"\x1b(?:\[\[[A-E]"  # the Linux console's function keys
    r"|(?:\[(?P<numbers>[0-?]{0,64})[ -/]{0,4}|O\d?)(?P<letter>[@-~])"
    r"|[\]P][^\x00-\x1f]{0,4096}(?:\x07|\x1b\\))"  # a terminal's reply (OSC or DCS) to another program's query
)
_UNFINISHED = re.compile(
    r"\x1b(?:\[\[|\[M[^\x00-\x1f]{0,2}|\[[0-?]{0,64}[ -/]{0,4}|O\d?|[\]P][^\x00-\x1f]{0,4096}\x1b?)?\Z"
)


def _name_of(sequence: re.Match[str]) -> str | None:
    """Return the key name for an escape sequence, or None if it is unknown. Modifier parameters are ignored."""
    if sequence["letter"] == "~":
        return _BY_NUMBER.get((sequence["numbers"] or "").partition(";")[0])
    return "f1" if sequence[0] == _CONSOLE_F1 else _BY_LETTER.get(sequence["letter"])


def _mouse_of(report: re.Match[str]) -> Mouse | None:
    if report[4]:
        code, x, y, is_release = int(report[1]), int(report[2]), int(report[3]), report[4] == "m"
    elif len(report[5]) == 3:
        code, x, y = (ord(each) - _OLD_MOUSE_OFFSET for each in report[5])
        is_release = code & ~_MODIFIER_BITS == _OLD_RELEASE
    else:
        return None
    if is_release:
        return Mouse("release", x - 1, y - 1)
    action = _BUTTONS.get(code & ~_MODIFIER_BITS)
    return Mouse(action, x - 1, y - 1) if action else None


class Keyboard:
    """An incremental input parser, which buffers an incomplete escape sequence or paste between reads."""

    def __init__(self) -> None:
        self._unparsed = ""
        self._pasted: str | None = None

    @property
    def timeout_s(self) -> float | None:
        """Return the seconds without input after which to call `give_up`, or None if nothing is buffered."""
        if self._pasted is not None:
            return PASTE_TIMEOUT_S
        return ESCAPE_TIMEOUT_S if self._unparsed else None

    def feed(self, typed: str) -> list[Input]:
        text, at, found = self._unparsed + typed, 0, list[Input]()
        # An end marker with no start marker means that this text is the rest of a paste that timed out.
        if self._pasted is None and _PASTE_END in text.partition(_PASTE_START)[0]:
            self._pasted = ""
        while at < len(text):
            step = self._parse_key if self._pasted is None else self._parse_paste
            before, at = at, step(text, at, found)
            if at == before:
                break
        self._unparsed = text[at:]
        return found

    def give_up(self) -> list[Input]:
        """Reset the parser after a timeout, and return the buffered paste or lone Esc key, if there is one."""
        rest, pasted = self._unparsed, self._pasted
        self._unparsed, self._pasted = "", None
        if pasted is not None:
            return [Paste(pasted)]
        return [Key("escape")] if rest == "\x1b" else []

    def _parse_key(self, text: str, at: int, found: list[Input]) -> int:
        """Parse one key or sequence at index `at` into `found`. Return the next index, or `at` if it is incomplete."""
        if text.startswith(_PASTE_START, at):
            self._pasted = ""
            return at + len(_PASTE_START)
        if _UNFINISHED.match(text, at):
            return at
        if report := _MOUSE.match(text, at):
            found += filter(None, [_mouse_of(report)])
            return report.end()
        if sequence := _SEQUENCE.match(text, at):
            name, end = _name_of(sequence), sequence.end()
        else:
            name, end = text[at] if text[at].isprintable() else _CONTROLS.get(text[at]), at + 1
            end += text.startswith("\r\n", at)
        if name:
            found.append(Key(name))
        return end

    def _parse_paste(self, text: str, at: int, found: list[Input]) -> int:
        """Consume pasted text from index `at`, and return the next index.

        Ctrl-C ends the paste and counts as a key, because the end marker may never arrive.
        """
        ends = [index for mark in (_PASTE_END, _CTRL_C) if (index := text.find(mark, at)) >= 0]
        escape_at = text.rfind("\x1b", at)
        may_end_there = escape_at >= 0 and _PASTE_END.startswith(text[escape_at:])
        end = min(ends, default=escape_at if may_end_there else len(text))
        self._pasted = ((self._pasted or "") + text[at:end])[:MAX_PASTE_CHARS]
        if not ends:
            return end
        found.append(Paste(self._pasted))
        self._pasted = None
        if text[end] == _CTRL_C:
            found.append(Key("ctrl+c"))
            return end + 1
        return end + len(_PASTE_END)
