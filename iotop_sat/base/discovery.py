"""Finding what the modules of a package offer, so that adding one means adding one file and editing no list."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any


def offered_by(package: str, name: str) -> list[Any]:
    """What each module of a package holds under `name`, in the order of the modules' names."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [getattr(importlib.import_module(f"{package}.{module.name}"), name) for module in modules]
