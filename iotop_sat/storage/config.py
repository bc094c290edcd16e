"""The configuration files: default options, the classes of devices, and what is expected on this host."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_args

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.base.units import DAY_S, KIB
from iotop_sat.data.settings import THEMES, DeclaredClass, Settings
from iotop_sat.storage.folder import open_directory, replace_file

SYSTEM_FILE = "/etc/iosat.toml"
MAX_BYTES = 256 * KIB
TIMEOUT_S, SAVE_TIMEOUT_S = 1.0, 5.0
MIN_INTERVAL_S = 0.05


class Config(NamedTuple):
    options: dict[str, Any]
    settings: Settings = Settings()
    notices: tuple[str, ...] = ()


class _Choice(NamedTuple):
    is_valid: Callable[[Any], bool]
    described: str


def _listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} or {last}"


def _names(example: str) -> _Choice:
    def is_valid(value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(each, str) and each for each in value)

    return _Choice(is_valid, f'a list of names in quotes, such as ["{example}"]')


_SWITCH = _Choice(lambda value: isinstance(value, bool), "true or false")
_CLASS = _Choice(
    lambda value: value in get_args(DeclaredClass), _listed(f'"{each}"' for each in get_args(DeclaredClass))
)
_SECONDS = _Choice(
    lambda value: type(value) in (int, float) and MIN_INTERVAL_S <= value <= DAY_S,
    f"a number of seconds from {MIN_INTERVAL_S} to {DAY_S}",
)
# The keys of each section. In [classes], any key is valid: it names devices.
_SECTIONS: dict[str, dict[str, _Choice]] = {
    "options": {
        "interval": _SECONDS,
        "class": _CLASS,
        "theme": _Choice(lambda value: value in THEMES, _listed(f'"{each}"' for each in THEMES)),
        **dict.fromkeys(("trace", "drive-health", "all", "ascii", "mouse"), _SWITCH),
    },
    "classes": {},
    "expected": {"hidden": _names("loop*"), "full": _names("/srv/cache"), "limits": _names("backup.service")},
}


def config_paths() -> list[str]:
    """Return the files to read. A later one overrides an earlier one."""
    if (named := os.environ.get("IOSAT_CONFIG")) is not None:
        return [named] if named else []
    base = os.environ.get("XDG_CONFIG_HOME", "")
    return [
        SYSTEM_FILE,
        os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.config"), "iosat/config.toml"),
    ]


def _read_all() -> dict[str, bytes | OSError]:
    """Return each file's content, or why it cannot be read. This can block on a hung disk."""
    found: dict[str, bytes | OSError] = {}
    for path in config_paths():
        try:
            with open(path, "rb") as file:
                found[path] = file.read(MAX_BYTES + 1)
        except OSError as error:
            # A service account's home may be missing, or closed to it.
            if os.path.lexists(path) or path == os.environ.get("IOSAT_CONFIG"):
                found[path] = error
    return found


def _line_of(text: str, section: str, key: str | None) -> int:
    """Return the number of the line that has a section's key, or the section itself. tomllib does not keep it."""

    def start_of(name: str, after: int) -> int:
        found = re.compile(rf"""(?m)^[^#\n]*?(?<![\w-]){re.escape(name)}["']?[ \t]*[=.\]]""").search(text, after)
        return found.start() if found else after

    position = start_of(section, 0)
    return 1 + text.count("\n", 0, position if key is None else start_of(key, position))


def _mistakes(document: dict[str, Any]) -> Iterable[tuple[str, str | None, str]]:
    """Yield (section, key, message) for each entry that is not valid."""
    for section, entries in document.items():
        if section not in _SECTIONS or not isinstance(entries, dict):
            home = next((name for name, keys in _SECTIONS.items() if section in keys), None)
            sections = _listed(f"[{name}]" for name in _SECTIONS)
            yield (
                section,
                None,
                f"{section} belongs under [{home}]" if home else f"{section} is not a section; use {sections}",
            )
            continue
        for key, value in entries.items():
            choice = _CLASS if section == "classes" else _SECTIONS[section].get(key)
            if choice is None:
                yield section, key, f"[{section}] has no key called {key}; use {_listed(_SECTIONS[section])}"
            elif not choice.is_valid(value):
                yield section, key, f"{key} must be {choice.described}"
            elif section == "classes" or key == "hidden":
                names = [key] if section == "classes" else value
                for path in (each for each in names if each.startswith("/") and not each.startswith("/dev/")):
                    yield section, key, f"{path} is not a device; use a name such as sda or vg-data, as `lsblk` shows"


def parse(path: str, content: bytes) -> dict[str, Any]:
    """Return the file's sections, or raise IosatError with the line of its first mistake."""
    if sys.version_info >= (3, 11):  # imported here, so that a host with no configuration does not pay for it
        import tomllib
    else:
        import tomli as tomllib

    if len(content) > MAX_BYTES:
        raise IosatError(f"{path} is over {MAX_BYTES // KIB}K, which is too large for a configuration; check the path")
    try:
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = 1 + content.count(b"\n", 0, error.start)
        raise IosatError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise IosatError(
            f'{path} is not valid TOML: {error}; write each line as `key = "text"` or `[section]`'
        ) from None
    for section, key, message in _mistakes(document):
        raise IosatError(f"{path}, line {_line_of(text, section, key)}: {message}")
    return document


def _merged(config: Config, document: dict[str, Any]) -> Config:
    old, expected = config.settings, document.get("expected", {})
    settings = Settings(
        classes=(*old.classes, *document.get("classes", {}).items()),
        hidden=(*old.hidden, *expected.get("hidden", ())),
        full=(*old.full, *(mount.rstrip("/") or "/" for mount in expected.get("full", ()))),
        limits=(*old.limits, *expected.get("limits", ())),
    )
    return Config(config.options | document.get("options", {}), settings)


def load_config() -> Config:
    """Read and merge the files. If their disk does not answer, go on without them, as iosat is then needed most."""
    try:
        files = timed_calls.call(_read_all, TIMEOUT_S, "reading it", kill_when_done=True)
    except OutOfResourcesError:  # the monitor hits the same limit, and reports it
        return Config({})
    except IosatError as error:
        return Config({}, notices=(f"any configuration file is ignored: {error}",))
    documents = []
    for path, content in files.items():
        if isinstance(content, OSError):
            raise IosatError(f"cannot read {path}: {content.strerror}; fix that, or set IOSAT_CONFIG= to read no file")
        documents.append(parse(path, content))
    return functools.reduce(_merged, documents, Config({}))


def _write_theme(path: str, theme: str) -> None:
    """Change one key, and keep the rest of the file as it is, comments included. This can block on a hung disk."""
    import tomlkit

    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        content = b""
    parse(path, content)
    document = tomlkit.parse(content.decode("utf-8-sig"))
    document.setdefault("options", {})["theme"] = theme
    with open_directory(os.path.dirname(os.path.abspath(path)), new_mode=0o700):
        replace_file(path, tomlkit.dumps(document).encode())


def save_theme(theme: str) -> str:
    """Save the theme in the user's file, and return its path. Raise IosatError or OSError if that fails."""
    paths = config_paths()
    if not paths:
        raise IosatError("IOSAT_CONFIG is empty, so there is no configuration file")
    timed_calls.call(lambda: _write_theme(paths[-1], theme), SAVE_TIMEOUT_S, f"writing {paths[-1]}")
    return paths[-1]
