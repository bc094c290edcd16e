"""The themes. Each gives the stylesheet its variables, and each role of text its style."""

from __future__ import annotations

import functools
from typing import NamedTuple

from rich.color import Color
from rich.style import Style
from textual.theme import BUILTIN_THEMES, Theme

from iotop_sat.render import text

TERMINAL = "terminal"  # the terminal's own 16 colours and background
NO_COLOUR = "no-colour"


class _Colours(NamedTuple):
    """Colours are given as Rich names them."""

    background: str
    plain: str
    strong: str
    faint: str
    frame: str
    accent: str
    chart: str
    selection: str
    good: str
    busy: str
    doubtful: str
    pending: str
    alert: str


def _of_256(**numbers: int) -> _Colours:
    """Use xterm's fixed palette, which looks the same on every terminal, and takes fewer bytes than true colour."""
    return _Colours(**{name: f"color({number})" for name, number in numbers.items()})


# fmt: off
_FIXED = {
    "dark": _of_256(
        background=234, plain=252, strong=231, faint=246, frame=240, accent=111, chart=68, selection=24,
        good=77, busy=44, doubtful=176, pending=220, alert=203,
    ),
    "light": _of_256(
        background=231, plain=235, strong=16, faint=242, frame=247, accent=25, chart=68, selection=153,
        good=28, busy=23, doubtful=90, pending=94, alert=160,
    ),
    "high-contrast": _of_256(
        background=16, plain=231, strong=231, faint=253, frame=231, accent=153, chart=111, selection=19,
        good=46, busy=51, doubtful=213, pending=226, alert=210,
    ),
}
_ANSI = _Colours(
    background="default", plain="default", strong="default", faint="default", frame="default", accent="default",
    chart="bright_blue", selection="default", good="green", busy="cyan", doubtful="magenta", pending="yellow",
    alert="bright_red",
)
# fmt: on
_WHITE_BADGES = {"bright_red": "red", "magenta": "magenta"}  # their backgrounds; the other badges have black text


def _css(colour: str) -> str:
    return Color.parse(colour).get_truecolor().hex if colour.startswith("color(") else f"ansi_{colour}"


def textual_themes() -> list[Theme]:
    themes = []
    for name, colours in {**_FIXED, TERMINAL: _ANSI, NO_COLOUR: _ANSI}.items():
        css, is_ansi = _Colours(*map(_css, colours)), colours is _ANSI
        variables = {role: getattr(css, role) for role in ("strong", "faint", "frame", "selection", "busy", "doubtful")}
        variables |= {"good": css.good, "pending": css.pending, "alert": css.alert, "key": css.accent}
        variables |= {
            "faint-style": "dim" if is_ansi else "none",
            "selection-style": "bold reverse" if is_ansi else "bold",
        }
        variables |= {"block-cursor-background": css.selection, "block-cursor-foreground": css.strong}
        variables["block-cursor-text-style"] = variables["selection-style"]
        variables["backdrop"] = "transparent" if is_ansi else f"{css.background} 55%"
        themes.append(
            Theme(
                name,
                primary=css.accent,
                foreground=css.plain,
                background=css.background,
                surface=css.background,
                panel=css.background,
                dark=name != "light",
                ansi=is_ansi,
                variables=BUILTIN_THEMES["ansi-dark"].variables | variables,
            )
        )
    return themes


def _badge(colour: str, theme: str) -> Style:
    if theme in _FIXED:
        return Style(color=_FIXED[theme].background, bgcolor=colour, bold=True)
    if theme == NO_COLOUR or colour == "default":
        return Style(reverse=True, bold=True)
    if colour in _WHITE_BADGES:
        return Style(color="bright_white", bgcolor=_WHITE_BADGES[colour], bold=True)
    return Style(color="black", bgcolor=colour)  # not bold, which makes black grey on many terminals


@functools.cache
def role_styles(theme: str) -> dict[str, Style]:
    colours, is_fixed = _FIXED.get(theme, _ANSI), theme in _FIXED
    by_role = {
        text.PLAIN: colours.plain,
        text.FAINT: colours.faint,
        text.STRONG: colours.strong,
        text.KEY: colours.accent,
        text.NOTICE: colours.accent,
        text.CHART: colours.chart,
        text.GOOD: colours.good,
        text.BUSY: colours.busy,
        text.DOUBTFUL: colours.doubtful,
        text.PENDING: colours.pending,
        **dict.fromkeys((text.ALARMING, text.WARNING, text.CRITICAL), colours.alert),
    }
    styles = {}
    for role, colour in by_role.items():
        styles[role] = style = Style(
            color=None if colour == "default" else colour,
            bgcolor=colours.background if is_fixed else None,
            bold=role in (text.STRONG, text.KEY, text.WARNING, text.CRITICAL) or None,
            dim=(role == text.FAINT and not is_fixed) or None,
        )
        styles[text.badge(role)], styles[text.inverse(role)] = _badge(colour, theme), style + Style(reverse=True)
    selected = (
        Style(color=colours.strong, bgcolor=colours.selection, bold=True) if is_fixed else _badge("default", theme)
    )
    return styles | {text.SELECTED: selected}
