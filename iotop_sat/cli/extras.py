"""What the commands that write a page or metrics have in common."""

from __future__ import annotations

import importlib.util
import os

from iotop_sat.base.errors import IosatError
from iotop_sat.storage.folder import place_of


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise IosatError(f"this needs {' and '.join(missing)}; install iosat with its extra, as `iosat[{extra}]`")


_HEAD_BYTES = 200  # enough to tell what kind of file it is


def check_replaceable(path: str, beginnings: tuple[bytes, ...], kind: str) -> None:
    """Raises IosatError if an output file cannot be written, or writing it would destroy something of another kind."""
    try:
        with place_of(path) as (folder, name):
            if not os.access(".", os.W_OK | os.X_OK, dir_fd=folder.descriptor):
                raise IosatError(f"cannot write {path}: its folder is read-only; choose another")
            if folder.replaceable(name) is None:
                return
            with open(folder.open(name, os.O_RDONLY), "rb") as file:
                head = file.read(_HEAD_BYTES).lstrip().lower()
    except FileNotFoundError:
        raise IosatError(f"cannot write {path}: its folder is missing; make it, or choose another") from None
    except OSError as error:
        raise IosatError(f"cannot write {path}: {error.strerror}; choose another name") from None
    if head and not head.startswith(beginnings):
        raise IosatError(f"{path} exists and is not {kind}; choose another name, or remove it")
