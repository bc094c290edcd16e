"""Plug-in discovery, so that adding a rule or a collector means adding one file and editing no list."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any


def discover_in_modules(package: str, name: str) -> list[Any]:
    """Import every module of `package` and return each module's attribute `name`, sorted by module name."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [getattr(importlib.import_module(f"{package}.{module.name}"), name) for module in modules]
