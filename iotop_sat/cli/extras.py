"""What the commands that write a page or metrics have in common."""

from __future__ import annotations

import importlib.util
import os
import stat

from iotop_sat.base.errors import IosatError


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise IosatError(f"this needs {' and '.join(missing)}; install iosat with its extra, as `iosat[{extra}]`")


_HEAD_BYTES = 200  # enough to tell what kind of file it is


def replaceable_path(path: str, beginnings: tuple[bytes, ...], kind: str) -> str:
    """The real path of an output file, unless writing it would destroy something of another kind."""
    real = os.path.realpath(path)
    if not os.access(os.path.dirname(real), os.W_OK | os.X_OK):
        raise IosatError(f"cannot write {path}: its folder is missing or read-only; choose another")
    if os.path.exists(real):
        if not stat.S_ISREG(os.stat(real).st_mode):
            raise IosatError(f"{path} is not an ordinary file; choose another name")
        with open(real, "rb") as file:
            head = file.read(_HEAD_BYTES).lstrip().lower()
        if head and not head.startswith(beginnings):
            raise IosatError(f"{path} exists and is not {kind}; choose another name, or remove it")
    return real
