"""The collectors. Each module exports one, named COLLECTOR. docs/architecture.md says how to add one."""

from __future__ import annotations

import functools
from typing import Any

from iotop_sat.base.discovery import offered_by
from iotop_sat.collect.collector import Collector


@functools.cache
def all_collectors() -> list[Collector[Any]]:
    return offered_by(__name__, "COLLECTOR")
