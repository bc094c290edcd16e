"""The collectors. Each module exports one, named COLLECTOR. docs/internals/extending.md says how to add one."""

from __future__ import annotations

import functools
from typing import Any

from iotop_sat.base.discovery import discover_in_modules
from iotop_sat.collect.collector import Collector


@functools.cache
def all_collectors() -> list[Collector[Any]]:
    return discover_in_modules(__name__, "COLLECTOR")
